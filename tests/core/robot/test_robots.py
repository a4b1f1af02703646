import numpy as np
import pytest

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.control.gripper_goals import GripperGoals
from ami_core.robot import load_robot
from ami_core.robot.fields import Placement
from ami_core.robot.kinematics import Kinematics
from support import ROOT, Rig, robot_file

# Universal Robots' standard parameters, as (d, a, alpha), and Franka's modified ones.
UR5E = list(
    zip((0.1625, 0, 0, 0.1333, 0.0997, 0.0996), (0, -0.425, -0.3922, 0, 0, 0), (90, 0, 0, 90, -90, 0), strict=True)
)
PANDA = list(
    zip(
        (0.333, 0, 0.316, 0, 0.384, 0, 0, 0.107),
        (0, 0, 0, 0.0825, -0.0825, 0, 0.088, 0),
        (0, -90, 90, 90, -90, 90, 90, 0),
        strict=True,
    )
)


def chain(rows, joints, modified):
    pose = np.eye(4)
    for (d, a, alpha), angle in zip(rows, [*joints, 0], strict=False):
        along_z = poses.from_rotation_vector((0, 0, d), (0, 0, angle))
        along_x = poses.from_rotation_vector((a, 0, 0), (np.radians(alpha), 0, 0))
        pose = pose @ (along_x @ along_z if modified else along_z @ along_x)
    return pose


@pytest.fixture(params=["ur5e", "franka"])
def real_arm(request, shared, tmp_path):
    """A shipped example, with its maker's URDF in place of the driver's topic."""
    text = (ROOT / "config" / "robots" / f"{request.param}.yaml").read_text().replace("fr3", "panda")
    urdf = shared / "urdf" / ("ur5e.urdf" if request.param == "ur5e" else "panda.urdf")
    (tmp_path / "robot.yaml").write_text(text.replace("urdf: /robot_description", f"urdf: {urdf}"))
    return load_robot(tmp_path / "robot.yaml")


def test_forward_kinematics_agrees_with_the_makers_parameters(real_arm):
    ur = len(real_arm.arm.joints) == 6
    bare = {"tcp": Placement(position=(0, 0, 0))} | ({"base_frame": "base"} if ur else {})
    kinematics = Kinematics(real_arm.arm.model_copy(update=bare))
    at_zero = kinematics.forward(np.zeros(len(real_arm.arm.joints)))[:3, 3]
    np.testing.assert_allclose(at_zero, (-0.8172, -0.2329, 0.0628) if ur else (0.088, 0, 0.926), atol=1e-6)
    for joints in np.random.default_rng(0).uniform(kinematics.lower, kinematics.upper, (50, len(kinematics.joints))):
        np.testing.assert_allclose(kinematics.forward(joints), chain(UR5E if ur else PANDA, joints, not ur), atol=1e-6)


def test_both_arms_track_a_chunk(real_arm):
    rig = Rig(real_arm, start=False)
    rig.lag, rig.executor.interlocks.program_running = real_arm.arm.latency, True
    assert rig.executor.guard.violated(rig.joints) == []
    rig.executor.start(rig.now)
    rig.run(0.2)
    start = rig.tcp
    assert all(rig.stream((0.05, 0.08, -0.06), 2))
    np.testing.assert_allclose(rig.tcp[:3, 3] - start[:3, 3], (0.1, 0.16, -0.12), atol=0.002)
    assert poses.angle(start, rig.tcp) < 0.005
    rig.assert_within_limits()


@pytest.mark.parametrize("real_arm", ["franka"], indirect=True)
def test_the_frankas_fingers_close_along_the_tcps_x_axis(real_arm):
    kinematics = Kinematics(real_arm.arm)
    sweep = kinematics.sweep(np.array([real_arm.arm.home]))
    assert abs(sweep.links[0, kinematics.links.index("panda_hand"), :3, 1] @ sweep.tcp[0, :3, 0]) > 0.9999


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"arm__latancy": 0.1}, r"line \d+: arm.latancy: unknown key. Did you mean 'latency'"),
        ({"signals__wrenh": "/w"}, "Did you mean 'wrench'"),
        ({"arm__tcp__position": [0, 0, 160]}, "metres, not millimetres"),
        ({"gripper__finger_thickness": 12}, "metres, not millimetres"),
        ({"workspace__table_height": -24}, "metres, not millimetres"),
        ({"workspace__keep_out": {"a": {"lower": [0, 0, 0], "upper": [100, 100, 100]}}}, "metres, not millimetres"),
        ({"arm__home": [0, -90, 90, -90, -90, 0]}, "radians, not degrees"),
        ({"limits__velocity": 90}, "radians, not degrees"),
        ({"cameras__wrist__latency": 170}, "seconds, not milliseconds"),
        ({"arm__tcp__quaternion": [0, 0, 1, 1]}, "length is 1.414. Give a unit quaternion"),
        ({"gripper__action": "/a"}, "either 'command_topic' or 'action'"),
        ({"cameras__wrist__realsense": "123456"}, "exactly one of"),
        ({"arm__flange_frame": "wrist_2_link"}, "not the revolute joints from"),
        ({"arm__flange_frame": "tool"}, "Did you mean 'tool0'"),
        ({"arm__home": [0, 0, 4, 0, 0, 0]}, "elbow_joint outside its range"),
    ],
)
def test_a_mistake_in_a_robot_file_is_named(tmp_path, changes, message):
    with pytest.raises(AmiError, match=message):
        Kinematics(load_robot(robot_file(tmp_path, **changes)).arm)


def test_an_action_gets_only_changes_past_the_deadband():
    goals = GripperGoals(load_robot("ur5e").gripper)
    assert [goals.next(width) for width in (0.085, 0.084, 0.0835, 0.082, 0.082)] == [0.085, None, None, 0.082, None]
    goals.forget()
    assert goals.next(0.082) == 0.082


def test_a_binary_gripper_gets_events_and_does_not_chatter():
    goals = GripperGoals(load_robot("franka").gripper)
    sent = [goals.next(width) for width in (0.078, 0.06, 0.04, 0.05, 0.03, 0.06, 0.07, 0.078)]
    assert sent == [0.078, None, 0.0, None, None, None, 0.078, None]


def test_a_choice_in_capitals_and_a_quoted_version_read_like_plain_ones(tmp_path):
    robot = load_robot(robot_file(tmp_path, discovery="Subnet", format_version="1"))
    assert (robot.discovery, robot.format_version) == ("subnet", 1)
