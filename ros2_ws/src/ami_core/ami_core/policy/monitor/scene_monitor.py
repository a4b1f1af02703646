"""Debounces the scene monitor's scores into an out-of-distribution warning."""

from collections import deque
from collections.abc import Sequence

import numpy as np

RAISE_AFTER, CLEAR_AFTER = 3, 10
"""How many scores in a row must be over 1 to raise the warning, and not over 1 to clear it."""


class SceneMonitor:
    def __init__(self, cameras: Sequence[str]) -> None:
        self._cameras, self._recent = cameras, deque[float](maxlen=CLEAR_AFTER)
        self.warning: str | None = None

    @property
    def score(self) -> float | None:
        """The newest score. Over 1 is out of distribution."""
        return self._recent[-1] if self._recent else None

    def add(self, novelty: np.ndarray) -> None:
        self._recent.append(float(novelty.max()))
        last = list(self._recent)[-RAISE_AFTER:]
        if len(last) == RAISE_AFTER and min(last) > 1:
            camera = self._cameras[novelty.max(axis=1).argmax()]
            self.warning = f"camera '{camera}' sees a scene unlike the demonstrations. 'ami doctor' says what changed."
        elif max(self._recent) <= 1:
            self.warning = None
