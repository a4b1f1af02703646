"""Against real action servers with control_msgs' types."""

from types import SimpleNamespace

import control_msgs.action
import pytest
from rclpy.action import ActionServer
from sensor_msgs.msg import JointState

from ami_core.common.errors import AmiError
from ami_core.robot import load_robot
from ami_nodes.grippers import open_gripper
from ami_nodes.grippers.action import goal_for


def test_each_kind_of_goal_holds_the_joints_value():
    robotiq, franka = (load_robot(name).gripper for name in ("ur5e", "franka"))
    parallel = SimpleNamespace(Goal=lambda: SimpleNamespace(command=JointState()))
    plain = SimpleNamespace(Goal=lambda: SimpleNamespace(command=SimpleNamespace(position=0, max_effort=0)))
    command = goal_for(parallel, robotiq, 0).command
    assert (command.name, list(command.position)) == (["robotiq_85_left_knuckle_joint"], [0.7929])
    assert vars(goal_for(plain, franka, 0.06).command) == {"position": pytest.approx(0.03), "max_effort": 40}


def test_a_missing_server_is_named(probe):
    with pytest.raises(AmiError, match="gripper_cmd has no server"):
        open_gripper(probe.node, load_robot("ur5e").gripper).connect()


@pytest.mark.parametrize(
    ("robot", "kind", "positions"),
    [
        ("ur5e", "GripperCommand", [0, 0.7929]),
        ("ur5e", "ParallelGripperCommand", [0, 0.7929]),
        ("franka", "GripperCommand", [0.039, 0]),
    ],
)
def test_goals_reach_the_drivers_action(probe, robot, kind, positions):
    action = getattr(control_msgs.action, kind)
    settings, received = load_robot(robot).gripper, []

    def execute(handle):
        position = handle.request.command.position
        received.append(position if kind == "GripperCommand" else position[0])
        handle.succeed()
        return action.Result()

    server = ActionServer(probe.node, action, settings.action, execute)
    probe.spin(0.5)
    gripper = open_gripper(probe.node, settings)
    gripper.connect()
    for width in (settings.stroke, settings.stroke - 0.001, 0.0, 0.001):
        gripper.send(width)
        probe.spin(0.2)
    server.destroy()
    assert received == pytest.approx(positions)
