"""Pairs one camera's colour and depth images by their exact stamps."""

import numpy as np

WAITING = 32


class DepthPairing:
    def __init__(self) -> None:
        self._halves: tuple[dict[float, np.ndarray], ...] = ({}, {})
        self.newest_image = -np.inf

    def add(self, stamp: float, image: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Add a colour (H, W, 3) or depth (H, W) image. Once both are in, return them and drop everything older."""
        images, depths = self._halves
        if is_image := image.ndim == 3:
            self.newest_image = stamp
        mine = images if is_image else depths
        mine[stamp] = image
        if len(mine) > WAITING:
            del mine[next(iter(mine))]
        if stamp not in images or stamp not in depths:
            return None
        self._halves = tuple({time: half[time] for time in half if time > stamp} for half in self._halves)
        return images[stamp], depths[stamp]
