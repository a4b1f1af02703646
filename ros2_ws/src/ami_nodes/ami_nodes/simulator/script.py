"""The base of the scripts that stand in for an operator in simulation: they set up scenes and call the services."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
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

SETTLE_SECONDS = 0.3
BRAKING_SECONDS = 0.7
ANSWER_SECONDS = 1.0
START_ATTEMPTS = 10
READY_SECONDS = 30.0


class Script(ABC):
    """`_run` is a generator that yields once for each step of the physics. All waits are in simulated time."""

    result: EpisodeResult | None = None
    """Of the present scene's episode, once it has been judged."""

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
        yield from self._wait(READY_SECONDS, until=self._is_ready)
        cause = graph.last_message("policy")
        for _ in range(START_ATTEMPTS if self._is_ready() else 0):
            response = yield from self._call("start")
            if (response and response.success) or (graph.executor and graph.executor.state is not State.IDLE):
                return
            cause = response.message if response else "the executor does not answer"
            yield from self._wait(SETTLE_SECONDS)
        raise AmiError(f"the episode could not start: {cause}")

    def _is_ready(self) -> bool:
        policy = self._graph.policy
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
