"""Which trials of several logs ran on the same scene."""

from collections.abc import Iterator

from ami_core.episodes.trials.log import Log

Scene = tuple[int, int]
"""A seed, and how many scenes had that seed before.

In simulation a seed is always one scene. On a real robot it only numbers a folder's placements.
"""


def copied_seeds(log: Log, original: Log) -> Iterator[int]:
    """The placements that two real robots' logs share because one is a copy, even if edited or continued since."""
    pairs = [(result, original.results[trial]) for trial, result in log.results.items() if trial in original.results]
    is_unedited = all(one == other for one, other in pairs)
    for one, other in pairs:
        if is_unedited or (one.rollout and one.rollout == other.rollout):  # A roll-out is named by its time.
            yield one.trial.seed
