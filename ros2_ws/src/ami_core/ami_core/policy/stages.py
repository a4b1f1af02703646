"""Follows a task through its stages, where one observation cannot tell them apart, as when it ends as it began.

It is a hidden Markov model whose state may only move to a neighbouring stage.
"""

from collections.abc import Sequence

import numpy as np

STAGES = 16
"""They divide the progress evenly, from 0 to 1."""
BACKWARD = 0.2
"""The task goes back a stage this often for each time that it advances one."""
EVIDENCE_SECONDS = 0.2
"""Observations count as independent when they are this far apart."""
LEAST_CHANCE = 0.01
"""It is added to each stage's chance, so that no single observation rules a stage out."""


class StageTracker:
    """Starts at the first stage. `stage_seconds` is how long a stage lasts in the demonstrations."""

    def __init__(self, stage_seconds: float) -> None:
        self._stage_seconds, self._belief = stage_seconds, np.eye(STAGES)[0]
        self._last_time: float | None = None

    def add(self, time: float, chances: Sequence[float]) -> float:
        """The progress, after an observation that alone would give each stage these chances.

        A gap in the observations is no evidence that the task went on, so it counts as `EVIDENCE_SECONDS` at most.
        """
        elapsed = 0.0 if self._last_time is None else float(np.clip(time - self._last_time, 0, EVIDENCE_SECONDS))
        self._last_time = time
        moves = min(elapsed / self._stage_seconds, 0.5) * (np.eye(STAGES, k=1) + BACKWARD * np.eye(STAGES, k=-1))
        belief = self._belief @ (moves + np.diag(1 - moves.sum(1)))
        belief *= (np.array(chances) + LEAST_CHANCE) ** (elapsed / EVIDENCE_SECONDS)
        self._belief = belief / belief.sum()
        return float(self._belief @ np.linspace(0, 1, STAGES))
