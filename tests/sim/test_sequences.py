"""Random orders of commands and faults. `ami bench faults` plays a thousand."""

import numpy as np
import pytest

from ami_core.control.gate import Gate
from ami_core.control.tracking import Tracking
from ami_core.robot.kinematics import Kinematics
from ami_sim.faults.limit_checker import tcp_poses
from ami_sim.faults.sequences import play


def test_no_order_of_events_breaks_a_limit(robot):
    findings = play(robot, 12, random_seed=0)
    assert not findings.violations, findings.violations[0]
    assert findings.sequences >= 12 and len(findings.events) >= 10


@pytest.mark.parametrize(("guard", "method"), [(Gate, "objection"), (Tracking, "controller_has_left")])
def test_the_checker_notices_a_guard_that_is_taken_out(robot, monkeypatch, guard, method):
    monkeypatch.setattr(guard, method, lambda *_, **__: None)
    (violation,) = play(robot, 100, random_seed=0).violations
    assert "state.launch(" in violation


def test_the_checkers_own_kinematics_agree_with_the_urdf(robot):
    joints = np.random.default_rng(0).uniform(-3, 3, (20, 6))
    np.testing.assert_allclose(tcp_poses(joints, robot), Kinematics(robot.arm).forward(joints), atol=1e-6)
