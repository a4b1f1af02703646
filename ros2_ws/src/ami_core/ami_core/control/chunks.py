"""Action chunks: short, timed sequences of targets for the TCP and the gripper."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ami_core.common import poses, stamps
from ami_core.common.errors import AmiError
from ami_core.robot import Limits
from ami_core.robot.joint_states import interpolate
from ami_core.robot.kinematics import Kinematics

WIDTH = "gripper_width"
CHANNELS = ("x", "y", "z", "qx", "qy", "qz", "qw", WIDTH)
MAX_STEPS = 256
MAX_SECONDS = 60.0


class BadChunk(AmiError):
    """A chunk that must not be executed. The message completes 'a chunk was rejected because ...'."""


@dataclass(frozen=True)
class Chunk:
    stamp: float
    """The capture time (s) of the observation that the chunk was computed from."""
    offsets: np.ndarray
    """(N,) seconds after `stamp` at which the arm should reach each step."""
    poses: np.ndarray
    """(N, 4, 4) TCP poses in the base frame, in metres."""
    widths: np.ndarray
    """(N,) commanded gripper widths, in metres."""
    joints: np.ndarray | None = None
    """(N, J) radians, for a chunk in joint space. `poses` is then their forward kinematics."""

    @classmethod
    def of_joints(
        cls, stamp: float, offsets: np.ndarray, joints: np.ndarray, widths: np.ndarray, kinematics: Kinematics
    ) -> "Chunk":
        _require_usable(len(joints), joints)
        return cls(stamp, offsets, kinematics.forward(joints), widths, joints)

    @property
    def times(self) -> np.ndarray:
        return self.stamp + self.offsets

    def at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Interpolated poses (M, 4, 4) and widths (M,) at `times`. Outside the chunk, the first or last step holds."""
        rows = interpolate(times, self.times, np.column_stack([poses.encode(self.poses), self.widths]))
        return poses.decode(rows[:, :-1]), rows[:, -1]

    def channels(self, joint_names: tuple[str, ...]) -> tuple[str, ...]:
        return CHANNELS if self.joints is None else (*joint_names, WIDTH)

    def to_rows(self) -> np.ndarray:
        """(N, C): one row a step, with the columns that `channels` names."""
        if self.joints is not None:
            return np.column_stack([self.joints, self.widths])
        return np.column_stack([self.poses[:, :3, 3], poses.quaternion_of(self.poses), self.widths])

    @classmethod
    def from_message(cls, message: Any, base_frame: str, kinematics: Kinematics | None) -> "Chunk":
        """Read a trajectory_msgs/JointTrajectory, live or recorded, with its channels in any order."""
        names = list(message.joint_names)
        channels = CHANNELS if "qw" in names or not kinematics else (*kinematics.joints, WIDTH)
        if sorted(names) != sorted(channels) or any(len(p.positions) != len(names) for p in message.points):
            raise BadChunk(f"every step must have exactly {', '.join(CHANNELS)}, or the arm's joints and {WIDTH}")
        if message.header.frame_id not in ("", base_frame):
            raise BadChunk(f"it is in the frame '{message.header.frame_id}', not '{base_frame}'")
        rows = np.array([point.positions for point in message.points])
        _require_usable(len(rows), rows)
        rows = rows[:, [names.index(name) for name in channels]]
        stamp = stamps.seconds(message.header.stamp)
        offsets = np.array([stamps.seconds(point.time_from_start) for point in message.points])
        if kinematics and channels != CHANNELS:
            return cls.of_joints(stamp, offsets, rows[:, :-1], rows[:, -1], kinematics)
        if np.abs(np.linalg.norm(rows[:, 3:7], axis=1) - 1).max() > 0.01:
            raise BadChunk("a quaternion is not of unit length")
        return cls(stamp, offsets, poses.from_quaternion(rows[:, :3], rows[:, 3:7]), rows[:, 7])

    def require_finite(self) -> None:
        _require_usable(len(self.offsets), self.times, self.poses, self.widths)

    def require_plausible(self, limits: Limits) -> None:
        """Raise BadChunk for bad timing, wrong units or TCP speeds over the limits. The arm's state plays no part."""
        self.require_finite()
        gaps = np.diff(self.offsets)
        if (gaps < 1e-3).any() or self.offsets[0] < 0 or self.offsets[-1] > MAX_SECONDS:
            raise BadChunk(f"its times must rise by 1 ms or more, between 0 and {MAX_SECONDS:g} s")
        if np.abs(self.widths).max() > 0.5:
            raise BadChunk("a gripper width is past 0.5 m. Send metres")
        for measure, limit, name, unit in (
            (poses.distance, limits.tcp_speed, "tcp_speed", "m/s"),
            (poses.angle, limits.tcp_turn_rate, "tcp_turn_rate", "rad/s"),
        ):
            fastest = np.max(measure(self.poses[:-1], self.poses[1:]) / gaps, initial=0)
            if fastest > limit:
                raise BadChunk(f"it asks for {fastest:.2f} {unit}, and limits.{name} is {limit:g}")


def _require_usable(steps: int, *arrays: np.ndarray) -> None:
    if not 1 <= steps <= MAX_STEPS:
        raise BadChunk(f"it has {steps} steps, not 1 to {MAX_STEPS}")
    if not all(np.isfinite(array).all() for array in arrays):
        raise BadChunk("it holds NaN or infinity")
