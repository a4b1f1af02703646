"""The simulator's scripts for episodes that a person runs. They only lay out the scene for each."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ami_core.episodes.turn import Turn
from ami_nodes.simulator.script import Script
from ami_sim.perturbations import Perturbation

_NO_EPISODES: dict[str, Any] = {"episodes": 0, "successes": 0, "real_time_factor": None}


class SceneReset(Script):
    """Lays out a new scene for each episode of the demonstration recorder."""

    _laid_out: int | None = None

    def progress(self) -> dict[str, Any]:
        return _NO_EPISODES | {"laid_out": self._laid_out}

    def metrics(self) -> dict[str, Any]:
        return _NO_EPISODES | {"outcomes": []}

    def _run(self) -> Iterator[None]:
        announced = False
        while True:
            if (recorder := self._graph.demonstration_recorder) and recorder.next != self._laid_out:
                yield from self._lay_out(self._node.arguments.seed + recorder.next)
                self._laid_out, announced = recorder.next, False
                self._node.publish_state()
            if self._cell.succeeded and not announced:
                announced = True
                self._node.get_logger().info(f"seed {self._cell.seed}: the task is done")
            yield


class StandingScene(SceneReset):
    """Lays out one scene and leaves it alone, as a real cell does."""

    def _run(self) -> Iterator[None]:
        yield from self._lay_out(self._node.arguments.seed)
        self._node.publish_state()
        yield from super()._run()


class TrialSceneReset(SceneReset):
    """In trials, sets up each `Turn`'s scene, as the page asks the operator of a real cell to."""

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
                yield from self._lay_out(turn.seed)
                self._laid_out = turn.number
                self._node.publish_state()
            yield
