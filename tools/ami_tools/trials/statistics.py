"""What counts of successes can and cannot show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, norm

ALPHA, POWER = 0.05, 0.8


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
        margin, split = abs(self.wins - self.losses) / self.scenes, (self.wins + self.losses) / self.scenes
        strict, likely = norm.isf(ALPHA / 2 / comparisons), norm.ppf(POWER)
        approximate = ((strict * math.sqrt(split) + likely * math.sqrt(split - margin**2)) / margin) ** 2
        exact_needs = approximate + (2 - split) / margin  # An exact test is warier than the normal curve.
        least = math.log2(2 * comparisons / ALPHA) / split
        return max(math.ceil(max(exact_needs, least)) - self.scenes, 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted, so that the chance of even one false finding among them all is at most the level used."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted.tolist()
