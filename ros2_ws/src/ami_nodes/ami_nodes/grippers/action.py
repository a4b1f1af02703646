"""A gripper whose driver serves control_msgs' GripperCommand or ParallelGripperCommand action."""

import importlib
import time
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient, get_action_names_and_types
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from ami_core.common.errors import AmiError
from ami_core.control.gripper_goals import GripperGoals
from ami_core.robot import Gripper
from ami_nodes.grippers.client import GripperClient

ACTIONS = ("control_msgs/action/GripperCommand", "control_msgs/action/ParallelGripperCommand")
MATCHING_SECONDS = 2.0
"""How long a new client may take to find a server that the graph already lists."""
ANSWER_SECONDS = 1.0
SPINS = 5
"""Calls of `spin_once` in one `problem`. An acceptance, a result and the callback of each take one."""


class ActionGripper(GripperClient):
    """Takes the action's type from the server, and reads each goal's acceptance and result in `problem`.

    The client has a node of its own, so that a service of the executor node can wait for an answer. An inactive
    controller accepts goals and finishes none, which `has_finished` shows.
    """

    def __init__(self, node: Node, gripper: Gripper) -> None:
        self._gripper, self._name = gripper, node.resolve_topic_name(str(gripper.action))
        self._node = Node(
            f"{node.get_name()}_gripper",
            context=node.context,
            namespace=node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._spinner = SingleThreadedExecutor(context=node.context)
        self._spinner.add_node(self._node)
        self._goals = GripperGoals(gripper)
        self._client: ActionClient | None = None
        self._action: Any = None
        self._sent = 0
        self._unanswered_since: float | None = None
        self._failure: str | None = None

    def connect(self) -> None:
        if kinds := dict(get_action_names_and_types(self._node)).get(self._name):
            if self._client is None:
                self._action = _action_type(self._name, kinds[0])
                self._client = ActionClient(self._node, self._action, self._name)
            deadline = time.monotonic() + MATCHING_SECONDS
            while not self._client.server_is_ready() and time.monotonic() < deadline:
                time.sleep(0.01)
        if self._client is None or not self._client.server_is_ready():
            raise AmiError(
                f"the action {self._name} has no server. Start the gripper's driver, or correct gripper.action."
            )
        self._goals.forget()
        self._failure = self._unanswered_since = None

    def send(self, width: float) -> float | None:
        if self._client is None or (thinned := self._goals.next(width)) is None:
            return None
        self._sent, self.has_finished = self._sent + 1, False
        self._unanswered_since = self._unanswered_since or time.monotonic()
        answer = self._client.send_goal_async(goal_for(self._action, self._gripper, thinned))
        answer.add_done_callback(partial(self._on_answer, self._sent))
        return thinned

    def problem(self) -> str | None:
        for _ in range(0 if self.has_finished else SPINS):
            self._spinner.spin_once(timeout_sec=0)
        if self._unanswered_since and time.monotonic() - self._unanswered_since > ANSWER_SECONDS:
            self._unanswered_since, self._failure = None, "does not answer. Check the gripper's driver."
        failure, self._failure = self._failure, None
        return failure and f"the gripper's action {self._name} {failure}"

    def _on_answer(self, number: int, answer: Any) -> None:
        self._unanswered_since = None if number == self._sent else time.monotonic()
        if answer.result().accepted:
            answer.result().get_result_async().add_done_callback(partial(self._on_result, number))
        else:
            self._failure = "rejected a goal. See its driver's log."
            self.has_finished |= number == self._sent

    def _on_result(self, number: int, answer: Any) -> None:
        """A goal ends badly too if the next pre-empts it, or if the fingers stall on an object."""
        self.has_finished |= number == self._sent
        status, result = answer.result().status, answer.result().result
        if number == self._sent and status != GoalStatus.STATUS_SUCCEEDED and not result.stalled:
            self._failure = "gave up on a goal. Check the gripper and its driver's log."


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
