"""A stand-in for ros2_control's joint_trajectory_controller on its topic, faults included.

It follows Jazzy's rules with UR's stock parameters: it checks a message's form but never its
values, replaces the running trajectory at once, and bridges to a future first point from the
measured state.
"""

import numpy as np

from ami_core.motion.plan import Trajectory

PERIOD = 0.002
PATH_TOLERANCE = 0.2
LAST_VELOCITY_TOLERANCE = 1.2e-7


class TrajectoryController:
    def __init__(self, joints: tuple[str, ...], position: np.ndarray) -> None:
        self._joints = joints
        self.scaling = 1.0
        """The pendant's slider. It slows the trajectory's own clock, which each message sets to the present."""
        self.hold(position)

    def hold(self, position: np.ndarray) -> None:
        self.position, self.velocity = position.copy(), np.zeros_like(position)
        self._pending: Trajectory | None = None
        self._times: np.ndarray | None = None

    def receive(self, message: Trajectory, now: float) -> str | None:
        """Take a message, or return why it is dropped. The real controller only logs that."""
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
        """One control cycle: the position to command."""
        if self._pending is not None:
            self._begin(self._pending, now, measured, measured_velocity)
            self._elapsed = 0.0
        elif self._times is None:
            return self.position
        else:
            self._elapsed += PERIOD * self.scaling
        assert self._times is not None
        now = self._elapsed
        segment = max(int(self._times.searchsorted(now, side="right")) - 1, 0)
        if segment == len(self._times) - 1:
            self.hold(self._positions[-1])
        else:
            self._sample(segment, now - self._times[segment], self._times[segment + 1] - self._times[segment])
        if np.abs(self.position - measured).max() > PATH_TOLERANCE:
            self.hold(measured)
        return self.position

    def _begin(self, message: Trajectory, now: float, measured: np.ndarray, velocity: np.ndarray) -> None:
        order = [message.names.index(name) for name in self._joints]
        times = ((message.stamp or now) - now) + message.offsets
        self._positions = message.positions[:, order]
        self._velocities = None if message.velocities is None else message.velocities[:, order]
        if times[0] > 0:
            times = np.insert(times, 0, 0)
            self._positions = np.vstack([measured, self._positions])
            if self._velocities is not None:
                self._velocities = np.vstack([velocity, self._velocities])
        self._times, self._pending = times, None

    def _sample(self, segment: int, t: float, span: float) -> None:
        start, end = self._positions[segment : segment + 2]
        slope = (end - start) / span
        if self._velocities is None:
            self.position, self.velocity = start + slope * t, slope
            return
        v0, v1 = self._velocities[segment : segment + 2]
        square, cube = (3 * slope - 2 * v0 - v1) / span, (v0 + v1 - 2 * slope) / span**2
        self.position = start + t * (v0 + t * (square + t * cube))
        self.velocity = v0 + t * (2 * square + 3 * t * cube)
