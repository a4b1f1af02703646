from dataclasses import replace

import numpy as np
import pytest

from ami_core.control.plan import Trajectory
from ami_sim.controllers.trajectory import TrajectoryController

ZERO = np.zeros(2)
MOVE = Trajectory(10.0, ("a", "b"), np.array([0.0, 1.0]), np.array([[0, 0], [0.1, 0.02]]), np.zeros((2, 2)))


def command(message, now, measured=ZERO):
    controller = TrajectoryController(("a", "b"), ZERO)
    assert controller.receive(message, now) is None
    return controller.update(now, measured, ZERO)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"offsets": np.array([])}, "no points"),
        ({"names": ("a", "c")}, "names"),
        ({"offsets": np.array([1.0, 1.0])}, "does not rise"),
        ({"velocities": np.full((2, 2), 1e-6)}, "last velocity"),
        ({"velocities": np.zeros((2, 3))}, "length"),
        ({"stamp": 1.0}, "past"),
    ],
)
def test_a_malformed_message_is_dropped_and_the_old_one_runs_on(change, cause):
    controller = TrajectoryController(("a", "b"), ZERO)
    controller.receive(MOVE, 10)
    assert cause in controller.receive(replace(MOVE, **change), 10.2)
    np.testing.assert_allclose(controller.update(10.5, ZERO, ZERO), (0.05, 0.01))


def test_velocities_give_cubics_and_their_absence_lines():
    assert command(MOVE, 10.25)[0] == pytest.approx(0.1 * (3 / 16 - 2 / 64))
    assert command(replace(MOVE, velocities=None), 10.25)[0] == pytest.approx(0.025)


def test_joint_order_is_free():
    np.testing.assert_allclose(command(replace(MOVE, names=("b", "a")), 10.5), (0.01, 0.05))


def test_a_future_first_point_is_bridged_from_the_measured_state():
    np.testing.assert_allclose(command(MOVE, 9.5, measured=np.array([0.07, 0])), (0.07, 0))


def test_a_zero_stamp_with_a_point_at_zero_is_a_step():
    assert command(replace(MOVE, stamp=0.0, positions=MOVE.positions + 0.05), 77)[0] == pytest.approx(0.05)


def test_past_the_path_tolerance_the_measured_position_is_held():
    np.testing.assert_allclose(command(MOVE, 10.5, measured=np.array([0.3, 0])), (0.3, 0))
