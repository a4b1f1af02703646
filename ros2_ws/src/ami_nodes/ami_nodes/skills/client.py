"""`run_task`, a blocking client of `ami/run_task` for a program that has no ROS node of its own."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Strict, validate
from ami_core.episodes.task import MAX_RETRIES
from ami_core.episodes.turn import SLOWEST
from ami_nodes.arguments import GraphArguments
from ami_nodes.dds.discovery import stay_local_by_default
from ami_nodes.skills.availability import require_interfaces

LOST_AFTER = 1.5
"""Seconds without feedback. The server sends it ten times a second."""
FIRST_FEEDBACK = 5.0
"""Seconds until the first. DDS may still be connecting the topic."""


class TaskResult(NamedTuple):
    outcome: str
    """"success", "failure" or "unknown"."""
    error: str
    """The error code's name in lower case, such as "missed". It is "none" after a success."""
    error_code: int
    cause: str
    rollout: str
    attempts: int


class TaskFeedback(NamedTuple):
    state: str
    progress: float | None
    warnings: tuple[str, ...]
    attempt: int


class _Goal(Strict):
    task: Annotated[str, Field(max_length=200)]
    speed: Annotated[float, Field(ge=SLOWEST, le=1)] | None
    time_limit: Annotated[float, Field(gt=0, le=3600)] | None
    retries: Annotated[int, Field(ge=0, le=MAX_RETRIES)]
    home: bool


def run_task(
    task: str = "",
    *,
    speed: float | None = None,
    time_limit: float | None = None,
    retries: int = 0,
    home: bool = False,
    on_feedback: Callable[[TaskFeedback], object] = lambda _: None,
    namespace: str = "",
    domain: int | None = None,
    wait: float = 30.0,
) -> TaskResult:
    """Run a task of a launched graph, and return once the arm is at rest. An exception, such as Ctrl-C, cancels it.

    Args:
        task: The name in its task file. By default, the launch's own task.
        speed: From 0.05 to 1 times the demonstrated speed. By default, the launch's.
        time_limit: Seconds for each attempt at speed 1. By default, the task file's.
        retries: Further attempts after a failure, up to 10.
        home: First move to the task's home pose, and open the gripper.
        on_feedback: Is called ten times a second with the `state`, `progress`, `warnings` and `attempt`.
        namespace: The launch's.
        domain: The ROS domain. By default, ROS_DOMAIN_ID.
        wait: Seconds to wait for the server to appear.

    Returns:
        The `outcome`, the `error` and its `error_code`, the `cause`, the `rollout`'s file and the `attempts`.

    Raises:
        AmiError: The goal is invalid, or the server is not found or is lost. A failed task raises nothing.
    """
    given = {"task": task, "speed": speed, "time_limit": time_limit, "retries": retries, "home": home}
    goal, where = validate(_Goal, given, "the goal"), GraphArguments.parse({"namespace": namespace, "domain": domain})
    require_interfaces()
    with _connected(where, on_feedback) as call:
        result = call.run(goal, wait)
    if result.error == "invalid_goal":
        raise AmiError(result.cause)
    return result


@contextmanager
def _connected(where: GraphArguments, on_feedback: Callable[[TaskFeedback], object]) -> Iterator["_Call"]:
    """With a context of its own, so that it leaves the program's nodes and signal handlers alone."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    stay_local_by_default()
    context = rclpy.Context()
    rclpy.init(args=[], context=context, domain_id=where.domain, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(f"task_client_{os.getpid()}", context=context, namespace=where.namespace)
    call = _Call(node, on_feedback)
    try:
        yield call
    finally:
        call.close()
        node.destroy_node()
        rclpy.try_shutdown(context=context)


class _Call:
    def __init__(self, node: Any, on_feedback: Callable[[TaskFeedback], object]) -> None:
        from ami_interfaces.action import RunTask
        from rclpy.action import ActionClient
        from rclpy.executors import SingleThreadedExecutor

        self._node, self._on_feedback, self._action = node, on_feedback, RunTask
        self._client: Any = ActionClient(node, RunTask, topics.RUN_TASK)
        self._spinner = SingleThreadedExecutor(context=node.context)
        self._spinner.add_node(node)
        self._feedback: list[Any] = []
        self._sent: Any = None
        self._patience = FIRST_FEEDBACK

    def run(self, goal: _Goal, wait: float) -> TaskResult:
        if not self._client.wait_for_server(wait):
            raise AmiError(
                f"nothing serves {self._node.resolve_topic_name(topics.RUN_TASK)} in ROS domain "
                f"{self._node.context.get_domain_id()}. Launch ami, in simulation with autostart:=false, and use the "
                "domain and the namespace of that launch."
            )
        message = self._action.Goal(**goal.model_dump(exclude_none=True))
        self._sent = self._client.send_goal_async(message, self._feedback.append)
        ended = self._await(self._await(self._sent).get_result_async())
        result, self._sent = ended.result, None
        kind = self._action.Result
        codes = {getattr(kind, name): name.lower() for name in dir(kind) if name.isupper() and name != "SLOT_TYPES"}
        error = codes.get(result.error_code, "unknown")
        return TaskResult(result.outcome, error, result.error_code, result.cause, result.rollout, result.attempts)

    def close(self) -> None:
        """Cancel a goal that has not ended, and wait for the arm's rest."""
        self._on_feedback = lambda _: None
        with suppress(AmiError):
            if self._sent:
                handle = self._await(self._sent)
                handle.cancel_goal_async()
                self._await(handle.get_result_async())
        self._client.destroy()

    def _await(self, future: Any) -> Any:
        heard_at = time.monotonic()
        while not future.done():
            self._spinner.spin_once(timeout_sec=0.05)
            while self._feedback:
                news = self._feedback.pop(0).feedback
                progress = None if math.isnan(news.progress) else news.progress
                self._on_feedback(TaskFeedback(news.state, progress, tuple(news.warnings), news.attempt))
                heard_at, self._patience = time.monotonic(), LOST_AFTER
            if time.monotonic() - heard_at > self._patience:
                if self._sent and self._sent.done():
                    self._sent.result().cancel_goal_async()  # In case it was only stalled.
                self._sent = None
                raise AmiError(
                    f"the task server has been silent for {self._patience:g} s, so the outcome is unknown. "
                    "If the executor is still running, the arm may move until the task's time limit."
                )
        return future.result()
