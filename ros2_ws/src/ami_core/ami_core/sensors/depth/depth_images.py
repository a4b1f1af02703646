"""Depth images, (H, W) float32, in ROS messages and in files. NaN is unknown."""

from typing import Any

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.sensors import image_files

MILLIMETRE = 0.001
PNG_FORMAT = "16UC1; png"
_TYPES = {"32FC1": "f4", "16UC1": "u2"}


def from_message(message: Any) -> np.ndarray:
    """The depth in a sensor_msgs/Image. As REP 118 has it, 16UC1 is in millimetres."""
    if message.encoding not in _TYPES:
        raise AmiError(f"image encoding '{message.encoding}' is not depth. Publish one of: {', '.join(_TYPES)}.")
    image_files.require_size(message.width, message.height, "a depth image")
    kind = np.dtype((">" if message.is_bigendian else "<") + _TYPES[message.encoding])
    raw, row = np.frombuffer(message.data, np.uint8), message.width * kind.itemsize
    if message.step < row or raw.size != message.step * message.height or raw.size == 0:
        raise AmiError(f"{raw.size} bytes are no {message.width}×{message.height} {message.encoding} image.")
    values = np.ascontiguousarray(raw.reshape(message.height, -1)[:, :row]).view(kind)
    return values.astype(np.float32) if kind.kind == "f" else _from_millimetres(values)


def _from_millimetres(counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 0, counts * MILLIMETRE, np.nan).astype(np.float32)


def from_png(data: bytes | np.ndarray, name: str) -> np.ndarray:
    counts = image_files.decode(data, name, cv2.IMREAD_UNCHANGED)
    if counts.dtype != np.uint16 or counts.ndim != 2:
        raise AmiError(f"{name} is not a 16-bit grey PNG of depths. Replace or remove it.")
    return _from_millimetres(counts)


def to_png(metres: np.ndarray) -> np.ndarray:
    counts = np.where((metres > 0) & (metres < 65.5), metres, 0) / MILLIMETRE
    return cv2.imencode(".png", counts.round().astype(np.uint16))[1].ravel()
