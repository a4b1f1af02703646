"""The policy node of `ami bench faults`: from SIGUSR1 until SIGUSR2, it corrupts each chunk that it sends."""

import signal
from dataclasses import replace

import numpy as np

from ami_core.control.chunks import Chunk
from ami_nodes.common.node import run
from ami_nodes.policy import PolicyNode

WILDEST_SHIFT = 0.4
"""In metres, along each axis."""


class BadPolicyNode(PolicyNode):
    def __init__(self) -> None:
        super().__init__()
        self._fault, self._corrupts = self.parameter("fault", "nan_chunks or wild_chunks."), False
        self._rng = np.random.default_rng(self.arguments.seed)
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda number, _: setattr(self, "_corrupts", number == signal.SIGUSR1))

    def send(self, chunk: Chunk) -> None:
        if self._corrupts:
            poses, shifts = chunk.poses.copy(), self._rng.uniform(-WILDEST_SHIFT, WILDEST_SHIFT, (len(chunk.poses), 3))
            poses[:, :3, 3] += shifts if self._fault == "wild_chunks" else np.nan
            chunk = replace(chunk, poses=poses, widths=0 * chunk.widths)
        super().send(chunk)


if __name__ == "__main__":
    run(BadPolicyNode)
