"""The base of the scripts that stand in for an operator in simulation: they set up scenes and call the services."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

from rclpy.client import Client
from rclpy.task import Future
from std_srvs.srv import Trigger

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.executor import State
from ami_core.episodes.runner import EpisodeResult
from ami_nodes.common.node import AmiNode
from ami_nodes.common.service_clients import EXECUTOR_SERVICES
from ami_sim.cell import Cell
from ami_sim.faults.fault_observer import BACK_OFF_SECONDS

SETTLE_SECONDS = 0.3
BRAKING_SECONDS = 0.7
ANSWER_SECONDS = 1.0
START_ATTEMPTS = 10
READY_SECONDS = 30.0


class Script(ABC):
    """`_run` is a generator that yields once for each step of the physics. All waits are in simulated time."""

    result: EpisodeResult | None = None
    """Of the present scene's episode, once it has been judged."""
    resetting = False

    def __init__(self, node: AmiNode, cell: Cell) -> None:
        self._node, self._cell, self._graph = node, cell, node.follow_states()
        self._clients: dict[str, Client] = {
            name: node.create_client(Trigger, topics.service(name)) for name in EXECUTOR_SERVICES
        }
        self._steps = self._run()

    def step(self) -> None:
        next(self._steps, None)

    def progress(self) -> dict[str, Any]:
        """This script's fields of the `SimulatorState`."""
        return {}

    def metrics(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _run(self) -> Iterator[None]: ...

    def _lay_out(self, seed: int) -> Iterator[None]:
        """Put the arm into a new scene, and leave the executor as that scene finds it: idle, with an open gripper.

        The arm jumps there, so the executor is stopped first, and starts no motion until `resetting` is cleared.
        """
        self.resetting, has_executor = True, self._graph.executor is not None
        self._node.publish_state()
        if has_executor:
            yield from self._stop_executor()
        self.result = None
        self._cell.reset(seed)
        self._node.publish_state()
        yield from self._wait(SETTLE_SECONDS + sum(self._node.arguments.delays))
        if has_executor:
            yield from self._call("reset")
            yield from self._call("release")
        self.resetting = False

    def _stop_executor(self) -> Iterator[None]:
        """After a force stop the arm backs off first, which `stop` would cut short."""
        is_backing_off = partial(self._graph.executor_is, State.FAULTED, moving=True)
        yield from self._wait(BRAKING_SECONDS + BACK_OFF_SECONDS, until=lambda: not is_backing_off())
        while True:
            yield from self._call("stop")
            yield from self._wait(BRAKING_SECONDS)
            if (executor := self._graph.executor) is None or executor.state in (State.IDLE, State.FAULTED):
                return

    def _start_executor(self) -> Iterator[None]:
        arguments, graph = self._node.arguments, self._graph
        optional = {
            "video": arguments.video,
            "recorder": arguments.record,
            "scribe": arguments.input or arguments.console,
        }
        needed = {"policy", "executor", *(name for name, wanted in optional.items() if wanted)}
        while not needed <= graph.last_heard.keys():  # With no limit: a TensorRT engine takes minutes to build.
            yield
        yield from self._wait(READY_SECONDS, until=lambda: self._is_ready() and graph.executor_is_ready)
        cause = graph.last_message("policy")
        # An executor that is still not ready is asked all the same, since its refusal names the cause.
        for _ in range(START_ATTEMPTS if self._is_ready() else 0):
            response = yield from self._call("start")
            if (response and response.success) or (graph.executor and graph.executor.state is not State.IDLE):
                return
            cause = response.message if response else "the executor does not answer"
            yield from self._wait(SETTLE_SECONDS)
        raise AmiError(f"the episode could not start: {cause}")

    def _is_ready(self) -> bool:
        policy, recorder = self._graph.policy, self._graph.rollout_recorder
        if recorder and not recorder.ready:
            return False
        return policy is not None and policy.ready and self._clients["start"].service_is_ready()

    def _request(self, service: str) -> Future:
        return self._clients[service].call_async(Trigger.Request())

    def _call(self, service: str) -> Generator[None, None, Trigger.Response | None]:
        future = self._request(service)
        yield from self._wait(ANSWER_SECONDS, until=future.done)
        if future.done():
            return future.result()
        self._clients[service].remove_pending_request(future)
        return None

    def _wait(self, seconds: float, until: Callable[[], bool] = lambda: False) -> Iterator[None]:
        end = self._cell.age + seconds
        while self._cell.age < end and not until():
            yield
