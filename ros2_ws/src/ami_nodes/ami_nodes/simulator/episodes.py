"""The simulator's script for a policy that runs alone: one episode after another, each judged by the physics."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from ami_core.episodes.judge import PhysicsJudge
from ami_core.episodes.runner import EpisodeResult, EpisodeRunner
from ami_nodes.common.episode_list import EpisodeList
from ami_nodes.common.node import AmiNode
from ami_nodes.simulator.script import Script
from ami_sim.cell import Cell


class AutomaticEpisodes(Script):
    def __init__(self, node: AmiNode, cell: Cell) -> None:
        super().__init__(node, cell)
        self._outcomes: list[dict[str, Any]] = []
        self._simulated_seconds = self._wall_seconds = self._wall_began = 0.0
        self._list = EpisodeList(node)
        stop = partial(self._request, "stop")
        self._runner = EpisodeRunner(node.deployment.time_limit, PhysicsJudge(cell), stop, self._record)

    def progress(self) -> dict[str, Any]:
        factor = round(self._simulated_seconds / self._wall_seconds, 3) if self._outcomes else None
        successes = sum(outcome["success"] for outcome in self._outcomes)
        return {"episodes": len(self._outcomes), "successes": successes, "real_time_factor": factor}

    def metrics(self) -> dict[str, Any]:
        return self.progress() | {"outcomes": self._outcomes}

    def _run(self) -> Iterator[None]:
        arguments = self._node.arguments
        for index in range(arguments.episodes) if arguments.episodes else itertools.count():
            yield from self._prepare(arguments.seed + index)
            self._wall_began = time.monotonic()
            self._runner.start(self._cell.age)
            while not self._runner.update(self._cell.age, self._graph.interruption):
                yield
        yield from self._stop_executor()
        self._node.get_logger().info("{successes} of {episodes} episodes succeeded".format(**self.progress()))
        self._node.finished = True

    def _prepare(self, seed: int) -> Iterator[None]:
        """Lay out the scene, and wait until this script or the user has started the executor."""
        yield from self._lay_out(seed)
        self._node.publish_state()
        if self._node.arguments.autostart is False:
            while not self._graph.started:  # A fault until then, as in homing, belongs to no episode.
                yield
        else:
            yield from self._start_executor()
            while (interruption := self._graph.interruption) and interruption.ending == "stopped":
                yield

    def _record(self, result: EpisodeResult) -> None:
        self.result, seed, seconds = result, self._cell.seed, result.seconds
        self._simulated_seconds += seconds
        self._wall_seconds += time.monotonic() - self._wall_began
        outcome = f"{result.ending} ({result.cause.rstrip('.')})" if result.cause else result.ending
        self._outcomes.append(
            {"seed": seed, "success": result.ending == "success", "outcome": outcome, "seconds": round(seconds, 2)}
        )
        self._list.add({"name": f"seed {seed}", "outcome": outcome, "seconds": round(seconds, 1)})
        self._node.publish_state()
        self._node.get_logger().info(f"episode {len(self._outcomes)}, seed {seed}: {outcome} after {seconds:.1f} s")
