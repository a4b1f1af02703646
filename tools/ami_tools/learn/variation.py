"""What the demonstrations never varied. A policy has no reason to cope with a change in any of it."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.episodes.trials.live import measure_light
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.grasp import last_grasp

SIDE, MOST_EPISODES = 224, 200
START, GRASP, MIDDLE = "at the start", "as the fingers begin to close", "half-way"
MEASURES = {
    "the arm's starting position": ("mm", 10.0),
    "the arm's starting orientation": ("°", 3.0),
    "where the grasp is": ("mm", 10.0),
    "the direction of the grasp": ("°", 3.0),
    "the width of what is held": ("mm", 2.0),
    "the brightness of the scene": ("%", 10.0),
    "the colour of the scene": ("%", 10.0),
}
"""Each one's unit, and the spread below which it counts as never varied."""


class Spread(NamedTuple):
    name: str
    size: float
    """Twice the distance from the median within which nine episodes in ten lie."""
    unit: str
    never_varied: bool


class Moment(NamedTuple):
    camera: str
    name: str
    example: np.ndarray
    mean: np.ndarray
    """Of all episodes' images at this moment. It is sharp wherever nothing varied."""


class Variation(NamedTuple):
    spreads: list[Spread]
    moments: list[Moment]


class Survey:
    """Collects a few moments of each episode. `cameras` are those to show, or None for all."""

    def __init__(self, cameras: tuple[str, ...] | None) -> None:
        self._cameras, self._episodes = cameras, 0
        self._images: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        self._poses: dict[str, list[np.ndarray]] = defaultdict(list)
        self._widths: list[float] = []

    def add(self, episode: Episode) -> None:
        if self._episodes == MOST_EPISODES:
            return
        self._episodes += 1
        times, grasp = episode.times, last_grasp(episode)
        moments = {START: times[0]} | ({GRASP: grasp.begins} if grasp else {MIDDLE: times[len(times) // 2]})
        self._widths += [grasp.width] if grasp else []
        for name, time in moments.items():
            if episode.has_arm:
                self._poses[name].append(episode.tcp_at(np.array([time]))[0])
            for camera, frames in episode.frames.items():
                if self._cameras is None or camera in self._cameras:
                    with suppress(AmiError):  # The check of the data names an unreadable frame.
                        frame = next(frames.read([int(np.abs(frames.times - time).argmin())]))
                        self._images[camera, name].append(frames.view.at_size(SIDE, SIDE).prepare(frame))

    def findings(self) -> Variation:
        deviations = [*self._pose_deviations(START), *self._pose_deviations(GRASP)]
        deviations.append(1000 * np.abs(np.array(self._widths) - np.median(self._widths or 0)))
        deviations += self._light_deviations()
        spreads = [
            Spread(name, size := 2 * float(np.quantile(each, 0.9)), unit, size < least)
            for (name, (unit, least)), each in zip(MEASURES.items(), deviations, strict=True)
            if len(each) > 1
        ]
        moments = [
            Moment(*key, images[0], np.mean(images, axis=0).astype(np.uint8))
            for key, images in self._images.items()
            if 2 * len(images) >= self._episodes
        ]
        return Variation(spreads, moments)

    def _pose_deviations(self, moment: str) -> tuple[np.ndarray, np.ndarray]:
        """Millimetres and degrees from the median pose."""
        if not self._poses[moment]:
            return np.empty(0), np.empty(0)
        tcp = np.array(self._poses[moment])
        middle = poses.decode(np.median(poses.encode(tcp), axis=0))
        return 1000 * poses.distance(middle, tcp), np.degrees(poses.angle(middle, tcp))

    def _light_deviations(self) -> list[np.ndarray]:
        """Per cent from the median, in the first camera's first images."""
        if not (images := next(iter(self._images.values()), None)):
            return [np.empty(0), np.empty(0)]
        lights = np.array([measure_light(image) for image in images])
        shares = 100 * np.abs(lights / np.median(lights, axis=0) - 1)
        return [shares[:, 0], shares[:, 1:].max(axis=1)]
