"""The task server node, which serves the action `ami/run_task`."""

import time
from typing import NamedTuple, cast

from ami_interfaces.action import RunTask
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import String

from ami_core.common import topics
from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.settings_files import validate
from ami_core.episodes.task import MAX_RETRIES
from ami_core.episodes.turn import Turn
from ami_nodes.common.node import LATCHED, AmiNode, run
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.common.states import NodeState, TaskServerState
from ami_nodes.skills.task_run import Ending, TaskRun

FEEDBACK_PERIOD = 0.1
"""A client also takes feedback as the sign that the server is alive."""
FAREWELL_SECONDS = 0.3


class _Goal(NamedTuple):
    handle: ServerGoalHandle
    run: TaskRun
    ending: Future


class TaskServerNode(AmiNode):
    """One goal runs at a time. A newer one waits until the older has ended, with the arm at rest."""

    def __init__(self) -> None:
        super().__init__("task_server", "bundle", "speed", "judge", "allow", "record")
        self._names = [task.name for task in self.deployment.tasks]
        self._graph, self._executor_services = self.follow_states(), ServiceClients(self)
        self._turns = self.create_publisher(String, topics.TURN, LATCHED)
        self._goals: list[_Goal] = []
        self._running: int | None = None
        self._number = time.time_ns() // 1000  # A restarted server must not repeat a turn's number.
        self._server = ActionServer(
            self,
            RunTask,
            topics.RUN_TASK,
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self.steady_timer(FEEDBACK_PERIOD, self._send_feedback)

    def state(self) -> NodeState:
        return TaskServerState(message=f"serving {', '.join(self._names)}", goal=self._running)

    def work(self) -> None:
        self.spin_some(0.01 if self._goals else 0.1)
        for goal in self._goals:
            if goal.handle.is_cancel_requested:
                goal.run.interrupt(Ending("CANCELED", "the goal was canceled"))
        self._show_running()
        if self._goals and (ending := self._goals[0].run.step()):
            self._goals.pop(0).ending.set_result(ending)
            self._show_running()

    def wind_down(self) -> None:
        """The launch ends when any essential node has, so this is how a client usually learns of a dead one."""
        if self._goals:
            self._executor_services.call("stop")
            while self._goals:
                self._goals.pop().ending.set_result(Ending("NODE_LOST", "ami was shut down, or one of its nodes died"))
            deadline = time.monotonic() + FAREWELL_SECONDS
            while time.monotonic() < deadline:
                self.spin_some(0.01)
        self._server.destroy()

    async def _execute(self, handle: ServerGoalHandle) -> RunTask.Result:
        result = RunTask.Result()
        try:
            goal = _Goal(handle, self._plan(handle.request), Future(executor=self._spinner))
        except AmiError as error:
            ending = Ending("INVALID_GOAL", str(error))
        else:
            for older in self._goals:
                older.run.interrupt(Ending("PREEMPTED", "a newer goal took its place"))
            self._goals.append(goal)
            ending = cast(Ending, await goal.ending)
            result.rollout, result.attempts = goal.run.rollout, goal.run.attempts
        result.outcome, result.cause = ending.outcome, ending.cause
        result.error_code = getattr(RunTask.Result, ending.error)
        {"NONE": handle.succeed, "CANCELED": handle.canceled}.get(ending.error, handle.abort)()
        self.get_logger().info(f"the goal has ended as {ending.outcome}: {ending.cause}")
        return result

    def _plan(self, goal: RunTask.Goal) -> TaskRun:
        if (name := goal.task or self._names[0]) not in self._names:
            raise UnknownName("task", name[:100], self._names)
        if goal.retries > MAX_RETRIES:
            raise AmiError(f"retries is {goal.retries}. Give 0 to {MAX_RETRIES}.")
        self._number += 2  # The number between is the turn with which a goal ends.
        fields = {"speed": goal.speed or None, "time_limit": goal.time_limit or None}
        turn = validate(Turn, fields | {"number": self._number, "policy": self._names.index(name)}, "the goal")
        return TaskRun(
            turn, goal.retries, goal.home, self.deployment, self._graph, self._executor_services, self._announce
        )

    def _announce(self, turn: Turn) -> None:
        self._turns.publish(String(data=turn.model_dump_json()))

    def _show_running(self) -> None:
        if (running := self._goals[0].run.turn.number if self._goals else None) != self._running:
            self._running = running
            self.publish_state()

    def _send_feedback(self) -> None:
        for handle, each, _ in self._goals:
            attempt = max(each.attempts + (each.state in ("preparing", "homing")), 1)
            handle.publish_feedback(
                RunTask.Feedback(state=each.state, progress=each.progress, warnings=each.warnings, attempt=attempt)
            )


def main() -> None:
    run(TaskServerNode, takes_images=False)


if __name__ == "__main__":
    main()
