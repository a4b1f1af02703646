"""Validates an action chunk and solves it into a joint reference."""

import numpy as np

from ami_core.common import poses
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.control.deflection import Deflection
from ami_core.control.guard import Guard
from ami_core.control.plan import GRID
from ami_core.control.reference import Reference
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics, Unreachable

WILD_SPEED_FACTOR = 4.0
"""A chunk that needs this multiple of the joint velocity limit is implausible, or passes near a singularity."""


class Admission:
    def __init__(self, robot: Robot, kinematics: Kinematics, guard: Guard) -> None:
        self._robot, self._kinematics, self._guard = robot, kinematics, guard
        self.confined = 0
        """How many chunks had a step moved into the workspace."""

    def admit(
        self, chunk: Chunk, time: float, joints: np.ndarray, deflection: Deflection | None = None
    ) -> Reference | None:
        """Return the joint reference for a chunk, or None if all its steps are in the past. Raises BadChunk.

        `time` (s) and `joints` (rad) are the end of the plan's committed part. The reference is in command time, which
        is earlier than the chunk's times by `arm.latency`.
        """
        limits = self._robot.limits
        chunk.require_plausible(limits)
        times = chunk.times - self._robot.arm.latency
        if times[-1] <= time:
            return None
        upcoming = int(np.searchsorted(times, time, side="right"))
        first = max(upcoming - 1, 0)  # One past step stays, to interpolate from.
        times, path = times[first:], self._joint_path(chunk, first, joints)
        fastest = np.max(np.abs(np.diff(path, axis=0)) / np.diff(times)[:, None], initial=0)
        if fastest > WILD_SPEED_FACTOR * max(limits.velocity, limits.tcp_turn_rate / 2):
            cause = ", so it passes near a singularity" if chunk.joints is None else ""
            raise BadChunk(f"it needs a joint to turn at {fastest:.1f} rad/s{cause}")
        if deflection:
            path = deflection.anticipate(times, path)
        if upcoming == 0:
            times, path = np.insert(times, 0, min(time, times[0] - GRID)), np.vstack([joints, path])
        return Reference(times, path, joint_space=chunk.joints is not None)

    def _joint_path(self, chunk: Chunk, first: int, joints: np.ndarray) -> np.ndarray:
        here = self._kinematics.forward(joints)
        if chunk.joints is not None:
            self._require_near(poses.distance(here, chunk.poses[first]), np.abs(chunk.joints[first] - joints).max())
            return chunk.joints[first:]
        if refusal := self._robot.arm.why_not_poses("it"):
            raise BadChunk(f"{refusal}. Send joint angles")
        targets = self._guard.confine(chunk.poses[first:], here)
        self.confined += not np.array_equal(targets, chunk.poses[first:])
        self._require_near(poses.distance(here, targets[0]), poses.angle(here, targets[0]))
        path: list[np.ndarray] = []
        try:
            path.extend(self._kinematics.follow(targets, joints))
        except Unreachable as error:
            raise BadChunk(f"step {first + len(path)} cannot be reached: {error}") from None
        return np.array(path)

    def _require_near(self, gap: np.ndarray, turn: np.ndarray) -> None:
        limits = self._robot.limits
        if gap > limits.jump_distance or turn > limits.jump_angle:
            raise BadChunk(
                f"it starts {gap:.2f} m and {turn:.2f} rad from the arm, past limits.jump_distance "
                f"({limits.jump_distance:g}) or limits.jump_angle ({limits.jump_angle:g})"
            )
