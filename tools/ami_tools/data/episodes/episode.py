"""The one form in which every format's episodes reach training, checks and conversion."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.spaces import Motion, nearest
from ami_core.recording.metadata import Outcome
from ami_core.robot.joint_states import SENSORS, interpolate
from ami_core.robot.rig import Rig
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.findings import Finding, listed
from ami_tools.data.episodes.frames import Frames

MAX_ROWS = 1_000_000
MAX_SIGNAL_BYTES = 1 << 30
COMMANDS = ("commanded_width", "demonstrating")
"""Signals that hold until their next sample, so that a silence in them is no hole."""


@dataclass(frozen=True)
class Signal:
    times: np.ndarray
    rows: np.ndarray
    is_table: bool = False
    """It has one row a step, as in the foreign formats, and is not a driver's stream."""

    @classmethod
    def of(cls, samples: list[tuple[float, Any]], what: str, source: object) -> "Signal":
        """In the order given."""
        if not samples:
            raise AmiError(f"{source} holds no {what}. Record the episode again, or remove it.")
        times, rows = zip(*samples, strict=True)
        return cls(np.array(times, float), np.array(rows, float).reshape(len(times), -1))

    @property
    def longest_gap(self) -> float:
        return timeline.longest_gap(self.times, self.is_table)

    def take(self, kept: np.ndarray) -> "Signal":
        return replace(self, times=self.times[kept], rows=self.rows[kept])

    def sorted(self) -> "Signal":
        return self.take(self.times.argsort(kind="stable"))

    def at(self, times: np.ndarray) -> np.ndarray:
        return interpolate(times, self.times, self.rows)

    def latest_at(self, times: np.ndarray) -> np.ndarray:
        return self.rows[np.maximum(self.times.searchsorted(times + 1e-4) - 1, 0)]


