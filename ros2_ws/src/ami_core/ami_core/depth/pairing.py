"""Brings one camera's pictures and depth images together. A pair is of one frame, never of two."""

import numpy as np

WAITING = 32


class Pairing:
    def __init__(self) -> None:
        self._halves: tuple[dict[float, np.ndarray], ...] = ({}, {})
        self.newest_picture = -np.inf

    def add(self, stamp: float, image: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Take either half. With the second comes the pair, and anything older is dropped."""
        pictures, depths = self._halves
        if is_picture := image.ndim == 3:
            self.newest_picture = stamp
        mine = pictures if is_picture else depths
        mine[stamp] = image
        if len(mine) > WAITING:
            del mine[next(iter(mine))]
        if stamp not in pictures or stamp not in depths:
            return None
        self._halves = tuple({time: half[time] for time in half if time > stamp} for half in self._halves)
        return pictures[stamp], depths[stamp]
