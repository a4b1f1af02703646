"""Steering by a leader arm: the robot's joints follow the leader's, and its gripper the leader's trigger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ami_core.control.chunks import Chunk
from ami_core.control.fingers import FAR
from ami_core.control.teleop.controls import Leader
from ami_core.control.teleop.press import FOLLOWING_GAIN, RAMP_SECONDS, Press
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, pick
from ami_core.robot.kinematics import Kinematics

LEASH = 0.06
"""The most that the target may lead the predicted joints (rad), so that a blocked arm does not leap when freed."""
CAUGHT_UP = 0.05
"""Until the arm has come this near the leader (rad), it moves at homing speed."""
FOLLOWING_RAMP_SECONDS = 0.3
"""The time from rest to top speed. With a shorter one, the planner falls behind and then rushes to catch up."""
LIMIT_SHARE, TCP_LIMIT_SHARE = 0.8, 0.5
"""Of the robot's speed limits. The TCP's is lower, because its speed changes along a chunk."""


class LeaderState(NamedTuple):
    joints: np.ndarray
    width: float | None
    """Metres, or None if the leader has no trigger."""

    @classmethod
    def read(
        cls, leader: Leader, robot: Robot, names: Sequence[str], positions: Sequence[float]
    ) -> "LeaderState | None":
        """From a JointState, or None if that lacks a finite value for one of the arm's joints."""
        joints, gripper = pick(leader.joints or robot.arm.joints, names, positions), robot.gripper
        if joints is None or not np.isfinite(joints).all():
            return None
        trigger = pick([leader.gripper or gripper.joint], names, positions)
        if trigger is None or not np.isfinite(trigger[0]):
            return cls(joints, None)
        if leader.gripper_range is None:
            return cls(joints, gripper.to_width(trigger[0]))
        closed, opened = leader.gripper_range
        share = (trigger[0] - closed) / (opened - closed)
        return cls(joints, float(np.interp(share, (0, 1), (gripper.width_map[0][0], gripper.stroke))))


class LeaderSteering(Press):
    def __init__(
        self, robot: Robot, kinematics: Kinematics, measured: JointStates, leader: Leader, now: float, width: float
    ) -> None:
        super().__init__(robot, kinematics, measured, now, width)
        self._leader, self._target = leader, self._heading(now) - self._deflection()
        self._velocity = np.zeros_like(self._target)
        self._has_caught_up = self._has_trigger = False
        self._trigger_gap = 0.0
        self.problem = ""
        """Why the arm does not follow at present, or an empty text."""

    def step(self, now: float, state: LeaderState | None) -> Chunk:
        """Advance the target towards the leader, and return its chunk. None stands for a silent leader."""
        self.problem = self._objection(state)
        if state is None or self.problem:
            self._has_caught_up = self._has_trigger = False
            self._trigger_gap, self._width_goal = 0.0, self.width
        elif state.width is not None:
            self._follow_trigger(state.width)
        elapsed, here = self._advance(now), self._heading(now)
        self._target = here + _at_most(self._target + self._velocity * elapsed - here, LEASH)
        if state is None or self.problem:
            change = _at_most(-self._velocity, self._leader.velocity * elapsed / RAMP_SECONDS + 1e-9)
        else:
            change = self._velocity_towards(state.joints) - self._velocity
            change = _at_most(change, self._top_speed() * elapsed / FOLLOWING_RAMP_SECONDS + 1e-9)
        self._velocity = self._velocity + change
        path = self._target + np.outer(self._offsets - self._lead, self._velocity)
        return Chunk.of_joints(now, self._offsets, path, np.full(len(path), self.width), self._kinematics)

    def _objection(self, state: LeaderState | None) -> str:
        names = self._leader.joints or self._robot.arm.joints
        if state is None:
            return f"the leader arm is silent: {self._leader.topic} must give {', '.join(names)}"
        gaps = np.abs(state.joints - self._target)
        if gaps.max() > self._robot.limits.jump_angle:
            return (
                f"the leader's {names[gaps.argmax()]} is {gaps.max():.1f} rad from the arm's. Bring the leader to the "
                "arm's pose, and check that it sends radians"
            )
        return ""

    def _velocity_towards(self, joints: np.ndarray) -> np.ndarray:
        limits, gap = self._robot.limits, joints - self._target
        self._has_caught_up |= bool(np.abs(gap).max() < CAUGHT_UP)
        velocity = _at_most(FOLLOWING_GAIN * gap, self._top_speed())
        speeds = np.linalg.norm((self._kinematics.jacobian(self._target) @ velocity).reshape(2, 3), axis=1)
        return velocity / max(1, (speeds / (limits.tcp_speed, limits.tcp_turn_rate)).max() / TCP_LIMIT_SHARE)

    def _top_speed(self) -> float:
        limits = self._robot.limits
        fastest = min(self._leader.velocity, LIMIT_SHARE * limits.velocity)
        return fastest if self._has_caught_up else min(fastest, limits.homing_velocity)

    def _follow_trigger(self, width: float) -> None:
        """Only once the trigger has met the gripper's command, so that a press never drops what is held."""
        gap = width - self.width
        self._has_trigger |= abs(gap) <= FAR or gap * self._trigger_gap < 0
        self._trigger_gap = gap
        if self._has_trigger:
            self._width_goal, self.unfinished_goal = width, None


def _at_most(values: np.ndarray, largest: float) -> np.ndarray:
    return values / max(1.0, np.abs(values).max() / largest)
