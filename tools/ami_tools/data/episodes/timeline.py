"""A stream's time stamps, in seconds: their order, their rate, and their holes (gaps too long to interpolate)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

MIN_HOLE, MAX_GAP = 0.3, 2.5
"""Seconds.

A gap between these two is a hole if it also exceeds `HOLE_PERIODS` usual periods. A longer one always is.
"""
HOLE_PERIODS, ROW_HOLE_PERIODS = 2.5, 1.75
MIN_STEP_BACK, STEP_BACK_PERIODS = 0.1, 3
SHUFFLED_SHARE = 0.2
"""If a larger fraction of the stamps decrease, the stream was stored shuffled, and no clock step is looked for."""
EPSILON = 1e-4


class Order(NamedTuple):
    """The samples to keep, so that a stream's stamps rise strictly, and what was wrong with the others."""

    kept: np.ndarray
    """Indices into the stream as it was stored."""
    repeats: np.ndarray
    """(N, 2): the index of each sample that was dropped for a repeated stamp, and that of the one kept instead."""
    strays: int
    """How many were left out for a stamp that is far from their neighbours'."""
    swaps: int
    """How many were stored after a later one."""
    step_back: float
    """Seconds by which the clock stepped back after the last kept sample, or 0."""


def order_of(stamps: np.ndarray) -> Order:
    """Sort stamps, dropping repeats and outliers. All that follows a backward clock step is dropped too."""
    kept, step_back = np.flatnonzero(np.isfinite(stamps)), 0.0
    count = len(stamps)
    if len(kept) >= 5 and (np.diff(stamps[kept]) < 0).mean() <= SHUFFLED_SHARE:
        times, rising = stamps[kept], np.unique(stamps[kept])
        usual = median_filter(times, 5, mode="mirror")  # It follows a step, and passes over one or two odd stamps.
        if len(steps := np.flatnonzero(np.diff(usual) < -max(MIN_STEP_BACK, STEP_BACK_PERIODS * period_of(rising)))):
            last = steps[0]
            step_back, count = float(times[last] - times[last + 1] + period_of(rising)), kept[last] + 1
        kept = kept[(np.abs(times - usual) <= longest_gap(rising)) & (kept < count)]
    _, first, group = np.unique(stamps[kept], return_index=True, return_inverse=True)
    pairs = np.column_stack([kept, kept[first][group]])
    swaps = int((np.diff(kept[first]) < 0).sum())
    return Order(kept[first], pairs[pairs[:, 0] != pairs[:, 1]], int(count - len(kept)), swaps, max(step_back, 0))


def period_of(times: np.ndarray) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0


def rate_of(times: np.ndarray) -> float:
    """The rate in Hz, from the mean of the usual gaps, so that neither dropped frames nor jitter bias it."""
    gaps = np.diff(times)
    usual = gaps[gaps < 1.5 * period_of(times)]
    return float(1 / usual.mean()) if usual.sum() > 0 else 0.0


def longest_gap(times: np.ndarray, is_table: bool = False) -> float:
    """The longest gap (s) that is not a hole. In a table with one row a step, a single missing row is a hole."""
    period = period_of(times)
    return min(ROW_HOLE_PERIODS * period if is_table else max(HOLE_PERIODS * period, MIN_HOLE), MAX_GAP)


def holes_in(times: np.ndarray, longest: float) -> np.ndarray:
    """(N, 2): the times of the samples on either side of each longer gap."""
    before = np.flatnonzero(np.diff(times) > longest + EPSILON)
    return np.column_stack([times[before], times[before + 1]])


def merged(holes: Iterable[np.ndarray]) -> np.ndarray:
    """(N, 2), in order: the union of these sets of holes."""
    spans: list[list[float]] = []
    for start, stop in sorted(span for each in holes for span in each.tolist()):
        if spans and start < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], stop)
        else:
            spans.append([start, stop])
    return np.array(spans).reshape(-1, 2)


def next_hole(holes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the start of the first hole that ends after it, or infinity. Inside a hole, it is in the past."""
    return np.append(holes[:, 0], np.inf)[holes[:, 1].searchsorted(times + EPSILON)]


def between(holes: np.ndarray, start: float, stop: float) -> list[tuple[float, float]]:
    """The parts from `start` to `stop` that lie in no hole."""
    starts, stops = np.maximum([start, *holes[:, 1]], start), np.minimum([*holes[:, 0], stop], stop)
    return [(a, b) for a, b in zip(starts.tolist(), stops.tolist(), strict=True) if a <= b]


def grid(start: float, stop: float, rate: float) -> np.ndarray:
    """Times from `start` to at most `stop`, at `rate` Hz."""
    return start + np.arange(max(int(np.floor((stop - start) * rate + 0.01)) + 1, 0)) / rate
