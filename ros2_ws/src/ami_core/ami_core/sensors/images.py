"""Image decoding, and the preprocessing that training and the robot share. Images are RGB uint8, (H, W, 3)."""

import base64
from functools import lru_cache
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field, field_validator

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Strict, Versioned, validate
from ami_core.sensors import image_files
from ami_core.sensors.intrinsics import Lens

Polygon = tuple[tuple[float, float], ...]
"""Corners (x, y), measured from the image's centre in image heights, so that they fit any size."""

_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
    # ROS names a Bayer pattern by the first row, and OpenCV by the second row from its second pixel.
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
"""By sensor_msgs' name: the bytes of a pixel in a row, and the conversion to RGB."""
_PLANAR = ("nv12", "nv21")
"""Half as many rows of colour follow the rows of brightness."""
_DEPTH_ENCODINGS = ("16UC1", "32FC1", "mono16")

LENS_TOLERANCE = 0.03
"""Two cameras of one model differ by about 1% of the image's height, two lens settings by 10% or more."""


class NotColour(AmiError):
    """A stream holds depth, which would be a nearly black image if it were read as colour."""


class Mask(Versioned):
    """A mask file: the parts of a camera's image that the policy never sees."""

    polygons: tuple[Annotated[Polygon, Field(min_length=3)], ...]

    @field_validator("polygons")
    @classmethod
    def _in_heights(cls, polygons: tuple[Polygon, ...]) -> tuple[Polygon, ...]:
        if any(np.abs(polygon).max() > 3 for polygon in polygons):
            raise ValueError("a corner is far outside the image. Give image heights from the centre, not pixels")
        return polygons


class View(Strict):
    """What a policy sees of one camera: the largest centred crop of its shape, resized, then masked."""

    lens: Lens
    mask: tuple[Polygon, ...] = ()
    calibrated: bool = True
    """If not, only the lens's size means anything, and no camera can be checked against it."""

    @classmethod
    def uncalibrated(cls, width: int, height: int) -> "View":
        size = {"width": width, "height": height, "fx": height, "fy": height, "cx": width / 2, "cy": height / 2}
        return cls(lens=validate(Lens, size, "a camera's images"), calibrated=False)

    def at_size(self, width: int, height: int) -> "View":
        """The view of this one's largest centred crop of that shape, resized."""
        zoom = self.lens.height / self.lens.rows_in_crop(width, height)
        mask = tuple(tuple((x * zoom, y * zoom) for x, y in polygon) for polygon in self.mask)
        return self.model_copy(update={"lens": self.lens.cropped(width, height), "mask": mask})

    def prepare(self, frame: np.ndarray) -> np.ndarray:
        """Crop, resize and mask a frame of any size."""
        image = self._shrink(frame, cv2.INTER_AREA)
        return image * visible(self.mask, self.lens.width, self.lens.height) if self.mask else image

    def prepare_depth(self, depth: np.ndarray) -> np.ndarray:
        """As `prepare`, for metres (H, W). Masked pixels are NaN. Nearest-neighbour resizing keeps edges sharp."""
        seen = visible(self.mask, self.lens.width, self.lens.height)[..., 0]
        return np.where(seen, self._shrink(depth, cv2.INTER_NEAREST_EXACT), np.float32("nan"))

    def _shrink(self, frame: np.ndarray, interpolation: int) -> np.ndarray:
        height, width = frame.shape[:2]
        columns = min(round(height * self.lens.width / self.lens.height), width)
        rows = min(round(width * self.lens.height / self.lens.width), height)
        left, top = (width - columns) // 2, (height - rows) // 2
        crop = frame[top : top + rows, left : left + columns]
        return cv2.resize(crop, (self.lens.width, self.lens.height), interpolation=interpolation)

    def require_lens(self, camera: str, lens: Lens) -> None:
        """Refuse a lens whose projection differs from this view's by more than `LENS_TOLERANCE`."""
        mine = self.lens
        theirs = lens.cropped(mine.width, mine.height)
        if self.calibrated and not mine.disagreement(theirs) <= LENS_TOLERANCE:
            raise AmiError(
                f"camera '{camera}' does not match the one that the policy is trained on: at "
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
    """The image in the fields of a sensor_msgs/Image, whose rows may be padded."""
    if encoding not in _ENCODINGS:
        kind = "depth, not colour" if encoding in _DEPTH_ENCODINGS else "not one that ami reads"
        raise AmiError(f"image encoding '{encoding}' is {kind}. Publish one of: {', '.join(_ENCODINGS)}.")
    image_files.require_size(width, height, f"a {width}×{height} image")
    pixel_bytes, conversion = _ENCODINGS[encoding]
    rows = height * 3 // 2 if encoding in _PLANAR else height
    raw = np.frombuffer(data, np.uint8)
    splits_a_pair = (width | height) % 2 if encoding in _PLANAR else pixel_bytes == 2 and width % 2
    if not 0 < width * pixel_bytes <= step or raw.size != step * rows or raw.size == 0 or splits_a_pair:
        raise AmiError(f"{raw.size} bytes in rows of {step} are no {width}×{height} {encoding} image.")
    pixels = raw.reshape(rows, step)[:, : width * pixel_bytes].reshape(rows, width, pixel_bytes)
    return pixels.copy() if conversion is None else cv2.cvtColor(pixels, conversion)


def is_depth(message: Any) -> bool:
    """Whether a sensor_msgs/Image or CompressedImage declares one wide channel, as depth cameras publish."""
    return (message.format if hasattr(message, "format") else message.encoding).startswith(_DEPTH_ENCODINGS)


def from_message(message: Any, name: str) -> np.ndarray:
    """The image in a sensor_msgs/Image or CompressedImage, live or recorded."""
    if not hasattr(message, "format"):
        return from_buffer(message.data, message.encoding, message.width, message.height, message.step)
    if is_depth(message):
        raise NotColour(f"{name} has the format '{message.format}', which is depth, not colour. Name a colour topic.")
    return from_camera_file(message.data, name)


def from_observed(message: Any) -> np.ndarray:
    """The pixels of the policy node's `observed` image. For a policy that takes depth, that is the alpha channel."""
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, -1)


