"""`ami data check`: finds the faults in a dataset that would harm training."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.compatibility import tcp_mismatch
from ami_core.policy.runner import BLACK_LEVEL, FROZEN_TRAVEL
from ami_core.policy.spaces import Spaces
from ami_core.robot import Robot
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import Finding, condensed
from ami_tools.data.episodes.frames import Frames
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.inspection.info import MAX_LINES, describe_summary, summarise
from ami_tools.data.samples.sampling import first_moving_frame, sample_episode
from ami_tools.data.samples.selection import first_episode, why_excluded

MAX_IDLE_SECONDS = 1.0
FROZEN_SECONDS = 0.3
JUMP_TRAVEL, JUMP_TURN, JUMP_SPEED, JUMP_TURN_RATE = 0.02, 0.2, 2.0, 10.0
"""A step between two poses is a jump if it exceeds both a distance (m, rad) and a speed (m/s, rad/s)."""
OUTLIER_DEVIATIONS, MIN_PEERS = 6.0, 6

_STILL = Finding("idle", "nothing moves in it, so training leaves it out.")


class Problem(NamedTuple):
    episode: str | None
    kind: str
    detail: str


class Checker:
    """Collects the problems of episodes.

    `spaces_of` gives the observation and action spaces that training would choose for a dataset's first episode. With a
    `robot`, each episode's TCP is compared with that robot's.
    """

    def __init__(self, spaces_of: Callable[[Episode], Spaces], robot: Robot | None = None) -> None:
        self._spaces_of, self._robot = spaces_of, robot
        self._summaries: dict[str, tuple[float, float]] = {}
        self._problems: list[Problem] = []
        self._first: tuple[Episode, Spaces] | None = None

    def add(self, episode: Episode) -> None:
        try:
            found, episode = episode.skipping_unreadable_frames(_cameras, quiet=True)
        except AmiError as error:
            found = [Finding("unreadable", f"{error} Training leaves the episode out.")]
        found = [*episode.findings, *found, *_motion(episode)]
        rows = episode.lead_signal.at(episode.times)[:, : 3 if episode.has_arm else None]
        path = np.linalg.norm(np.diff(rows, axis=0), axis=1).sum()
        self._summaries[episode.name] = (np.diff(episode.runs()).sum(), path)
        if episode.outcome == "unfinished":
            found.append(Finding("unfinished", "its recording was cut short, so training leaves it out."))
        if self._robot and episode.rig and (mismatch := tcp_mismatch(episode.rig, self._robot)):
            found.append(Finding("tcp", f"the robot's {mismatch}."))
        if not why_excluded(episode) and (cause := self._sampling_error(episode)) and _STILL not in found:
            found.append(Finding("untrainable", cause))
        self._problems += [Problem(episode.name, kind, detail) for kind, detail in found]

    def problems(self, unread: Sequence[str], datasets: Sequence[Dataset] = ()) -> list[Problem]:
        """All problems, once every episode of `datasets` has been added. `unread` says why others did not open."""
        found = [Problem(None, "missing", detail) for detail in unread]
        found += [Problem(None, *finding) for finding in dict.fromkeys(f for each in datasets for f in each.findings)]
        found += [*self._problems, *self._outliers()]
        if datasets and not unread:
            try:
                first_episode(datasets)
            except AmiError as error:
                found.append(Problem(None, "untrainable", str(error)))
        return found

    def run(self, path: Path, map_file: Path | None) -> tuple[dict[str, Any], str]:
        """Check the datasets at `path`, and return their summary and problems, as data and in words."""
        datasets = open_datasets([path], map_file, quiet=True)
        summary = summarise(datasets, self.add)
        problems = self.problems(summary["missing"], datasets)
        lines = [
            f"{kind}: {f'{episode}: ' if episode and episode not in detail else ''}{detail}"
            for episode, kind, detail in problems
        ]
        shown = condensed(lines)[:MAX_LINES]
        ending = f"{len(problems)} problems" + ("; --json lists them all." if len(shown) < len(lines) else ".")
        text = "\n".join([describe_summary(summary), *shown, ending])
        return summary | {"problems": [problem._asdict() for problem in problems]}, text

    def _sampling_error(self, episode: Episode) -> str | None:
        """Why training could make no samples of an episode. It runs training's own sampling code."""
        try:
            self._first = first, spaces = self._first or (episode, self._spaces_of(episode))
            sample_episode(episode.like(first), spaces)
        except AmiError as error:
            return str(error).removeprefix("--set: ").removesuffix(" See: ami data check")
        return None

    def _outliers(self) -> Iterator[Problem]:
        if len(self._summaries) < MIN_PEERS:
            return
        logs = np.log(np.array(list(self._summaries.values())) + 1e-9)
        offsets = logs - np.median(logs, axis=0)
        spread = np.maximum(1.48 * np.median(np.abs(offsets), axis=0), 0.15)
        for name, row in zip(self._summaries, offsets, strict=True):
            if np.abs(row / spread).max() > OUTLIER_DEVIATIONS:
                duration, path = np.exp(row)
                detail = f"it lasts {duration:.2g} and travels {path:.2g} times the median. Watch it."
                yield Problem(name, "outlier", detail)


