"""The in-memory episode that every dataset format is read into."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import cv2
import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError, warn
from ami_core.policy.spaces import Motion, nearest
from ami_core.recording.metadata import Outcome
from ami_core.robot.arm import POSE_JOINTS
from ami_core.robot.joint_states import SENSORS, interpolate
from ami_core.robot.rig import Rig
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.findings import Finding, listed
from ami_tools.data.episodes.frames import Frames

MAX_ROWS = 1_000_000
MAX_SIGNAL_BYTES = 1 << 30
COMMANDS = ("commanded_width", "demonstrating")
"""Signals that hold their value until the next sample, so that a gap in them is not a hole."""

Result = TypeVar("Result")


@dataclass(frozen=True)
class Signal:
    """A time series of vectors, such as joint positions or gripper widths."""

    times: np.ndarray
    """(N,) capture times, in seconds."""
    rows: np.ndarray
    """(N, D) values. `Episode` gives the units of each signal."""
    is_table: bool = False
    """True if it is stored as one row a step, as in LeRobot and Zarr, and not as a driver's stream of messages."""

    @classmethod
    def of(cls, samples: list[tuple[float, Any]], what: str, source: object) -> "Signal":
        """Build a signal from (time, values) pairs, in their order. `what` and `source` name it if it is empty."""
        if not samples:
            raise AmiError(f"{source} holds no {what}. Record the episode again, or remove it.")
        times, rows = zip(*samples, strict=True)
        return cls(np.array(times, float), np.array(rows, float).reshape(len(times), -1))

    @property
    def longest_gap(self) -> float:
        """The longest time (s) between two samples that is not a hole."""
        return timeline.longest_gap(self.times, self.is_table)

    def take(self, kept: np.ndarray) -> "Signal":
        """The samples at the indices `kept`."""
        return replace(self, times=self.times[kept], rows=self.rows[kept])

    def sorted(self) -> "Signal":
        return self.take(self.times.argsort(kind="stable"))

    def at(self, times: np.ndarray) -> np.ndarray:
        """The values (..., D) at `times` (s), interpolated linearly. Outside the signal, its ends hold."""
        return interpolate(times, self.times, self.rows)

    def latest_at(self, times: np.ndarray) -> np.ndarray:
        """The values (..., D) at `times` (s) with a zero-order hold: each is the latest sample up to that time."""
        return self.rows[np.maximum(self.times.searchsorted(times + 1e-4) - 1, 0)]


