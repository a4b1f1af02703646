"""The final safety check, which every trajectory passes before it is sent to the controller."""

import numpy as np

from ami_core.common import poses
from ami_core.control.guard import Guard
from ami_core.control.interlocks import Interlocks
from ami_core.control.plan import COMMIT, Trajectory
from ami_core.control.reference import cubics
from ami_core.control.tracking import Tracking
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics

ROUNDING = 1 + 1e-5
TCP_MARGIN = 0.98
"""The TCP's speed is checked as a mean between two points, and its peak is slightly higher."""


class Gate:
    def __init__(
        self, robot: Robot, kinematics: Kinematics, guard: Guard, interlocks: Interlocks, tracking: Tracking
    ) -> None:
        self._limits, self._kinematics, self._guard = robot.limits, kinematics, guard
        self._interlocks, self._tracking = interlocks, tracking

    def objection(self, trajectory: Trajectory, now: float, joint_space: bool = True) -> str | None:
        """The name of the limit or guard that a trajectory violates, or None if it may be sent.

        The trajectory is checked as the controller interpolates it, with cubic splines. `joint_space` allows it to pass
        through a singularity.
        """
        positions, velocities = trajectory.positions, trajectory.velocities
        offsets = trajectory.offsets + ((trajectory.stamp or now) - now)
        if self._interlocks.taken_over(now):
            return "the robot's own stop"
        if velocities is None or not np.isfinite([positions, velocities]).all() or velocities[-1].any():
            return "a trajectory that does not end at rest"
        if offsets[-1] <= 0:
            return "a trajectory that ends in the past"
        spans = np.diff(trajectory.offsets)[:, None]
        if offsets[0] > 0:  # The controller interpolates to it from the measured state.
            speed = self._tracking.velocity().clip(-self._limits.velocity, self._limits.velocity)
            positions, velocities = np.vstack([self._tracking.position(), positions]), np.vstack([speed, velocities])
            offsets, spans = np.append(0, offsets), np.vstack([offsets[:1], spans])
        _, _, squares, cubes = cubics(spans, positions, velocities).swapaxes(0, 1)
        accelerations = [2 * squares, 2 * squares + 6 * cubes * spans]
        for name, values in (("velocity", velocities), ("acceleration", accelerations), ("jerk", 6 * cubes)):
            if np.abs(values).max(initial=0) > ROUNDING * getattr(self._limits, name):
                return f"limits.{name}"
        if not trajectory.stamp:  # A halt skips the guards: without it, the arm would coast further.
            return None
        # The committed part was checked before. Checking it again would trap an arm that is leaving a violation.
        first = min(int(offsets.searchsorted(COMMIT - 1e-6)), len(offsets) - 1)
        path, tcp = positions[first:], self._kinematics.forward(positions[first:])
        for name, measure in (("tcp_speed", poses.distance), ("tcp_turn_rate", poses.angle)):
            if (measure(tcp[:-1], tcp[1:]) > TCP_MARGIN * getattr(self._limits, name) * spans[first:, 0]).any():
                return f"limits.{name}"
        boundary = self._guard.crossed(path, joint_space)
        if boundary is None and (deflection := self._tracking.deflection):  # The load may stay as it is, or vanish.
            return self._guard.crossed(path + deflection.present(), joint_space)
        return boundary
