"""`ami data check`: what in a dataset would ruin training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ami_core import poses
from ami_core.errors import AmiError
from ami_core.fitness import tcp_mismatch
from ami_core.policy import BLACK_LEVEL, FROZEN_TRAVEL
from ami_core.recording.gaps import Gaps
from ami_core.robot import Robot
from ami_tools.data.episode import Episode, Frames, rate_of
from ami_tools.data.samples import first_moving_frame

MAX_IDLE_SECONDS = 1.0
FROZEN_SECONDS = 0.3
MAX_MISMATCH_SECONDS = 0.3
MAX_LAG_SPREAD, MAX_LEAD = 0.5, 0.03
JUMP_TRAVEL, JUMP_TURN, JUMP_SPEED, JUMP_TURN_RATE = 0.02, 0.2, 2.0, 10.0
OUTLIER_DEVIATIONS, MIN_PEERS = 6.0, 6


class Problem(NamedTuple):
    episode: str | None
    kind: str
    detail: str


class Checker:
    def __init__(self, robot: Robot | None) -> None:
        self._robot = robot
        self._summaries: dict[str, tuple[float, float]] = {}
        self._problems: list[Problem] = []

    def add(self, episode: Episode) -> None:
        found = [*_numbers(episode), *_clocks(episode)]
        if not any(kind == "nan" for kind, _ in found):
            found += _motion(episode)
            rows = episode.lead_signal.at(episode.times)[:, : 3 if episode.has_arm else None]
            self._summaries[episode.name] = (np.ptp(episode.times), np.linalg.norm(np.diff(rows, axis=0), axis=1).sum())
        for camera, frames in episode.frames.items():
            try:
                found += [(kind, f"camera '{camera}' {detail}") for kind, detail in _pictures(episode, frames)]
            except AmiError as error:
                found.append(("unreadable", str(error)))
        if episode.outcome == "unfinished":
            found.append(("unfinished", "its recording was cut short, so training leaves it out."))
        if self._robot and episode.rig and (mismatch := tcp_mismatch(episode.rig, self._robot)):
            found.append(("tcp", f"the robot's {mismatch}."))
        self._problems += [Problem(episode.name, kind, detail) for kind, detail in found]

    def problems(self, unread: Sequence[str]) -> list[Problem]:
        return [*(Problem(None, "missing", detail) for detail in unread), *self._problems, *self._outliers()]

    def _outliers(self) -> Iterator[Problem]:
        if len(self._summaries) < MIN_PEERS:
            return
        logs = np.log(np.array(list(self._summaries.values())) + 1e-9)
        offsets = logs - np.median(logs, axis=0)
        spread = np.maximum(1.48 * np.median(np.abs(offsets), axis=0), 0.15)
        for name, row in zip(self._summaries, offsets, strict=True):
            if np.abs(row / spread).max() > OUTLIER_DEVIATIONS:
                duration, path = np.exp(row)
                yield Problem(
                    name, "outlier", f"it lasts {duration:.2g} and travels {path:.2g} times the median. Watch it."
                )


def _numbers(episode: Episode) -> Iterator[tuple[str, str]]:
    for name, signal in episode.signals.items():
        if broken := int((~np.isfinite(signal.rows)).any(axis=1).sum()):
            yield "nan", f"{broken} rows of its {name} hold NaN or infinity, so training leaves it out."
    wrong_past = {
        "tcp": (20, "metres"),
        "width": (0.5, "metres"),
        "commanded_width": (0.5, "metres"),
        "joints": (13, "radians"),
    }
    for name, (largest, unit) in wrong_past.items():
        if (
            name in episode.signals
            and (peak := np.abs(np.nan_to_num(episode.signals[name].rows, posinf=0, neginf=0)).max()) > largest
        ):
            yield "units", f"its {name} reaches {peak:.4g}, which is not {unit}. Convert it."
            return


def _clocks(episode: Episode) -> Iterator[tuple[str, str]]:
    if episode.lags:
        first, last = (pick(episode.lags, key=episode.lags.__getitem__) for pick in (min, max))
        if (spread := episode.lags[last] - episode.lags[first]) > MAX_LAG_SPREAD:
            yield (
                "clock_skew",
                f"the stamps of {last} run {spread:.2f} s behind those of {first}. Synchronise the hosts.",
            )
        elif -60 < episode.lags[first] < -MAX_LEAD:
            yield (
                "clock_skew",
                f"{first} is stamped {-episode.lags[first]:.2f} s after it arrived. Synchronise the hosts.",
            )


def _motion(episode: Episode) -> Iterator[tuple[str, str]]:
    times = episode.times
    try:
        if (idle := times[first_moving_frame(episode, times)] - times[0]) > MAX_IDLE_SECONDS:
            yield "idle", f"it begins with {idle:.1f} s of standing still. Training trims that."
    except AmiError:
        yield "idle", "nothing moves in it, so training leaves it out."
    if episode.has_arm:
        signal = episode.signals["tcp"]
        tcp, gaps = poses.decode(signal.rows), np.diff(signal.times)
        travel, turn = poses.distance(tcp[:-1], tcp[1:]), poses.angle(tcp[:-1], tcp[1:])
        jumps = (travel > np.maximum(JUMP_TRAVEL, JUMP_SPEED * gaps)) | (
            turn > np.maximum(JUMP_TURN, JUMP_TURN_RATE * gaps)
        )
        if jumps.any():
            at = jumps.argmax()
            where = f"by {travel[at]:.2f} m and {np.degrees(turn[at]):.0f}° at {signal.times[at] - times[0]:.1f} s"
            yield "pose_jump", f"the TCP jumps {jumps.sum()} times, first {where}. Was tracking lost? Remove it."


def _pictures(episode: Episode, frames: Frames) -> Iterator[tuple[str, str]]:
    times, state = frames.times, episode.lead_signal
    gaps = Gaps(rate_of(times))
    for time in times:
        gaps.add(time)
    if gaps.missing:
        yield "dropped_frames", f"lacks {gaps.missing} frames; the longest gap is {np.diff(times).max():.2f} s."
    if (apart := np.abs(times[[0, -1]] - state.times[[0, -1]]).max()) > MAX_MISMATCH_SECONDS:
        yield "length_mismatch", f"starts or ends {apart:.1f} s from the state. Training uses only where both are."
    black, frozen, since, last = 0, 0.0, 0, None
    for index, picture in enumerate(frames.all()):
        black += picture.max() <= BLACK_LEVEL
        # A lossy codec changes a repeated picture a little, so "the same" allows one grey level.
        if last is None or last.shape != picture.shape or cv2.norm(picture, last, cv2.NORM_INF) > 1:
            since, last = index, picture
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
