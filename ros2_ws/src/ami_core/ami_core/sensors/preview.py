"""The images that are kept for people to look at: a camera's whole frame, at a modest size, rate and quality."""

import cv2
import numpy as np

from ami_core.sensors.images import to_jpeg
from ami_core.sensors.intrinsics import Lens

MAX_HEIGHT = 480
MIN_PERIOD = 0.06
"""Seconds between two previews. It passes every second frame of a camera at 30 Hz."""
QUALITY = 80


def preview_size(width: int, height: int) -> tuple[int, int]:
    rows = min(height, MAX_HEIGHT)
    return round(width * rows / height), rows


def preview_lens(lens: Lens) -> Lens:
    return lens.rescaled(*preview_size(lens.width, lens.height))


def preview_jpeg(frame: np.ndarray) -> np.ndarray:
    """Linear interpolation aliases a little, and takes a fraction of the time of averaging areas."""
    return to_jpeg(cv2.resize(frame, preview_size(frame.shape[1], frame.shape[0])), QUALITY)
