"""Runs the episodes as an operator would, through the executor's services, and judges them by the physics."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from rclpy.client import Client
from std_srvs.srv import Trigger

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.executor import is_started
from ami_nodes.common.episode_list import EpisodeList
from ami_nodes.common.node import AmiNode
from ami_nodes.common.service_clients import EXECUTOR
from ami_sim.cell import Cell
from ami_sim.faults.fault_observer import BACK_OFF_SECONDS

SETTLE_SECONDS = 0.3
BRAKING_SECONDS = 0.7
ANSWER_SECONDS = 1.0
START_ATTEMPTS = 10
READY_SECONDS = 30.0


class Referee:
    """Its script is a generator that yields once for each step of the physics."""

    def __init__(self, node: AmiNode, cell: Cell, time_limit: float) -> None:
        self._node, self._cell, self._time_limit = node, cell, time_limit
        self._clients: dict[str, Client] = {
            verb: node.create_client(Trigger, topics.service(verb)) for verb in EXECUTOR
        }
        self._statuses = node.follow_diagnostics()
        self._outcomes: list[dict[str, Any]] = []
        self._simulated_seconds = self._wall_seconds = 0.0
        self._list = EpisodeList(node)
        self._script = self._run()

    def step(self) -> None:
        next(self._script, None)

    def metrics(self, brief: bool = False) -> dict[str, Any]:
        factor = round(self._simulated_seconds / self._wall_seconds, 3) if self._outcomes else None
        successes = sum(outcome["success"] for outcome in self._outcomes)
        figures = {"episodes": len(self._outcomes), "successes": successes, "real_time_factor": factor}
        return figures if brief else figures | {"outcomes": self._outcomes}

    def _value(self, node: str, key: str) -> str:
        return self._statuses.get(node, {}).get(key, "")

    def _run(self) -> Iterator[None]:
        arguments, cell = self._node.arguments, self._cell
        for index in range(arguments.episodes) if arguments.episodes else itertools.count():
            cell.reset(arguments.seed + index)
            self._node.publish_status()
            yield from self._wait(SETTLE_SECONDS + sum(arguments.delays))
            if arguments.autostart is not False:
                yield from self._start()
            while not (is_started(state := self._value("executor", "state")) or state == "faulted"):
                yield
            began, wall_began = cell.time, time.monotonic()
            yield from self._wait(self._time_limit, until=self._over)
            self._simulated_seconds += cell.time - began
            self._wall_seconds += time.monotonic() - wall_began
            self._judge(cell.time - began)
            yield from self._wait(BRAKING_SECONDS + BACK_OFF_SECONDS, until=lambda: not self._is_stopping())
            yield from self._call("stop")
            yield from self._wait(BRAKING_SECONDS)
            yield from self._call("reset")
        self._node.get_logger().info("{successes} of {episodes} episodes succeeded".format(**self.metrics()))
        self._node.finished = True

    def _over(self) -> bool:
        return self._cell.succeeded or not is_started(self._value("executor", "state"))

    def _is_stopping(self) -> bool:
        """After a force stop the arm backs off, and `stop` would cut that short."""
        return self._value("executor", "state") == "faulted" and self._value("executor", "moving") == "True"

    def _judge(self, seconds: float) -> None:
        cell, state = self._cell, self._value("executor", "state")
        if cell.succeeded:
            outcome = "success"
        elif state == "faulted":
            outcome = f"safety stop ({self._value('executor', 'message').rstrip('.')})"
        else:
            outcome = "stopped" if state in ("idle", "homing") else "timed out"
        self._outcomes.append(
            {"seed": cell.seed, "success": bool(cell.succeeded), "outcome": outcome, "seconds": round(seconds, 2)}
        )
        self._list.add({"name": f"seed {cell.seed}", "outcome": outcome, "seconds": round(seconds, 1)})
        self._node.get_logger().info(
            f"episode {len(self._outcomes)}, seed {cell.seed}: {outcome} after {seconds:.1f} s"
        )

    def _start(self) -> Iterator[None]:
        arguments = self._node.arguments
        needed = {"policy", "executor"} | {
            name
            for name, on in (
                ("video", arguments.video),
                ("recorder", arguments.record),
                ("scribe", arguments.input or arguments.console),
            )
            if on
        }
        while not needed <= self._statuses.keys():  # With no limit: a TensorRT engine takes minutes to build.
            yield
        yield from self._wait(READY_SECONDS, until=self._ready)
        cause = self._value("policy", "message")
        for _ in range(START_ATTEMPTS if self._ready() else 0):
            response = yield from self._call("start")
            if (response and response.success) or self._value("executor", "state") != "idle":
                return
            cause = response.message if response else "the executor does not answer"
            yield from self._wait(SETTLE_SECONDS)
        raise AmiError(f"the episode could not start: {cause}")

    def _ready(self) -> bool:
        return self._value("policy", "ready") == "True" and self._clients["start"].service_is_ready()

    def _call(self, verb: str) -> Generator[None, None, Trigger.Response | None]:
        future = self._clients[verb].call_async(Trigger.Request())
        yield from self._wait(ANSWER_SECONDS, until=future.done)
        if future.done():
            return future.result()
        self._clients[verb].remove_pending_request(future)
        return None

    def _wait(self, seconds: float, until: Callable[[], bool] = lambda: False) -> Iterator[None]:
        end = self._cell.age + seconds
        while self._cell.age < end and not until():
            yield
