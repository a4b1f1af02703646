"""Fisheye and pinhole lenses, and the calibration files that hold one.

In the equidistant model a ray at angle θ from the axis lands f·θ·(1 + k₁θ² + k₂θ⁴ + k₃θ⁶ + k₄θ⁸) pixels from
the centre. OpenCV's functions for this model fail past 90°, which a GoPro's lens exceeds.
"""

import reprlib
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import PositiveFloat, model_validator

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Strict, Versioned, read_mapping, validate, write_mapping
from ami_core.robot.fields import Side

COEFFICIENTS = {"equidistant": 4, "plumb_bob": 5, "rational_polynomial": 8}
"""By ROS's names for the models. The last two are pinholes."""
FOXGLOVE_FISHEYE = "kannala_brandt"
"""Foxglove's name for the equidistant model."""
MAX_SKEW = 0.005
"""As a share of the focal length. Less moves no pixel by more than a quarter of a percent of the height."""
_MODEL_ALIASES = {"fisheye": "equidistant", "equi": "equidistant", "radtan": "plumb_bob", "none": "plumb_bob"}
_FORMATS = "a ROS camera_info file, a Kalibr camchain or UMI's intrinsics JSON"


class Lens(Strict):
    """Intrinsics at one image size. Rays are in the optical frame: x right, y down, z forward."""

    width: Side
    height: Side
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    k: tuple[float, ...] = (0, 0, 0, 0)
    model: Literal["equidistant", "plumb_bob", "rational_polynomial"] = "equidistant"

    @model_validator(mode="after")
    def _coefficients_fit(self) -> "Lens":
        if len(self.k) != COEFFICIENTS[self.model]:
            raise ValueError(f"the {self.model} model takes {COEFFICIENTS[self.model]} coefficients, not {len(self.k)}")
        return self

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def pixels(self) -> np.ndarray:
        """(H, W, 2): each pixel's own x and y."""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1).astype(float)

    def project(self, rays: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) of rays (..., 3)."""
        if self.model != "equidistant":
            still = np.zeros(3)
            pixels = cv2.projectPoints(rays.reshape(-1, 3), still, still, self.matrix, np.array(self.k, float))[0]
            return pixels.reshape(*rays.shape[:-1], 2)
        sideways = np.hypot(rays[..., 0], rays[..., 1])
        scale = self._radius(np.arctan2(sideways, rays[..., 2])) / np.maximum(sideways, 1e-12)
        return rays[..., :2] * scale[..., None] * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """Unit rays (..., 3) of pixels (..., 2). NaN beyond the angle where the polynomial turns back."""
        if self.model != "equidistant":
            flat = cv2.undistortPoints(pixels.reshape(-1, 1, 2).astype(float), self.matrix, np.array(self.k, float))
            rays = np.concatenate([flat.reshape(pixels.shape), np.ones_like(pixels[..., :1])], axis=-1)
            return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        offset = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        radius = np.linalg.norm(offset, axis=-1, keepdims=True)
        angles = np.linspace(0, np.pi, 8192)
        radii = self._radius(angles)
        rising = np.logical_and.accumulate(np.diff(radii, prepend=-1) > 0)
        theta = np.interp(radius, radii[rising], angles[rising], right=np.nan)
        return np.concatenate([offset / np.maximum(radius, 1e-12) * np.sin(theta), np.cos(theta)], axis=-1)

    def rescaled(self, width: int, height: int) -> "Lens":
        """The same vertical view at another size, cropped or padded equally left and right."""
        scale = height / self.height
        fx, fy = self.fx * scale, self.fy * scale
        cx, cy = (self.cx - self.width / 2) * scale + width / 2, self.cy * scale
        return Lens(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, k=self.k, model=self.model)

    def cropped(self, width: int, height: int) -> "Lens":
        """The lens of the largest centred crop of that shape, resized. A portrait image loses its top and bottom."""
        rows = self.rows_in_crop(width, height)
        trimmed = self.model_copy(update={"height": rows, "cy": self.cy - (self.height - rows) // 2})
        return trimmed.rescaled(width, height)

    def rows_in_crop(self, width: int, height: int) -> int:
        """How many rows of an image its largest crop of that shape keeps."""
        return min(round(self.width * height / width), self.height)

    def has_shape(self, width: int, height: int) -> bool:
        """Whether images of this size are the lens's own, but for their scale."""
        return abs(width - self.width * height / self.height) <= 1

    def disagreement(self, other: "Lens") -> float:
        """The largest distance between two lenses' projections of a ray, as a share of their images' common height."""
        grid = np.linspace(0.15, 0.85, 5)
        pixels = np.stack(np.meshgrid(grid * self.width, grid * self.height), axis=-1)
        shift = np.linalg.norm(other.project(self.unproject(pixels)) - pixels, axis=-1)
        return float(np.nanmax(shift)) / self.height

    def _radius(self, theta: np.ndarray) -> np.ndarray:
        return theta * np.polyval([*self.k[::-1], 1], theta**2)


