"""A stand-in for ros2_control's joint_trajectory_controller on its topic interface, with its pitfalls.

It follows Jazzy's rules with UR's stock parameters: it checks a message's form but never its
values, replaces the running trajectory at once, and interpolates to a future first point from the
measured state.
"""

from bisect import bisect_right

import numpy as np

from ami_core.control.plan import Trajectory
from ami_core.control.reference import cubics

PERIOD = 0.002
PATH_TOLERANCE = 0.2
LAST_VELOCITY_TOLERANCE = 1.2e-7


class TrajectoryController:
    def __init__(self, joints: tuple[str, ...], position: np.ndarray) -> None:
        self._joints = joints
        self.scaling = 1.0
        """The teach pendant's speed scaling, 0 to 1. It slows the trajectory's clock, which each message resets."""
        self.interpolate_from_desired_state = False
        """Whether a new trajectory starts from the last command, and not from the measured state."""
        self.hold(position)

    def hold(self, position: np.ndarray) -> None:
        self.position = position.copy()
        self._segment: tuple[float, np.ndarray] | None = None
        self._pending: Trajectory | None = None
        self._times: list[float] | None = None

    @property
    def velocity(self) -> np.ndarray:
        """The commanded joint velocities in rad/s, as the real controller's state reports them."""
        if self._segment is None:
            return 0 * self.position
        t, cubic = self._segment
        return np.dot((0, 1, 2 * t, 3 * t * t), cubic)

    def receive(self, message: Trajectory, now: float) -> str | None:
        """Accept a trajectory, or return the reason for rejecting it, which the real controller only logs."""
        shape = (len(message.offsets), len(self._joints))
        if shape[0] == 0:
            return "no points"
        if sorted(message.names) != sorted(self._joints):
            return "the joint names are not the controller's"
        if message.positions.shape != shape or (message.velocities is not None and message.velocities.shape != shape):
            return "an array has the wrong length"
        if (np.diff(message.offsets) <= 0).any():
            return "time_from_start does not rise"
        if message.velocities is not None and (np.abs(message.velocities[-1]) > LAST_VELOCITY_TOLERANCE).any():
            return "the last velocity is not zero"
        if message.stamp != 0 and message.stamp + message.offsets[-1] < now:
            return "it ends in the past"
        self._pending = message
        return None

    def update(self, now: float, measured: np.ndarray, measured_velocity: np.ndarray) -> np.ndarray:
        """Run one control cycle, and return the joint positions to command."""
        if self._pending is not None:
            desired = self.interpolate_from_desired_state
            start = (self.position, self.velocity) if desired else (measured, measured_velocity)
            self._begin(self._pending, now, *start)
            self._elapsed = 0.0
        elif self._times is None:
            return self.position
        else:
            self._elapsed += PERIOD * self.scaling
        assert self._times is not None
        segment = max(bisect_right(self._times, self._elapsed) - 1, 0)
        if segment == len(self._times) - 1:
            self.hold(self._end)
        else:
            t = self._elapsed - self._times[segment]
            self._segment = t, self._cubics[segment]
            self.position = np.dot((1, t, t * t, t * t * t), self._cubics[segment])
        if max(map(abs, (self.position - measured).tolist())) > PATH_TOLERANCE:
            self.hold(measured)
        return self.position

    def _begin(self, message: Trajectory, now: float, measured: np.ndarray, velocity: np.ndarray) -> None:
        order = [message.names.index(name) for name in self._joints]
        times = ((message.stamp or now) - now) + message.offsets
        positions = message.positions[:, order]
        velocities = None if message.velocities is None else message.velocities[:, order]
        if times[0] > 0:
            times, positions = np.insert(times, 0, 0), np.vstack([measured, positions])
            velocities = None if velocities is None else np.vstack([velocity, velocities])
        self._cubics = cubics(np.diff(times)[:, None], positions, velocities)
        self._times, self._end, self._pending = times.tolist(), positions[-1], None