@dataclass(frozen=True)
class Episode:
    """Every signal is on its own capture times.

    An arm's episode has `tcp` (as `poses.encode` writes it), `width` and `commanded_width`, and may have `joints`,
    `wrench` and `imu`. Any other has `state` and `action`.
    `demonstrating` is zero where the motion is not worth imitating.
    """

    name: str
    frames: dict[str, Frames]
    signals: dict[str, Signal]
    task: str = ""
    outcome: Outcome = "success"
    rig: Rig | None = None
    seed: int | None = None
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By signal, the names of its columns where they are known."""
    lags: dict[str, float] = field(default_factory=dict)
    """By stream, the usual time from its stamp to its arrival."""
    cut_short: bool = False
    """The demonstration went on after its last sample, so the robot did not stop there."""
    findings: tuple[Finding, ...] = ()
    """What was wrong with it as stored, and what was done about that."""

    @property
    def has_arm(self) -> bool:
        return "tcp" in self.signals

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.columns.get("joints", ())

    @property
    def lead_signal(self) -> Signal:
        return self.signals["tcp" if self.has_arm else "state"]

    @property
    def times(self) -> np.ndarray:
        """Of the first camera's frames or, with no camera, of the state."""
        return next(iter(self.frames.values())).times if self.frames else self.lead_signal.times

    @property
    def rate(self) -> float:
        return timeline.rate_of(self.times)

    @property
    def key(self) -> str:
        """The same for one episode wherever its file is kept."""
        return hashlib.sha256(self.lead_signal.rows.tobytes()).hexdigest()[:10]

    @property
    def measured(self) -> list[str]:
        """The signals that can have holes."""
        return [name for name, signal in self.signals.items() if name not in COMMANDS or signal.is_table]

    def holes_of(self, name: str) -> np.ndarray:
        """(N, 2): the spans without this signal. Where it starts late or ends early, one reaches to infinity."""
        times, longest, lead = self.signals[name].times, self.signals[name].longest_gap, self.lead_signal.times
        holes = timeline.holes_in(times, longest).tolist()
        if times[0] - lead[0] > longest + timeline.EPSILON:
            holes.insert(0, [-np.inf, times[0]])
        filmed_on = self.times[-1] - times[-1] > max(longest, timeline.MIN_HOLE) + timeline.EPSILON
        if self.cut_short or filmed_on or lead[-1] - times[-1] > longest + timeline.EPSILON:
            holes.append([times[-1], np.inf])
        return np.array(holes).reshape(-1, 2)

    def holes(self, sensors: Iterable[str] = (), cameras: Iterable[str] = ()) -> np.ndarray:
        """(N, 2), in order: the spans without the robot's state, or without one of these sensors or cameras."""
        signals = [*(name for name in self.measured if name not in SENSORS), *sensors]
        filmed = (self.frames[camera].times for camera in cameras)
        unfilmed = (timeline.holes_in(times, timeline.longest_gap(times)) for times in filmed)
        return timeline.merged([*map(self.holes_of, signals), *unfilmed])

    def runs(self) -> list[tuple[float, float]]:
        """The first and last of `times` on either side of each hole in them."""
        times = self.times
        return timeline.between(timeline.holes_in(times, timeline.longest_gap(times)), times[0], times[-1])

    def with_findings(self, *findings: Finding) -> "Episode":
        return replace(self, findings=tuple(dict.fromkeys((*self.findings, *findings))))

    def like(self, first: "Episode") -> "Episode":
        """This episode with its columns in the order of `first`'s. It raises if they cannot be learnt from together."""
        if self.rig != first.rig:
            if self.has_arm != first.has_arm:
                raise AmiError(f"of {self.name} and {first.name}, one holds an arm's poses and the other raw vectors.")
            raise AmiError(f"{self.name} comes from another gripper, TCP or camera mount than the first.")
        return self.with_columns(first.columns, first.name)

    def with_columns(self, order: Mapping[str, tuple[str, ...]], owner: str) -> "Episode":
        """Each signal's named columns in the order in which `owner` has them."""
        signals, columns = dict(self.signals), dict(self.columns)
        for signal, names in self.columns.items():
            if (wanted := order.get(signal, names)) == names:
                continue
            if sorted(wanted) == sorted(set(names)):
                rows = signals[signal].rows[:, [names.index(name) for name in wanted]]
                signals[signal], columns[signal] = replace(signals[signal], rows=rows), wanted
            elif not self.has_arm:  # A policy on poses runs on any arm.
                raise AmiError(
                    f"the {signal} of {self.name} has the columns {listed(names)}, and that of {owner} has "
                    f"{listed(wanted)}. If they mean the same, give them the same names."
                )
        return replace(self, signals=signals, columns=columns)

    def without_unreadable_frames(self) -> "Episode":
        """It decodes every frame, so call it once one has failed. Each camera that loses any gets a finding."""
        frames, findings = dict(self.frames), []
        for name, camera in self.frames.items():
            if errors := camera.unreadable():
                frames[name] = camera.take(np.delete(np.arange(len(camera.times)), list(errors)))
                lost = f"That frame and {len(errors) - 1} more are" if len(errors) > 1 else "That frame is"
                findings.append(Finding("unreadable", f"{next(iter(errors.values()))} {lost} left out."))
        return replace(self, frames=frames).with_findings(*findings)

    def tcp_at(self, times: np.ndarray) -> np.ndarray:
        return poses.decode(self.signals["tcp"].at(times))

    def motion_at(self, times: np.ndarray, width: str) -> Motion:
        joints = self.signals["joints"].at(times) if "joints" in self.signals else np.empty((*times.shape, 0))
        sensors = {name: self.signals[name].at(times) for name in SENSORS if name in self.signals}
        return Motion(self.tcp_at(times), self.signals[width].at(times)[..., 0], joints, sensors)

    def demonstrated_at(self, times: np.ndarray) -> np.ndarray:
        flag = self.signals.get("demonstrating")
        return flag.latest_at(times)[..., 0] > 0 if flag else np.ones(times.shape, bool)


@dataclass(frozen=True)
class Stretch:
    """An episode at times of our choosing."""

    episode: Episode
    times: np.ndarray

    def images(self, camera: str) -> Iterator[np.ndarray]:
        """The nearest frame to each time, at the lens's size."""
        frames = self.episode.frames[camera]
        size = frames.view.lens.width, frames.view.lens.height
        used, repeats = np.unique(nearest(frames.times, self.times), return_counts=True)
        for image, count in zip(frames.read(used.tolist()), repeats, strict=True):
            yield from [image if image.shape[1::-1] == size else cv2.resize(image, size)] * count


def pose_signal(times: np.ndarray, positions: np.ndarray, turns: np.ndarray) -> Signal:
    """From quaternions or rotation vectors. A row that is no rotation becomes NaN, for the checks to name."""
    sound = np.isfinite(turns).all(axis=1) & (turns.shape[1] == 3 or np.linalg.norm(turns, axis=1) > 0.5)
    rows = np.full((len(times), 9), np.nan)
    if sound.any():
        compose = poses.from_rotation_vector if turns.shape[1] == 3 else poses.from_quaternion
        rows[sound] = poses.encode(compose(positions[sound], turns[sound].astype(float)))
    return Signal(times, rows)
