"""When a demonstration grasps, from its gripper's commands alone."""

from typing import NamedTuple

import numpy as np

from ami_tools.data.episodes.episode import Episode

MARGIN = 0.005
"""Metres. Fingers within this of their widest are open, and fingers within this of each other hold nothing."""


class Grasp(NamedTuple):
    begins: float
    """When the fingers begin to close, in seconds."""
    closes: float
    """When their command is half-way."""
    width: float
    """What they then measure, in metres."""
    is_kept: bool
    """Whether they hold something from then until the episode ends."""


def last_grasp(episode: Episode) -> Grasp | None:
    """The last closing of the fingers, so that a missed first try does not count."""
    if not episode.has_arm:
        return None
    times, widths = episode.signals["commanded_width"].times, episode.signals["commanded_width"].rows[:, 0]
    closed = widths < (widths.min() + widths.max()) / 2
    if np.ptp(widths) < 2 * MARGIN or not len(closings := np.flatnonzero(closed[1:] & ~closed[:-1]) + 1):
        return None
    first = closings[-1]
    begins = times[np.flatnonzero(widths[:first] > widths[:first].max() - MARGIN)[-1]]
    held = float(np.median(episode.signals["width"].at(times[first:][closed[first:]])))
    return Grasp(begins, times[first], held, bool(closed[-1] and MARGIN < held < widths.max() - MARGIN))
