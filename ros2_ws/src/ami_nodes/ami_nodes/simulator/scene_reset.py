"""The simulator's scripts for episodes that a person runs. They only lay out the scene for each."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ami_core.episodes.trials.live import Turn
from ami_nodes.simulator.script import BRAKING_SECONDS, SETTLE_SECONDS, Script
from ami_sim.perturbations import Perturbation


class SceneReset(Script):
    """Lays out a new scene for each episode of the demonstration recorder."""

    def progress(self) -> dict[str, Any]:
        return {"episodes": 0, "successes": 0, "real_time_factor": None}

    def metrics(self) -> dict[str, Any]:
        return self.progress() | {"outcomes": []}

    def _run(self) -> Iterator[None]:
        laid_out, announced = None, False
        while True:
            if (recorder := self._graph.demonstration_recorder) and recorder.next != laid_out:
                laid_out, announced = recorder.next, False
                yield from self._lay_out(self._node.arguments.seed + recorder.next)
            if self._cell.succeeded and not announced:
                announced = True
                self._node.get_logger().info(f"seed {self._cell.seed}: the task is done")
            yield

    def _lay_out(self, seed: int) -> Iterator[None]:
        yield from self._call("stop")
        yield from self._wait(BRAKING_SECONDS)
        yield from self._call("stop")
        self._cell.reset(seed)
        yield from self._wait(0.2)
        yield from self._call("release")
        self._node.publish_state()


class TrialSceneReset(SceneReset):
    """In trials, sets up each `Turn`'s scene, as the page asks the operator of a real cell to."""

    _laid_out: int | None = None

    def progress(self) -> dict[str, Any]:
        return {"laid_out": self._laid_out}

    def metrics(self) -> dict[str, Any]:
        return {}

    def _run(self) -> Iterator[None]:
        turns: deque[Turn] = deque(maxlen=1)
        self._node.follow_turns(turns.append)
        while True:
            if turns:
                turn = turns.pop()
                self._cell.perturbation = Perturbation(turn.factors, turn.level, self._node.arguments.textures)
                yield from self._call("reset")
                yield from self._lay_out(turn.seed)
                yield from self._wait(SETTLE_SECONDS)
                self._laid_out = turn.number
                self._node.publish_state()
            yield
