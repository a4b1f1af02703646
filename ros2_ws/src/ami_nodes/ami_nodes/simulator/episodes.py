"""The simulator's script for a policy that runs alone: one episode after another, each scored by the physics."""

import itertools
import math
import time
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

from ami_core.episodes.judge import PhysicsJudge
from ami_core.episodes.runner import EpisodeResult, EpisodeRunner
from ami_core.episodes.turn import Turn
from ami_nodes.common.episode_list import EpisodeList
from ami_nodes.common.node import AmiNode
from ami_nodes.simulator.script import BRAKING_SECONDS, Script
from ami_sim.cell import Cell


class AutomaticEpisodes(Script):
    def __init__(self, node: AmiNode, cell: Cell) -> None:
        super().__init__(node, cell)
        self._outcomes: list[dict[str, Any]] = []
        self._simulated_seconds = self._wall_seconds = 0.0
        self._list = EpisodeList(node)
        self._turn = Turn(number=0)
        node.follow_turns(partial(setattr, self, "_turn"))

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
            goal = self._graph.goal
            self._record((yield from self._attempt()))
            while (yield from self._is_retried(goal)):
                self._outcomes.pop()
                self._record((yield from self._attempt()))
        yield from self._stop_executor()
        self._node.get_logger().info("{successes} of {episodes} episodes succeeded".format(**self.progress()))
        self._node.finished = True

    def _attempt(self) -> Generator[None, None, EpisodeResult]:
        """If the executor ends the attempt, as it does on a robot, the physics judges once the arm has braked."""
        deployment, cell, graph = self._node.deployment, self._cell, self._graph
        by_physics, began, self.result = deployment.judge == "physics", time.monotonic(), None
        self._node.publish_state()
        runner = EpisodeRunner(math.inf)
        if by_physics:
            time_limit = deployment.time_limit_in(self._turn)
            runner = EpisodeRunner(time_limit, PhysicsJudge(cell), partial(self._request, "stop"))
        runner.start(cell.age)
        while not (result := runner.update(cell.age, graph.interruption)):
            yield
        self._simulated_seconds += result.seconds
        self._wall_seconds += time.monotonic() - began
        if by_physics:
            return result
        cause, ended_itself = graph.last_message("executor"), graph.executor and graph.executor.ended_itself
        yield from self._wait(BRAKING_SECONDS, until=lambda: cell.succeeded)
        ending = "success" if cell.succeeded else "timed out" if ended_itself else result.ending
        return EpisodeResult(ending, cause, result.seconds)

    def _is_retried(self, goal: int | None) -> Generator[None, None, bool]:
        """Leave the scene as it is while a goal of `ami/run_task` lasts, and say whether that starts the arm again."""
        starts = self._graph.calls("start")
        while goal is not None and self._graph.goal == goal:
            if self._graph.calls("start") > starts:
                return True
            yield
        return False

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
        outcome = f"{result.ending} ({result.cause.rstrip('.')})" if result.cause else result.ending
        self._outcomes.append(
            {"seed": seed, "success": result.ending == "success", "outcome": outcome, "seconds": round(seconds, 2)}
        )
        self._list.add({"name": f"seed {seed}", "outcome": outcome, "seconds": round(seconds, 1)})
        self._node.publish_state()
        self._node.get_logger().info(f"episode {len(self._outcomes)}, seed {seed}: {outcome} after {seconds:.1f} s")