@dataclass(frozen=True)
class Episode:
    """One demonstration: its camera frames and signals, each on its own capture times, in seconds on one clock.

    An episode of an arm (`has_arm`) has these signals:

        tcp              (N, 9) the TCP in the base frame: position (m), then the rotation matrix's first two rows
        width            (N, 1) the measured gripper opening (m)
        commanded_width  (N, 1) the commanded opening (m), or the measured one if no commands were recorded
        joints           (N, J) optional: joint positions (rad), in the order of `joint_names`
        wrench           (N, 6) optional: force (N) and torque (N·m), in the sensor's frame
        imu              (N, 6) optional: acceleration (m/s²) and angular velocity (rad/s), in the sensor's frame
        demonstrating    (N, 1) optional: zero where the motion should not be imitated

    Any other episode has the dataset's own vectors as `state` and, if it has actions, `action`.
    """

    name: str
    """Its file or its place in the dataset, for messages."""
    frames: dict[str, Frames]
    """The images, by camera name."""
    signals: dict[str, Signal]
    task: str = ""
    outcome: Outcome = "success"
    rig: Rig | None = None
    """The gripper, TCP and camera mounts that it was recorded with, if they are known."""
    seed: int | None = None
    """The simulator's seed, for a simulated episode."""
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By signal, the names of its columns where they are known."""
    lags: dict[str, float] = field(default_factory=dict)
    """By topic, the median time (s) from a message's stamp to its arrival."""
    cut_short: bool = False
    """True if the data ends before the demonstration did, so that the last pose is not a real stop."""
    findings: tuple[Finding, ...] = ()
    """The faults that were found in the stored data, and what was done about each."""

    @property
    def has_arm(self) -> bool:
        """True if it has TCP poses and gripper widths, and false if it has only raw vectors."""
        return "tcp" in self.signals

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.columns.get("joints", ())

    @property
    def needs_joint_space(self) -> bool:
        """Whether it is from an arm of five joints, which cannot follow poses."""
        return self.has_arm and len(self.joint_names) == POSE_JOINTS - 1

    @property
    def lead_signal(self) -> Signal:
        """The signal that defines the episode's extent: `tcp`, or else `state`."""
        return self.signals["tcp" if self.has_arm else "state"]

    @property
    def times(self) -> np.ndarray:
        """(N,) the capture times (s) of the first camera's frames or, without a camera, of `lead_signal`."""
        return next(iter(self.frames.values())).times if self.frames else self.lead_signal.times

    @property
    def rate(self) -> float:
        """The usual rate of `times`, in Hz."""
        return timeline.rate_of(self.times)

    @property
    def key(self) -> str:
        """A short hash of the motion, which identifies the episode wherever its file is stored."""
        return hashlib.sha256(self.lead_signal.rows.tobytes()).hexdigest()[:10]

    @property
    def measured(self) -> list[str]:
        """The names of the signals that are sampled regularly, and so can have holes."""
        return [name for name, signal in self.signals.items() if name not in COMMANDS or signal.is_table]

    def holes_of(self, name: str) -> np.ndarray:
        """(N, 2): the start and end (s) of each span without this signal. A late start or an early end is unbounded."""
        times, longest, lead = self.signals[name].times, self.signals[name].longest_gap, self.lead_signal.times
        holes = timeline.holes_in(times, longest).tolist()
        if times[0] - lead[0] > longest + timeline.EPSILON:
            holes.insert(0, [-np.inf, times[0]])
        camera_ran_on = self.times[-1] - times[-1] > max(longest, timeline.MIN_HOLE) + timeline.EPSILON
        if self.cut_short or camera_ran_on or lead[-1] - times[-1] > longest + timeline.EPSILON:
            holes.append([times[-1], np.inf])
        return np.array(holes).reshape(-1, 2)

    def holes(self, sensors: Iterable[str] = (), cameras: Iterable[str] = ()) -> np.ndarray:
        """(N, 2), in order: the spans without the robot's state, or without one of these sensors or cameras."""
        signals = [*(name for name in self.measured if name not in SENSORS), *sensors]
        frame_times = (self.frames[camera].times for camera in cameras)
        camera_holes = (timeline.holes_in(times, timeline.longest_gap(times)) for times in frame_times)
        return timeline.merged([*map(self.holes_of, signals), *camera_holes])

    def runs(self) -> list[tuple[float, float]]:
        """The start and end (s) of each unbroken span of `times`."""
        times = self.times
        return timeline.between(timeline.holes_in(times, timeline.longest_gap(times)), times[0], times[-1])

    def with_findings(self, *findings: Finding) -> "Episode":
        return replace(self, findings=tuple(dict.fromkeys((*self.findings, *findings))))

    def like(self, first: "Episode") -> "Episode":
        """This episode with its columns in `first`'s order.

        Raises AmiError if the two cannot be trained on together.
        """
        if self.rig != first.rig:
            if self.has_arm != first.has_arm:
                raise AmiError(f"of {self.name} and {first.name}, one holds an arm's poses and the other raw vectors.")
            raise AmiError(f"{self.name} comes from another gripper, TCP or camera mount than the first.")
        return self.with_columns(first.columns, first.name)

    def with_columns(self, order: Mapping[str, tuple[str, ...]], owner: str) -> "Episode":
        """This episode with its named columns reordered to match `order`.

        `owner` names that order's source in errors.
        """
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

    def skipping_unreadable_frames(
        self, work: Callable[["Episode"], Result], cameras: Iterable[str] | None = None, quiet: bool = False
    ) -> tuple[Result, "Episode"]:
        """Call `work(episode)`. If it raises AmiError, drop the frames that do not decode and call it once more.

        Args:
            work: A function that decodes frames. Its error is passed on if every frame is readable.
            cameras: The cameras that `work` reads. By default, all.
            quiet: Print no warning about the dropped frames.

        Returns:
            The result of `work`, and the episode that it was given. Each camera that lost frames adds a finding.
        """
        try:
            return work(self), self
        except AmiError:
            names = self.frames if cameras is None else cameras
            if not (bad := {name: errors for name in names if (errors := self.frames[name].unreadable())}):
                raise
        frames, findings = dict(self.frames), []
        for name, errors in bad.items():
            frames[name] = frames[name].take(np.delete(np.arange(len(frames[name].times)), list(errors)))
            lost = f"That frame and {len(errors) - 1} more are" if len(errors) > 1 else "That frame is"
            findings.append(Finding("unreadable", f"{next(iter(errors.values()))} {lost} left out."))
            if not quiet:
                warn(findings[-1].detail)
        readable = replace(self, frames=frames).with_findings(*findings)
        return work(readable), readable

    def tcp_at(self, times: np.ndarray) -> np.ndarray:
        """The TCP poses (..., 4, 4) in the base frame, in metres, interpolated at `times` (s). It needs `has_arm`."""
        return poses.decode(self.signals["tcp"].at(times))

    def motion_at(self, times: np.ndarray, width: str) -> Motion:
        """The arm's state at `times` (s). `width` chooses the gripper's signal: "width" or "commanded_width"."""
        joints = self.signals["joints"].at(times) if "joints" in self.signals else np.empty((*times.shape, 0))
        sensors = {name: self.signals[name].at(times) for name in SENSORS if name in self.signals}
        return Motion(self.tcp_at(times), self.signals[width].at(times)[..., 0], joints, sensors)

    def demonstrated_at(self, times: np.ndarray) -> np.ndarray:
        """For each of `times` (s), whether the motion there is a demonstration to imitate."""
        flag = self.signals.get("demonstrating")
        return flag.latest_at(times)[..., 0] > 0 if flag else np.ones(times.shape, bool)


@dataclass(frozen=True)
class Segment:
    """A part of an episode, resampled at `times` (s)."""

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
    """A `tcp` signal from positions (N, 3) and quaternions (N, 4) or rotation vectors (N, 3).

    An invalid rotation gives a row of NaN, which `aligned` then reports.
    """
    valid = np.isfinite(turns).all(axis=1) & (turns.shape[1] == 3 or np.linalg.norm(turns, axis=1) > 0.5)
    rows = np.full((len(times), 9), np.nan)
    if valid.any():
        compose = poses.from_rotation_vector if turns.shape[1] == 3 else poses.from_quaternion
        rows[valid] = poses.encode(compose(positions[valid], turns[valid].astype(float)))
    return Signal(times, rows)
