"""The times of one stream: dating its messages, putting them in order, and finding where it has holes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

MIN_HOLE, MAX_GAP = 0.3, 2.5
"""Seconds. A gap between these is a hole if the stream is usually quicker; a longer one always is."""
HOLE_PERIODS, ROW_HOLE_PERIODS = 2.5, 1.75
MIN_STEP_BACK, STEP_BACK_PERIODS = 0.1, 3
SHUFFLED_SHARE = 0.2
"""If more of a stream's stamps fall than this, the order of storage says nothing about its clock."""
EPSILON = 1e-4


class Order(NamedTuple):
    """How to read a stream so that its stamps rise."""

    kept: np.ndarray
    """Indices into the stream as it was stored."""
    repeats: np.ndarray
    """(N, 2): each sample that was left out for its stamp, and the kept one that has the same."""
    strays: int
    """How many were left out for a stamp that is far from their neighbours'."""
    swaps: int
    """How many were stored after a later one."""
    step_back: float
    """Seconds by which the clock stepped back after the last kept sample, or 0."""


def order_of(stamps: np.ndarray) -> Order:
    """What follows a step back of the clock is left out, because its stamps no longer say when it happened."""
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


def usual_lag(received: np.ndarray, stamps: np.ndarray) -> float | None:
    """The median time from a stamp to its arrival, or None if no message has a stamp."""
    return float(np.median((received - stamps)[stamps != 0])) if stamps.any() else None


def dated(received: np.ndarray, stamps: np.ndarray, lag: float) -> tuple[np.ndarray, int]:
    """The stamps, with the arrival less `lag` in place of each that a driver left at zero, and the count of those."""
    unstamped = (stamps == 0) & (np.abs(received - lag) > MIN_HOLE)  # A simulator's clock does begin at zero.
    return np.where(unstamped, received - lag, stamps), int(unstamped.sum())


def period_of(times: np.ndarray) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0


def rate_of(times: np.ndarray) -> float:
    """From the usual gaps, so that neither dropped frames nor jitter change it."""
    gaps = np.diff(times)
    usual = gaps[gaps < 1.5 * period_of(times)]
    return float(1 / usual.mean()) if usual.sum() > 0 else 0.0


def longest_gap(times: np.ndarray, is_table: bool = False) -> float:
    """Past this a gap is a hole. In a table with one row a step, a single missing row is one."""
    period = period_of(times)
    return min(ROW_HOLE_PERIODS * period if is_table else max(HOLE_PERIODS * period, MIN_HOLE), MAX_GAP)


def holes_in(times: np.ndarray, longest: float) -> np.ndarray:
    """(N, 2): the times of the samples on either side of each longer gap."""
    before = np.flatnonzero(np.diff(times) > longest + EPSILON)
    return np.column_stack([times[before], times[before + 1]])


def merged(holes: Iterable[np.ndarray]) -> np.ndarray:
    """(N, 2), in order: the spans that lie in any of these holes."""
    spans: list[list[float]] = []
    for start, stop in sorted(span for each in holes for span in each.tolist()):
        if spans and start < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], stop)
        else:
            spans.append([start, stop])
    return np.array(spans).reshape(-1, 2)


def next_hole(holes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the start of the first hole that ends after it. That is earlier than a time inside a hole."""
    return np.append(holes[:, 0], np.inf)[holes[:, 1].searchsorted(times + EPSILON)]


def between(holes: np.ndarray, start: float, stop: float) -> list[tuple[float, float]]:
    """The parts from `start` to `stop` that lie in no hole."""
    starts, stops = np.maximum([start, *holes[:, 1]], start), np.minimum([*holes[:, 0], stop], stop)
    return [(a, b) for a, b in zip(starts.tolist(), stops.tolist(), strict=True) if a <= b]


def grid(start: float, stop: float, rate: float) -> np.ndarray:
    return start + np.arange(max(int(np.floor((stop - start) * rate + 0.01)) + 1, 0)) / rate
