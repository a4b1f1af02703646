"""Encodes depth as the fourth channel of a policy's image, in training and on the robot: 0 unknown, 1 far, 255 near."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from ami_core.common.names import Name
from ami_core.common.settings_files import Strict
from ami_core.robot.joint_states import StaleData
from ami_core.sensors.images import View, from_observed, visible

SENSOR = "sensor"
PERCENTILES = (2, 98)
FLAT = 1e-3
"""An image is flat if it spans less than this share of its own values."""
NEAR, FAR = 0.04, 4.0
LEAST_MEASURED = 0.05


class BadDepth(StaleData):
    pass


class Depth(Strict):
    """Where a policy's depth comes from."""

    cameras: tuple[Name, ...]
    model: str = SENSOR
    sha256: str | None = None
    """Of the depth model's graph. A sensor has none."""

    def join(self, view: View, image: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """(H, W, 4) from a prepared image and the depth of the same frame."""
        if depth.shape != image.shape[:2]:
            raise BadDepth(f"it is {depth.shape[1]}×{depth.shape[0]}, and not the size of the image")
        return np.dstack([image, (from_estimate if self.sha256 else from_metres)(depth, valid_area(view))])


@lru_cache(maxsize=16)
def valid_area(view: View) -> np.ndarray:
    """(H, W): inside the lens's circle, and not masked."""
    lens = view.lens
    seen = np.isfinite(lens.unproject(lens.pixels)[..., 0])
    return seen & (visible(view.mask, lens.width, lens.height)[..., 0] > 0)


def from_estimate(inverse: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The channel (H, W) from relative inverse depth, whose scale is arbitrary: it spans the frame's `PERCENTILES`."""
    values = inverse[valid]
    if not (values.size and np.isfinite(values).all()):
        raise BadDepth("it holds NaN or infinity")
    low, high = np.percentile(values, PERCENTILES)
    if high - low <= FLAT * max(abs(low), abs(high)):
        raise BadDepth("it is flat")
    return _levels((values - low) / (high - low), valid)


def from_metres(metres: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The channel (H, W) from a sensor's metres, on a fixed scale: each level is 1.8% nearer. Holes stay unknown."""
    measured = valid & np.isfinite(metres) & (metres > 0)
    if measured.sum() <= LEAST_MEASURED * valid.sum():
        raise BadDepth("nearly all of it is NaN or holes")
    values = metres[measured]
    if np.ptp(values) <= FLAT * values.max():
        raise BadDepth("it is flat")
    return _levels(np.log(FAR / values) / np.log(FAR / NEAR), measured)


def newest_depth(observed: Any) -> np.ndarray | None:
    """The newest depth channel in the policy node's `observed` image, which stacks square frames, the oldest on top."""
    pixels = from_observed(observed)
    return pixels[-observed.width :, :, 3] if pixels.shape[2] == 4 else None


def in_colour(channel: np.ndarray) -> np.ndarray:
    """The channel as an RGB image to display: red is near, blue is far, and black is unknown."""
    return cv2.applyColorMap(channel, cv2.COLORMAP_TURBO)[..., ::-1] * (channel[..., None] > 0)


def _levels(nearness: np.ndarray, where: np.ndarray) -> np.ndarray:
    channel = np.zeros(where.shape, np.uint8)
    channel[where] = np.rint(1 + 254 * nearness.clip(0, 1))
    return channel
