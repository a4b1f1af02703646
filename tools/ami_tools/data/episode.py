"""The one form in which every format's episodes reach training, checks and conversion."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from ami_core import pictures, poses
from ami_core.depth import images
from ami_core.errors import AmiError
from ami_core.joint_states import SENSORS, interpolate
from ami_core.pictures import View
from ami_core.recording.facts import Outcome, Rig
from ami_core.spaces import Motion, nearest

MAX_ROWS = 1_000_000


@dataclass(frozen=True)
class Signal:
    times: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, samples: list[tuple[float, Any]], what: str, source: object) -> "Signal":
        if not samples:
            raise AmiError(f"{source} holds no {what}. Record the episode again, or remove it.")
        times, rows = zip(*sorted(samples, key=lambda sample: sample[0]), strict=True)
        return cls(np.array(times), np.array(rows, float).reshape(len(times), -1))

    def at(self, times: np.ndarray) -> np.ndarray:
        return interpolate(times, self.times, self.rows)

    def latest_at(self, times: np.ndarray) -> np.ndarray:
        return self.rows[np.maximum(self.times.searchsorted(times + 1e-4) - 1, 0)]


@dataclass(frozen=True)
class Frames:
    view: View
    """The lens at the stored size, and the mask to apply."""
    times: np.ndarray
    read: Callable[[Sequence[int]], Iterator[np.ndarray]]
    """The RGB pictures at these rising indices. Nothing is decoded before."""
    depths: Mapping[int, Any] = field(default_factory=dict)
    """By a frame's index, the PNG of the depth that was measured with it."""

    def depth(self, index: int) -> np.ndarray:
        return images.from_png(self.depths[index], f"the depth of frame {index}")

    @classmethod
    def compressed(cls, view: View | None, times: np.ndarray, files: Sequence[Any], source: object) -> "Frames":
        def read(indices: Sequence[int]) -> Iterator[np.ndarray]:
            return (pictures.decompress(files[i], f"frame {i} of {source}") for i in indices)

        return cls(view or View.uncalibrated(*next(read([0])).shape[1::-1]), times, read)

    def all(self) -> Iterator[np.ndarray]:
        return self.read(range(len(self.times)))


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
        return rate_of(self.times)

    @property
    def key(self) -> str:
        """The same for one episode wherever its file is kept."""
        return hashlib.sha256(self.lead_signal.rows.tobytes()).hexdigest()[:10]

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

    def pictures(self, camera: str) -> Iterator[np.ndarray]:
        frames = self.episode.frames[camera]
        used, repeats = np.unique(nearest(frames.times, self.times), return_counts=True)
        return (
            picture for picture, count in zip(frames.read(used.tolist()), repeats, strict=True) for _ in range(count)
        )


def rate_of(times: np.ndarray) -> float:
    """From the usual gaps, so that neither dropped frames nor jitter change it."""
    gaps = np.diff(times)
    usual = gaps[gaps < 1.5 * np.median(gaps)] if len(gaps) else gaps
    return float(1 / usual.mean()) if usual.sum() > 0 else 0.0


def pose_signal(times: np.ndarray, positions: np.ndarray, turns: np.ndarray) -> Signal:
    """From quaternions or rotation vectors. A row that is no rotation becomes NaN, for the checks to name."""
    sound = np.isfinite(turns).all(axis=1) & (turns.shape[1] == 3 or np.linalg.norm(turns, axis=1) > 0.5)
    rows = np.full((len(times), 9), np.nan)
    if sound.any():
        compose = poses.from_rotation_vector if turns.shape[1] == 3 else poses.from_quaternion
        rows[sound] = poses.encode(compose(positions[sound], turns[sound].astype(float)))
    return Signal(times, rows)


def stamped_poses(samples: list[tuple[float, Any]], source: object) -> Signal:
    """From geometry_msgs/PoseStamped messages and their stamps."""
    rows = [(t, [*attrgetter(*"xyz")(m.pose.position), *attrgetter(*"xyzw")(m.pose.orientation)]) for t, m in samples]
    numbers = Signal.of(rows, "TCP poses", source)
    return pose_signal(numbers.times, numbers.rows[:, :3], numbers.rows[:, 3:])
