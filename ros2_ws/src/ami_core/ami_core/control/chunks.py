"""Action chunks: where the TCP and the gripper should be, and when."""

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
    pass


@dataclass(frozen=True)
class Chunk:
    stamp: float
    """The capture time of the observation that it answers."""
    offsets: np.ndarray
    """(N,) seconds after `stamp` at which each step should have happened."""
    poses: np.ndarray
    """(N, 4, 4) in the base frame."""
    widths: np.ndarray
    """(N,) commanded gripper widths."""
    joints: np.ndarray | None = None
    """(N, J) for a chunk in joint space, whose poses then follow from these."""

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
        """Poses and widths between the steps, holding the ends."""
        rows = interpolate(times, self.times, np.column_stack([poses.encode(self.poses), self.widths]))
        return poses.decode(rows[:, :-1]), rows[:, -1]

    def channels(self, joint_names: tuple[str, ...]) -> tuple[str, ...]:
        return CHANNELS if self.joints is None else (*joint_names, WIDTH)

    def to_rows(self) -> np.ndarray:
        """(N, C), by `channels`."""
        if self.joints is not None:
            return np.column_stack([self.joints, self.widths])
        return np.column_stack([self.poses[:, :3, 3], poses.quaternion_of(self.poses), self.widths])

    @classmethod
    def from_message(cls, message: Any, base_frame: str, kinematics: Kinematics) -> "Chunk":
        """Read a trajectory_msgs/JointTrajectory, live or recorded, with its channels in any order."""
        names, in_joints = list(message.joint_names), (*kinematics.joints, WIDTH)
        channels = CHANNELS if "qw" in names else in_joints
        if sorted(names) != sorted(channels) or any(len(p.positions) != len(names) for p in message.points):
            raise BadChunk(f"every step must have exactly {', '.join(CHANNELS)}, or the arm's joints and {WIDTH}")
        if message.header.frame_id not in ("", base_frame):
            raise BadChunk(f"it is in the frame '{message.header.frame_id}', not '{base_frame}'")
        rows = np.array([point.positions for point in message.points])
        _require_usable(len(rows), rows)
        rows = rows[:, [names.index(name) for name in channels]]
        stamp = stamps.seconds(message.header.stamp)
        offsets = np.array([stamps.seconds(point.time_from_start) for point in message.points])
        if channels == in_joints:
            return cls.of_joints(stamp, offsets, rows[:, :-1], rows[:, -1], kinematics)
        if np.abs(np.linalg.norm(rows[:, 3:7], axis=1) - 1).max() > 0.01:
            raise BadChunk("a quaternion is not of unit length")
        return cls(stamp, offsets, poses.from_quaternion(rows[:, :3], rows[:, 3:7]), rows[:, 7])

    def require_finite(self) -> None:
        _require_usable(len(self.offsets), self.times, self.poses, self.widths)

    def require_plausible(self, limits: Limits) -> None:
        """Refuse a chunk that no sane policy would ask for, wherever the arm is."""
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
