import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import validate
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.policy.bundle import Bundle
from ami_core.policy.compatibility import require_compatible
from ami_core.robot import Robot, load_robot
from ami_core.robot.kinematics import Kinematics
from support import Rig, line_chunk

SO101 = load_robot("so101_sim")


def test_the_so101s_hand_is_where_its_makers_model_has_it():
    """The figures are of the body `gripper` in the maker's MuJoCo model, so101_new_calib.xml."""
    kinematics = Kinematics(load_robot("so101").arm)
    links = kinematics.sweep(np.array([[0.0] * 5, [0.3, -0.5, 0.7, 0.9, -1.1]])).links
    theirs = [[0.29323, -0.00018, 0.23437], [0.19351, -0.04803, 0.15266]]
    np.testing.assert_allclose(links[:, kinematics.links.index("gripper_link"), :3, 3], theirs, atol=1e-4)


def test_it_follows_joint_angles_and_goes_home():
    rig, offsets = Rig(SO101), np.arange(10) / 10
    path = rig.joints + np.outer(offsets, [0.3, 0.1, -0.2, -0.1, 0.4])
    began = rig.now
    for _ in range(12):
        rig.submit(Chunk.of_joints(began, offsets, path, np.full(10, 0.03), rig.executor.kinematics))
        rig.run(0.1)
    rig.executor.stop()
    rig.run(0.6)
    np.testing.assert_allclose(rig.joints, path[-1], atol=0.02)
    rig.width = 0.03
    rig.run(0.1)
    rig.executor.home(rig.now)
    rig.run(2.6)
    assert rig.executor.detail == "at home"
    rig.assert_within_limits()


@pytest.mark.parametrize(("tolerance", "state"), [(0.005, State.FAULTED), (0.05, State.IDLE)])
def test_an_arm_that_sags_is_at_home_within_its_tolerance(tolerance, state):
    limits = SO101.limits.model_copy(update={"home_tolerance": tolerance, "hold_timeout": 0.3})
    rig = Rig(SO101.model_copy(update={"limits": limits}), start=False)
    add = rig.executor.measured.add
    rig.executor.measured.add = lambda now, names, values: add(now, names, np.add(values, [0, 0.008, 0, 0, 0, 0]))
    rig.run(0.3)
    rig.executor.home(rig.now)
    rig.run(1.6)
    assert rig.executor.state is state


def test_whatever_needs_a_full_pose_is_refused_without_motion(shipped):
    rig = Rig(SO101)
    assert not rig.submit(line_chunk(rig.tcp, rig.now, (0, 0, 0.01))) and "Send joint angles" in rig.executor.detail
    rig.executor.stop()
    rig.run(0.5)
    with pytest.raises(AmiError, match="jogging needs a full pose"):
        rig.executor.jog(np.array([0.01, 0, 0, 0, 0, 0]), rig.now)
    np.testing.assert_allclose(rig.joints, SO101.arm.home, atol=1e-9)
    with pytest.raises(AmiError, match="actions are this arm's joint angles"):
        require_compatible(Bundle.open(shipped), SO101)
    compliant = {"signals": {"wrench": "/wrench"}, "compliance": {"controller": "/admittance_controller"}}
    with pytest.raises(AmiError, match="compliance needs a full pose"):
        validate(Robot, SO101.model_dump() | compliant, "so101.yaml")
