"""The one path from a camera's frame to a policy's picture. Pictures are RGB uint8, (H, W, 3)."""

import base64
from functools import lru_cache
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field, field_validator

from ami_core.errors import AmiError
from ami_core.files import Strict, Versioned, validate
from ami_core.lens import Lens

Polygon = tuple[tuple[float, float], ...]
"""Corners (x, y), measured from the picture's centre in picture heights, so that they fit any size."""

_CHANNELS = {"rgb8": (0, 1, 2), "bgr8": (2, 1, 0), "rgba8": (0, 1, 2), "bgra8": (2, 1, 0), "mono8": (0, 0, 0)}
_PIXEL_BYTES = {"rgb8": 3, "bgr8": 3, "rgba8": 4, "bgra8": 4, "mono8": 1}

LENS_TOLERANCE = 0.03
"""Two cameras of one model differ by about 1% of the picture's height, two lens settings by 10% or more."""


class Mask(Versioned):
    """A mask file: the parts of a camera's picture that the policy never sees."""

    polygons: tuple[Annotated[Polygon, Field(min_length=3)], ...]

    @field_validator("polygons")
    @classmethod
    def _in_heights(cls, polygons: tuple[Polygon, ...]) -> tuple[Polygon, ...]:
        if any(np.abs(polygon).max() > 3 for polygon in polygons):
            raise ValueError("a corner is far outside the picture. Give picture heights from the centre, not pixels")
        return polygons


class View(Strict):
    """What a policy sees of one camera: a centred crop at full height, resized, then masked."""

    lens: Lens
    mask: tuple[Polygon, ...] = ()
    calibrated: bool = True
    """If not, only the lens's size means anything, and no camera can be checked against it."""

    @classmethod
    def uncalibrated(cls, width: int, height: int) -> "View":
        size = {"width": width, "height": height, "fx": height, "fy": height, "cx": width / 2, "cy": height / 2}
        return cls(lens=validate(Lens, size, "a camera's pictures"), calibrated=False)

    def at_size(self, width: int, height: int) -> "View":
        return self.model_copy(update={"lens": self.lens.rescaled(width, height)})

    def prepare(self, frame: np.ndarray) -> np.ndarray:
        picture = self._shrink(frame, cv2.INTER_AREA)
        return picture * visible(self.mask, self.lens.width, self.lens.height) if self.mask else picture

    def prepare_depth(self, depth: np.ndarray) -> np.ndarray:
        """Metres, NaN where unknown or masked. Pixels are picked, since an average across an edge is no surface."""
        seen = visible(self.mask, self.lens.width, self.lens.height)[..., 0]
        return np.where(seen, self._shrink(depth, cv2.INTER_NEAREST_EXACT), np.float32("nan"))

    def _shrink(self, frame: np.ndarray, interpolation: int) -> np.ndarray:
        height, width = frame.shape[:2]
        crop = round(height * self.lens.width / self.lens.height)
        if crop > width:
            raise AmiError(
                f"a {width}×{height} frame is too narrow to crop to {self.lens.width}×{self.lens.height}. "
                "Mount the camera in landscape."
            )
        left = (width - crop) // 2
        return cv2.resize(
            frame[:, left : left + crop], (self.lens.width, self.lens.height), interpolation=interpolation
        )

    def require_lens(self, camera: str, lens: Lens) -> None:
        """Refuse a camera that does not draw the world as the training camera did."""
        mine = self.lens
        theirs = lens.rescaled(mine.width, mine.height)
        if self.calibrated and not mine.disagreement(theirs) <= LENS_TOLERANCE:
            raise AmiError(
                f"camera '{camera}' does not match the one that the policy learns from: at "
                f"{mine.width}×{mine.height} its focal length is {theirs.fx:.1f} px and its centre "
                f"({theirs.cx:.1f}, {theirs.cy:.1f}), against {mine.fx:.1f} px and ({mine.cx:.1f}, "
                f"{mine.cy:.1f}). Use the same lens setting and its calibration, or train on this camera."
            )


@lru_cache(maxsize=16)
def visible(mask: tuple[Polygon, ...], width: int, height: int) -> np.ndarray:
    """(H, W, 3): 0 under the mask, else 1."""
    factors = np.ones((height, width, 3), np.uint8)
    for polygon in mask:
        corners = np.array(polygon) * height + (width / 2, height / 2)
        cv2.fillPoly(factors, [corners.round().astype(np.int32)], (0, 0, 0))
    return factors


def from_buffer(data: bytes | memoryview, encoding: str, width: int, height: int, step: int) -> np.ndarray:
    """The picture in the fields of a sensor_msgs/Image, whose rows may be padded."""
    if encoding not in _CHANNELS:
        raise AmiError(f"image encoding '{encoding}' is not colour. Publish one of: {', '.join(_CHANNELS)}.")
    row = width * _PIXEL_BYTES[encoding]
    raw = np.frombuffer(data, np.uint8)
    if step < row or raw.size != step * height or raw.size == 0:
        raise AmiError(f"{raw.size} bytes in rows of {step} are no {width}×{height} {encoding} image.")
    pixels = raw.reshape(height, step)[:, :row].reshape(height, width, -1)
    return np.ascontiguousarray(pixels[..., _CHANNELS[encoding]])


def from_message(message: Any, name: str) -> np.ndarray:
    """The picture in a sensor_msgs/Image or CompressedImage, live or recorded."""
    if hasattr(message, "format"):
        return decompress(message.data, name)
    return from_buffer(message.data, message.encoding, message.width, message.height, message.step)


def from_observed(message: Any) -> np.ndarray:
    """What a policy saw, as its node publishes it: with depth for alpha, if it takes depth."""
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, -1)


def from_array(array: np.ndarray, brightest: float) -> np.ndarray:
    """From a dataset's (H, W), (H, W, C) or (C, H, W) array. Floats run to 1, or to 255 if any is over 1.5."""
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    if array.dtype != np.uint8:
        array = np.nan_to_num(array * (1 if brightest > 1.5 else 255)).round().clip(0, 255).astype(np.uint8)
    array = np.atleast_3d(array)
    return np.ascontiguousarray(array[..., :3] if array.shape[2] >= 3 else array[..., [0, 0, 0]])


def decompress(data: bytes | np.ndarray, name: str) -> np.ndarray:
    """The picture in the bytes of a JPEG, PNG or similar file."""
    raw = np.frombuffer(data, np.uint8)
    picture = cv2.imdecode(raw, cv2.IMREAD_COLOR) if raw.size else None
    if picture is None:
        raise AmiError(f"{name} is not a readable picture. Replace or remove it.")
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)


def to_png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def to_jpeg(picture: np.ndarray) -> np.ndarray:
    options = [cv2.IMWRITE_JPEG_QUALITY, 95]
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].ravel()


def to_base64(picture: np.ndarray) -> str:
    """A JPEG, for a page."""
    return base64.b64encode(to_jpeg(picture).tobytes()).decode()
