"""The reference: the timed joint path that the planner tracks, before any limit is applied."""

import numpy as np

from ami_core.robot.joint_states import interpolate


class Reference:
    """A monotone cubic interpolation (PCHIP) of joint positions (N, J), in radians, at `times` (N,), in seconds.

    It never overshoots its points, and holds its ends. It equals scipy's PchipInterpolator, whose construction would
    take a third of a chunk's admission time.
    """

    def __init__(self, times: np.ndarray, joints: np.ndarray, joint_space: bool = False) -> None:
        self.joint_space = joint_space
        self._times, self.end = times, float(times[-1])
        spans = np.diff(times)[:, None]
        slopes = np.diff(joints, axis=0) / spans
        self._cubics = cubics(spans, joints, _monotone_velocities(spans, slopes))

    @classmethod
    def eased(cls, start: float, path: np.ndarray, seconds: np.ndarray, shortest: float) -> "Reference":
        """Follow `path` (N, J) from the time `start`, with a cosine ease in and out, in at least `shortest` seconds.

        `seconds` (N,) are the times at which the points would be passed at the peak speed.
        """
        duration, phase = max(shortest, np.pi / 2 * seconds[-1]), np.linspace(0, 1, 33)
        joints = interpolate(seconds[-1] * (1 - np.cos(np.pi * phase)) / 2, seconds, path)
        return cls(start + duration * phase, joints, joint_space=True)

    def positions(self, times: np.ndarray) -> np.ndarray:
        t, (a, b, c, d) = self._pieces(times)
        return a + t * (b + t * (c + t * d))

    def velocities(self, times: np.ndarray) -> np.ndarray:
        t, (_, b, c, d) = self._pieces(times)
        return (b + t * (2 * c + 3 * t * d)) * ((times >= self._times[0]) & (times < self.end))[:, None]

    def _pieces(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        times = np.minimum(np.maximum(times, self._times[0]), self.end)
        piece = self._times[1:-1].searchsorted(times, side="right")
        return (times - self._times[piece])[:, None], self._cubics[piece].swapaxes(0, 1)


def cubics(spans: np.ndarray, positions: np.ndarray, velocities: np.ndarray | None) -> np.ndarray:
    """Hermite spline coefficients (N − 1, 4, J), in rising powers of the time since each segment's start.

    `spans` are the segments' durations. Without velocities, the segments are straight lines.
    """
    slopes = np.diff(positions, axis=0) / spans
    v0, v1 = (slopes, slopes) if velocities is None else (velocities[:-1], velocities[1:])
    squares, cubes = (3 * slopes - 2 * v0 - v1) / spans, (v0 + v1 - 2 * slopes) / spans**2
    return np.stack([positions[:-1], v0, squares, cubes], axis=1)


def _monotone_velocities(spans: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """PCHIP's knot velocities: a weighted harmonic mean of the adjacent slopes, and zero at an extremum."""
    if len(slopes) == 1:
        return slopes[[0, 0]]
    w0, w1 = 2 * spans[1:] + spans[:-1], spans[1:] + 2 * spans[:-1]
    product = np.maximum(slopes[:-1] * slopes[1:], 0)
    inner = (w0 + w1) * product / np.where(product > 0, w0 * slopes[1:] + w1 * slopes[:-1], 1)
    h0, h1, m0, m1 = spans[[0, -1]], spans[[1, -2]], slopes[[0, -1]], slopes[[1, -2]]
    share = np.sign(m0) * ((2 * h0 + h1) * m0 - h0 * m1) / (h0 + h1)
    ends = np.sign(m0) * np.minimum(np.maximum(share, 0), 3 * np.abs(m0))
    return np.concatenate([ends[:1], inner, ends[1:]])
