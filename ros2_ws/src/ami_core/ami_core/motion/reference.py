"""The joint path that the arm should follow, before any limit is applied."""

import numpy as np
from scipy.interpolate import PchipInterpolator


class Reference:
    """A smooth curve through timed joint positions that never overshoots them, and holds its ends."""

    def __init__(self, times: np.ndarray, joints: np.ndarray, joint_space: bool = False) -> None:
        self.joint_space = joint_space
        self._start, self.end = float(times[0]), float(times[-1])
        self._curve = PchipInterpolator(times - self._start, joints)

    @classmethod
    def straight(cls, time: float, start: np.ndarray, goal: np.ndarray, velocity: float) -> "Reference":
        """A line in joint space that eases in and out, and peaks at `velocity`."""
        duration = max(1.0, np.pi / 2 * float(np.abs(goal - start).max()) / velocity)
        phase = np.linspace(0, 1, 33)
        share = (1 - np.cos(np.pi * phase[:, None])) / 2
        return cls(time + duration * phase, start + share * (goal - start), joint_space=True)

    def positions(self, times: np.ndarray) -> np.ndarray:
        return self._curve(np.clip(times, self._start, self.end) - self._start)

    def velocities(self, times: np.ndarray) -> np.ndarray:
        inside = (times >= self._start) & (times < self.end)
        return self._curve(times - self._start, 1) * inside[:, None]
