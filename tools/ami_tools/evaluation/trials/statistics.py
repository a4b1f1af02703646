"""What counts of successes can and cannot show."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.stats import binom, norm, rankdata

ALPHA, POWER = 0.05, 0.8
Z = float(norm.isf(ALPHA / 2))


def mean_score(scores: Sequence[float]) -> dict[str, float]:
    return {"score": float(np.mean(scores)), "standard_error": float(np.std(scores) / np.sqrt(len(scores)))}


def wilson(successes: int, episodes: int) -> tuple[float, float]:
    """The 95% score interval of a rate."""
    centre = successes + Z * Z / 2
    half = Z * math.sqrt(successes * (episodes - successes) / episodes + Z * Z / 4)
    return max((centre - half) / (episodes + Z * Z), 0), min((centre + half) / (episodes + Z * Z), 1)


def paired_margins(one: Mapping[Any, int], other: Mapping[Any, int]) -> list[int]:
    """The first's successes less the second's, on each scene that both met."""
    return [one[scene] - other[scene] for scene in one.keys() & other.keys()]


class Duel(NamedTuple):
    """Two policies on the same scenes: how many each won alone."""

    wins: int
    losses: int
    scenes: int

    @classmethod
    def of(cls, margins: Sequence[int]) -> "Duel":
        return cls(sum(margin > 0 for margin in margins), sum(margin < 0 for margin in margins), len(margins))

    @property
    def p(self) -> float:
        """Of the exact two-sided sign test. On single episodes that is McNemar's."""
        return min(1.0, 2 * float(binom.cdf(min(self.wins, self.losses), self.wins + self.losses, 0.5)))

    def more_needed(self, comparisons: int) -> int | None:
        """Further scenes for an 80% chance to establish a difference of the size seen. None if none was seen."""
        if self.wins == self.losses:
            return None
        enough = partial(self._would_show, ALPHA / comparisons)
        most = next(scenes for doublings in count() if enough(scenes := self.scenes << doublings))
        return max(bisect_left(range(most), True, most // 2, key=enough) - self.scenes, 1)

    def _would_show(self, level: float, scenes: int) -> bool:
        """Whether the exact test has its power on so many scenes, if the shares seen are the true ones."""
        split = self.wins + self.losses
        splits = binom.ppf(np.linspace(0.01, 0.99, 50), scenes, split / self.scenes)
        most_lost = binom.ppf(level / 2, splits, 0.5) - 1
        return bool(binom.cdf(most_lost, splits, min(self.wins, self.losses) / split).mean() >= POWER)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted, so that the chance of even one false finding among them all is at most the level used."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted.tolist()


def paired_difference(margins: Sequence[int], conditions: int) -> tuple[float, float, float]:
    """The first's rate less the second's, and its 95% interval. Each scene ran in so many `conditions`.

    For one condition this is Tango's score interval with McNemar's continuity correction. For several it is the same
    construction, on the margins from -conditions to +conditions.
    """
    counts = np.bincount(np.add(margins, conditions), minlength=2 * conditions + 1)
    return float(np.mean(margins)) / conditions, _lower_bound(counts), 0.0 - _lower_bound(counts[::-1])


def _lower_bound(counts: np.ndarray) -> float:
    """The lowest mean that a score test accepts, given the counts of evenly spaced values x from -1 to 1.

    The test takes its variance from the likeliest distribution with the mean in question. Below the observed mean, the
    likeliest are proportional to counts / (1 + x + c), with c > 0, so one search over log c covers them all.
    """
    values, scenes = np.linspace(-1, 1, len(counts)), counts.sum()
    # Half of what the total changes by when a typical margin changes its sign.
    correction = max(counts @ values**2 / max(counts @ np.abs(values), 1e-9), values[1] + 1)
    total = counts @ values - correction

    def moments(log_c: float) -> tuple[float, float]:
        shares = (counts + 1e-9) / (1 + values + math.exp(log_c))  # A loss in every condition is always possible.
        mean = shares @ values / shares.sum()
        return float(mean), float(shares @ (values - mean) ** 2 / shares.sum())

    def excess(log_c: float) -> float:
        mean, variance = moments(log_c)
        return float(total - scenes * mean - Z * math.sqrt(scenes * variance))

    return moments(brentq(excess, -60, 20, xtol=1e-9))[0] if excess(-60) > 0 else -1.0


def ranks_above(high: Sequence[float], low: Sequence[float]) -> float:
    """The chance that one of `high` is above one of `low`: the area under the ROC curve."""
    ranks = rankdata([*high, *low])[: len(high)]
    return float((ranks.sum() - len(high) * (len(high) + 1) / 2) / (len(high) * len(low)))