def load_lens(path: Path) -> Lens:
    """Read a ROS camera_info file or echoed message, a Kalibr camchain of one camera, or UMI's intrinsics JSON."""
    data = read_mapping(path)
    validate(Versioned, {"format_version": data.get("format_version", 1)}, str(path))
    try:
        is_umi = "intrinsic_type" in data or isinstance(data.get("intrinsics"), dict)
        read = _from_umi if is_umi else _from_kalibr if "cam0" in data else _from_camera_info
        fields = read(data)
    except KeyError as error:
        raise AmiError(f"{path} has no {error}. Give {_FORMATS}.") from None
    except ValueError as error:
        raise AmiError(f"{path} is not a usable calibration: {error}.") from None
    return validate(Lens, fields, str(path))


def lens_of_message(message: Any) -> Lens:
    """The lens of a sensor_msgs/CameraInfo, live or recorded."""
    fx, _, cx, _, fy, cy = message.k[:6]
    fields = {"width": message.width, "height": message.height, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
    model = "equidistant" if message.distortion_model == FOXGLOVE_FISHEYE else message.distortion_model
    distortion = {"k": list(message.d), "model": model}
    return validate(Lens, fields | distortion, f"the camera_info of '{message.header.frame_id}'")


def save_lens(path: Path, lens: Lens, rms: float | None = None) -> None:
    """Write a ROS camera_info YAML file. ROS's readers pass over the two keys that ami adds."""

    def grid(values: np.ndarray) -> dict[str, Any]:
        return {"rows": len(values), "cols": values.shape[1], "data": values.ravel().round(8).tolist()}

    data = {
        "format_version": 1,
        "image_width": lens.width,
        "image_height": lens.height,
        "camera_name": path.stem,
        "camera_matrix": grid(lens.matrix),
        "distortion_model": lens.model,
        "distortion_coefficients": grid(np.array([lens.k], float)),
        "rectification_matrix": grid(np.eye(3)),
        "projection_matrix": grid(lens.matrix @ np.eye(3, 4)),
    }
    write_mapping(path, data | ({} if rms is None else {"rms_px": round(rms, 4)}))


def _from_umi(data: dict[str, Any]) -> dict[str, Any]:
    _model_name(data["intrinsic_type"], ["fisheye"])
    values = {"aspect_ratio": 1, "skew": 0} | _section(data, "intrinsics")
    names = ("focal_length", "aspect_ratio", "skew", "principal_pt_x", "principal_pt_y")
    fx, aspect_ratio, skew, cx, cy = (_number(values, name) for name in names)
    _require_no_skew(skew, fx)
    k = [_number(values, f"radial_distortion_{i}") for i in range(1, 5)]
    size = {"width": data["image_width"], "height": data["image_height"]}
    return size | {"fx": fx, "fy": fx * aspect_ratio, "cx": cx, "cy": cy, "k": k}


def _from_kalibr(data: dict[str, Any]) -> dict[str, Any]:
    if "cam1" in data:
        raise ValueError("this Kalibr camchain holds several cameras. Keep only the one that you mean, as cam0")
    camera = _section(data, "cam0")
    if str(camera["camera_model"]).lower() != "pinhole":
        raise ValueError(
            f"its Kalibr camera_model is {reprlib.repr(camera['camera_model'] or '')}. Calibrate with pinhole-equi or "
            "pinhole-radtan"
        )
    fields = dict(zip(("fx", "fy", "cx", "cy"), _numbers(camera, "intrinsics", 4), strict=True))
    fields |= zip(("width", "height"), _numbers(camera, "resolution", 2), strict=True)
    return fields | _distortion(camera["distortion_model"], _numbers(camera, "distortion_coeffs"))


def _from_camera_info(data: dict[str, Any]) -> dict[str, Any]:
    if "k" in data or "K" in data:  # The message itself, as `ros2 topic echo` or `rostopic echo` prints it.
        data = {str(key).lower(): value for key, value in data.items()}
        matrix, coefficients, size = "k", "d", ("width", "height")
    else:
        matrix, coefficients, size = "camera_matrix", "distortion_coefficients", ("image_width", "image_height")
    fx, skew, cx, _, fy, cy, *last_row = _numbers(data, matrix, 9)
    if fx == fy == 0:
        raise ValueError(f"{matrix} is all zeros, which a driver publishes for an uncalibrated camera. Calibrate it")
    if last_row != [0, 0, 1]:
        raise ValueError(f"{matrix} does not end in 0, 0, 1. Give it row by row: fx, 0, cx, 0, fy, cy, 0, 0, 1")
    _require_no_skew(skew, fx)
    k, (width, height) = _numbers(data, coefficients), (_number(data, key) for key in size)
    roi = _section(data, "roi") if data.get("roi") else {}
    if roi.get("width") and roi.get("height"):  # The driver sends only this part of the calibrated image.
        width, height = _number(roi, "width"), _number(roi, "height")
        cx, cy = cx - _number(roi, "x_offset"), cy - _number(roi, "y_offset")
    # OpenCV's files name no model. Four coefficients could be a fisheye's or a pinhole's, so they need the name.
    model = data.get("distortion_model") or {5: "plumb_bob", 8: "rational_polynomial"}.get(len(k))
    if model is None:
        raise ValueError(f"it names no distortion_model. Add one of: {', '.join(COEFFICIENTS)}")
    return {"width": width, "height": height, "fx": fx, "fy": fy, "cx": cx, "cy": cy} | _distortion(model, k)


def _distortion(name: Any, k: list[float]) -> dict[str, Any]:
    """Tools differ in how many trailing zeros they write, and a pinhole's k₃ may be left out."""
    model = _model_name(name, list(COEFFICIENTS))
    count = COEFFICIENTS[model]
    if (not any(k[count:]) and len(k) >= count) or (model == "plumb_bob" and len(k) in (0, 4)):
        k = (k + [0] * count)[:count]
    return {"model": model, "k": k}


def _model_name(found: Any, known: list[str]) -> str:
    name = found.strip().lower() if isinstance(found, str) else "not a name"
    if (model := name if name in known else _MODEL_ALIASES.get(name, name)) not in known:
        raise ValueError(f"its model is '{name}', not {' or '.join(known)}. Calibrate the camera again")
    return model


def _require_no_skew(skew: float, fx: float) -> None:
    if abs(skew) > MAX_SKEW * abs(fx):
        raise ValueError(f"its skew is {skew:g} px, and ami's lenses have none. Calibrate with the skew fixed at 0")


def _section(data: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(data[key], dict):
        raise ValueError(f"{key} holds no 'key: value' lines. Give {_FORMATS}")
    return data[key]


def _numbers(data: dict[str, Any], key: str, count: int | None = None) -> list[float]:
    """A list, a list of rows, or a matrix with its numbers under `data`."""
    found = data[key]["data"] if isinstance(data[key], dict) else data[key]
    rows = found if isinstance(found, list) else [found]
    values = [_number({key: value}, key) for row in rows for value in (row if isinstance(row, list) else [row])]
    if count and len(values) != count:
        raise ValueError(f"{key} has {len(values)} numbers, not {count}. Write decimals with a point")
    return values


def _number(data: dict[str, Any], key: str) -> float:
    try:
        return float(data[key])
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{key} holds {reprlib.repr(data[key])}, not a number. Write decimals with a point") from None
