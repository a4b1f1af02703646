"""While an operator drives or judges, there is no referee: the scene is laid out anew for each episode."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ami_core.episodes.trials.live import Turn
from ami_nodes.simulator.episodes import BRAKING_SECONDS, SETTLE_SECONDS, Referee
from ami_sim.perturbations import Perturbation


class Stagehand(Referee):
    def _run(self) -> Iterator[None]:
        laid_out, announced = "", False
        while True:
            if (upcoming := self._value("scribe", "next")) != laid_out:
                laid_out, announced = upcoming, False
                yield from self._lay_out(self._node.arguments.seed + int(upcoming))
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
        self._node.publish_status()


class Dresser(Stagehand):
    """In trials, it does what the page asks of a real cell's operator."""

    laid_out: int | None = None

    def metrics(self, brief: bool = False) -> dict[str, Any]:
        return {"laid_out": self.laid_out} if brief else {}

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
                self.laid_out = turn.number
                self._node.publish_status()
            yield