def _cameras(episode: Episode) -> list[Finding]:
    return [
        Finding(kind, f"camera '{camera}' {detail}")
        for camera, frames in episode.frames.items()
        for kind, detail in _images(episode, frames)
    ]


def _motion(episode: Episode) -> Iterator[Finding]:
    times = episode.times
    try:
        if (idle := times[first_moving_frame(episode, times)] - times[0]) > MAX_IDLE_SECONDS:
            yield Finding("idle", f"it begins with {idle:.1f} s of standing still. Training trims that.")
    except AmiError:
        yield _STILL
    if episode.has_arm:
        signal = episode.signals["tcp"]
        tcp, gaps = poses.decode(signal.rows), np.diff(signal.times)
        travel, turn = poses.distance(tcp[:-1], tcp[1:]), poses.angle(tcp[:-1], tcp[1:])
        jumps = travel > np.maximum(JUMP_TRAVEL, JUMP_SPEED * gaps)
        jumps |= turn > np.maximum(JUMP_TURN, JUMP_TURN_RATE * gaps)
        if jumps.any():
            at = jumps.argmax()
            where = f"by {travel[at]:.2f} m and {np.degrees(turn[at]):.0f}° at {signal.times[at] - times[0]:.1f} s"
            detail = f"the TCP jumps {jumps.sum()} times, first {where}. Was tracking lost? Remove it."
            yield Finding("pose_jump", detail)


def _images(episode: Episode, frames: Frames) -> Iterator[tuple[str, str]]:
    times = frames.times
    black, frozen, since, last = 0, 0.0, 0, None
    for index, image in enumerate(frames.all()):
        black += image.max() <= BLACK_LEVEL
        # A lossy codec changes a repeated image a little, so "the same" allows one grey level.
        if last is None or last.shape != image.shape or cv2.norm(image, last, cv2.NORM_INF) > 1:
            since, last = index, image
        elif (span := times[index] - times[since]) > FROZEN_SECONDS and _moved(episode, times[[since, index]]):
            frozen = max(frozen, span)
    if black:
        yield "black_frames", f"has {black} black frames. Remove the episode."
    elif frozen:
        yield "frozen_frames", f"is frozen for {frozen:.1f} s while the robot moves. Remove the episode."


def _moved(episode: Episode, times: np.ndarray) -> bool:
    if episode.has_arm:
        return bool(poses.distance(*episode.tcp_at(times)) > FROZEN_TRAVEL)
    signal = episode.lead_signal
    return bool(np.linalg.norm(np.diff(signal.at(times), axis=0)) > 0.05 * np.linalg.norm(np.ptp(signal.rows, axis=0)))
