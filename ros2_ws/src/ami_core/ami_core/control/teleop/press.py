"""One press of the dead-man button: what steering by a twist and by a leader arm have in common."""

import numpy as np

from ami_core.control.deflection import Deflection
from ami_core.control.executor import TICK
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates
from ami_core.robot.kinematics import Kinematics

LEAD = 0.1
"""Seconds, beyond the arm's latency, that the target lies ahead. The motion before that is already committed."""
STEPS = np.array([0.0, 0.1, 0.2, 0.3])
RAMP_SECONDS = 0.15
"""The time from rest to full speed. A sharper change of the target's velocity would make the arm overshoot."""
GRIPPER_SPEED = 0.1
"""In m/s."""
FOLLOWING_GAIN = 6.0
"""In 1/s: the velocity for each metre or radian of error from a tracked pose or a leader arm."""


class Press:
    """Its target starts where the arm is, and its gripper at `width` metres."""

    def __init__(self, robot: Robot, kinematics: Kinematics, measured: JointStates, now: float, width: float) -> None:
        self._robot, self._kinematics, self._measured = robot, kinematics, measured
        self._lead, self._time = robot.arm.latency + LEAD, now - TICK
        self._offsets = np.append(0, self._lead + STEPS)
        self.width = self._width_goal = width
        self.unfinished_goal: float | None = None
        """The width (m) that the gripper was last sent towards, until its command gets there."""

    def toggle_gripper(self) -> None:
        """Open or close. A gripper that was stopped half-way by letting go carries on in the same direction."""
        gripper = self._robot.gripper
        if self.unfinished_goal in (None, self._width_goal):
            is_open = self._width_goal > 0.8 * gripper.stroke
            self.unfinished_goal = gripper.width_map[0][0] if is_open else gripper.stroke
        assert self.unfinished_goal is not None
        self._width_goal = self.unfinished_goal

    def _advance(self, now: float) -> float:
        """Move `width` towards its goal, and return the seconds since the last call."""
        elapsed, self._time = float(np.clip(now - self._time, 0, 0.2)), now
        self.width = float(np.clip(self._width_goal, *(self.width + GRIPPER_SPEED * elapsed * np.array([-1, 1]))))
        if self.width == self.unfinished_goal:
            self.unfinished_goal = None
        return elapsed

    def _heading(self, now: float) -> np.ndarray:
        """The joints that the present velocities would reach at the target's time."""
        stamp, joints, _ = self._measured.newest(now)
        velocity = (joints - self._measured.arm.at(np.array([stamp - TICK]))[0]) / TICK
        return joints + velocity * self._lead

    def _deflection(self) -> np.ndarray:
        """A compliant arm's, in radians. The measured joints hold it, and the controller would add it again."""
        robot, measured = self._robot, self._measured
        if robot.compliance is None:
            return np.zeros(len(robot.arm.joints))
        return Deflection(robot, robot.compliance, self._kinematics, measured, measured.sensors["wrench"]).present()
