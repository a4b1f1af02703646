"""Percentiles of a stream of durations, in fixed memory."""

import numpy as np

_UPPER_EDGES = np.geomspace(0.01, 60_000, 1600)
"""Bin edges in milliseconds, 1% apart. A percentile is reported as its bin's upper edge, so it is never too low."""


class Histogram:
    def __init__(self) -> None:
        self._counts = np.zeros(len(_UPPER_EDGES), int)

    def add(self, milliseconds: float) -> None:
        self._counts[_UPPER_EDGES[:-1].searchsorted(milliseconds)] += 1

    def summary(self) -> dict[str, float | None]:
        total = self._counts.cumsum()
        edges = _UPPER_EDGES[total.searchsorted(total[-1] * np.array([0.5, 0.99]))]
        percentiles = zip(("p50", "p99"), edges, strict=True)
        return {name: round(float(ms), 2) if total[-1] else None for name, ms in percentiles}
