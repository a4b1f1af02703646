"""Widths to a gripper's driver, on a plain topic or through one of control_msgs' actions."""

import importlib
from typing import Any

from rclpy.action import ActionClient, get_action_names_and_types
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from ami_core.errors import AmiError
from ami_core.motion.goals import GripperGoals
from ami_core.robot import Gripper

ACTIONS = ("control_msgs/action/GripperCommand", "control_msgs/action/ParallelGripperCommand")


class TopicGripper:
    def __init__(self, node: Node, gripper: Gripper) -> None:
        self._gripper = gripper
        self._publisher = node.create_publisher(Float64MultiArray, str(gripper.command_topic), 1)

    def connect(self) -> None:
        if not self._publisher.get_subscription_count():
            raise AmiError(f"nothing listens on {self._gripper.command_topic}. Start the gripper's controller.")

    def send(self, width: float) -> None:
        self._publisher.publish(Float64MultiArray(data=[self._gripper.to_joint(width)]))


class ActionGripper:
    """It takes the action's type from the server. Results are not read: a good grasp ends as a stalled goal."""

    def __init__(self, node: Node, gripper: Gripper) -> None:
        self._node, self._gripper = node, gripper
        self._goals = GripperGoals(gripper)
        self._client: ActionClient | None = None
        self._action: Any = None

    def connect(self) -> None:
        name = self._node.resolve_topic_name(str(self._gripper.action))
        if self._client is None and (kinds := dict(get_action_names_and_types(self._node)).get(name)):
            self._action = _action_type(name, kinds[0])
            self._client = ActionClient(self._node, self._action, name)
        if self._client is None or not self._client.wait_for_server(timeout_sec=0.2):
            raise AmiError(f"the action {name} has no server. Start the gripper's driver, or correct gripper.action.")
        self._goals.forget()

    def send(self, width: float) -> None:
        if self._client is not None and (thinned := self._goals.next(width)) is not None:
            self._client.send_goal_async(goal_for(self._action, self._gripper, thinned))


def open_gripper(node: Node, gripper: Gripper) -> TopicGripper | ActionGripper:
    return (ActionGripper if gripper.action else TopicGripper)(node, gripper)


def goal_for(action: Any, gripper: Gripper, width: float) -> Any:
    goal, position = action.Goal(), gripper.to_joint(width)
    if hasattr(goal.command, "max_effort"):
        goal.command.position, goal.command.max_effort = position, gripper.max_effort
    else:
        goal.command.name, goal.command.position, goal.command.effort = (
            [gripper.joint],
            [position],
            [gripper.max_effort],
        )
    return goal


def _action_type(name: str, kind: str) -> Any:
    if kind not in ACTIONS:
        raise AmiError(f"{name} is a {kind}, not a {' or '.join(ACTIONS)}. Correct gripper.action.")
    try:
        return getattr(importlib.import_module("control_msgs.action"), kind.rpartition("/")[2])
    except (ImportError, AttributeError):
        raise AmiError(f"{name} needs {kind}. Run: sudo apt-get install ros-$ROS_DISTRO-control-msgs") from None