def newest_observed(message: Any, height: int) -> np.ndarray:
    """The newest RGB image (height, W, 3) of an observed history, which is stacked with the newest at the bottom."""
    return np.ascontiguousarray(from_observed(message)[-height:, :, :3])


def from_array(array: np.ndarray, brightest: float) -> np.ndarray:
    """From a dataset's (H, W), (H, W, C) or (C, H, W) array. Floats run to 1, or to 255 if any is over 1.5."""
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    array = np.atleast_3d(array)
    if array.dtype != np.uint8:
        levels = array * (1.0 if brightest > 1.5 else 255.0)
        if not -13 <= levels.min() <= levels.max() <= 268:  # Resizing overshoots by up to a twentieth.
            raise AmiError(
                f"its values run from {array.min():.3g} to {array.max():.3g}. Store colours as 0 to 255, or 0 to 1."
            )
        array = levels.round().clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(array[..., :3] if array.shape[2] >= 3 else array[..., [0, 0, 0]])


def decompress(data: bytes | np.ndarray, name: str) -> np.ndarray:
    """The image in the bytes of a JPEG, PNG or similar file."""
    return cv2.cvtColor(image_files.decode(data, name, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def from_camera_file(data: bytes | np.ndarray, name: str) -> np.ndarray:
    """As `decompress`, for a stream that may hold depth: 16-bit grey is refused, and not cut to 8 bits."""
    pixels = image_files.decode(data, name, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if pixels.dtype == np.uint8:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB)
    if pixels.ndim == 2:
        raise NotColour(f"{name} has one channel of {8 * pixels.itemsize} bits, so it is depth, not colour.")
    return decompress(data, name)


def to_png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


def to_jpeg(image: np.ndarray, quality: int = 95) -> np.ndarray:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].ravel()


def to_base64(image: np.ndarray) -> str:
    """The image as a base64 JPEG, to embed in a web page."""
    return base64.b64encode(to_jpeg(image).tobytes()).decode()
