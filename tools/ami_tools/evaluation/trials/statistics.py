"""What counts of successes can and cannot show."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, norm, rankdata

ALPHA, POWER = 0.05, 0.8


def mean_score(scores: Sequence[float]) -> dict[str, float]:
    return {"score": float(np.mean(scores)), "standard_error": float(np.std(scores) / np.sqrt(len(scores)))}


def wilson(successes: int, episodes: int) -> tuple[float, float]:
    """The 95% score interval of a rate."""
    z = float(norm.isf(ALPHA / 2))
    centre = successes + z * z / 2
    half = z * math.sqrt(successes * (episodes - successes) / episodes + z * z / 4)
    return max((centre - half) / (episodes + z * z), 0), min((centre + half) / (episodes + z * z), 1)


class Duel(NamedTuple):
    """Two policies on the same scenes: how many each won alone."""

    wins: int
    losses: int
    scenes: int

    @classmethod
    def of(cls, one: dict[int, int], other: dict[int, int]) -> "Duel":
        """From each one's successes by seed."""
        margins = [one[seed] - other[seed] for seed in one.keys() & other.keys()]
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


def paired_difference(one: dict[int, int], other: dict[int, int], conditions: int) -> tuple[float, float, float]:
    """The first's rate less the second's, with its 95% interval, from each one's successes by seed.

    The interval counts one made-up scene that each won alone, so that full agreement still leaves doubt.
    """
    margins = [one[seed] - other[seed] for seed in one.keys() & other.keys()]
    padded, mean = np.array([*margins, 1, -1]) / conditions, float(np.mean(margins)) / conditions
    half = float(norm.isf(ALPHA / 2) * padded.std() / math.sqrt(len(padded)))
    return mean, max(mean - half, -1), min(mean + half, 1)


def ranks_above(high: Sequence[float], low: Sequence[float]) -> float:
    """The chance that one of `high` is above one of `low`: the area under the ROC curve."""
    ranks = rankdata([*high, *low])[: len(high)]
    return float((ranks.sum() - len(high) * (len(high) + 1) / 2) / (len(high) * len(low)))
