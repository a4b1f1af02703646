"""While an operator drives, there is no referee: the scene is laid out anew after each recorded episode."""

from collections.abc import Iterator

from ami_nodes.simulator.referee import BRAKING_SECONDS, Referee


class Stagehand(Referee):
    def _run(self) -> Iterator[None]:
        laid_out, announced = "", False
        while True:
            if (upcoming := self._value("scribe", "next")) != laid_out:
                laid_out, announced = upcoming, False
                yield from self._call("stop")
                yield from self._wait(BRAKING_SECONDS)
                yield from self._call("stop")
                self._cell.reset(self._node.options.seed + int(upcoming))
                yield from self._wait(0.2)
                yield from self._call("release")
                self._node.publish_status()
            if self._cell.succeeded and not announced:
                announced = True
                self._node.get_logger().info(f"seed {self._cell.seed}: the task is done")
            yield
