"""Fisheye and pinhole lenses, and the calibration files that hold one.

In the equidistant model a ray at angle θ from the axis lands f·θ·(1 + k₁θ² + k₂θ⁴ + k₃θ⁶ + k₄θ⁸) pixels from
the centre. OpenCV's functions for this model fail past 90°, which a GoPro's lens exceeds.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ami_core.errors import AmiError
from ami_core.files import Strict, read_mapping, validate, write_mapping

MAX_SIDE = 8192
COEFFICIENTS = {"equidistant": 4, "plumb_bob": 5, "rational_polynomial": 8}
"""By ROS's names for the models. The last two are pinholes."""
Side = Annotated[int, Field(ge=8, le=MAX_SIDE)]


class Lens(Strict):
    """Intrinsics at one picture size. Rays are in the optical frame: x right, y down, z forward."""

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
        return Lens(
            width=width,
            height=height,
            fx=self.fx * scale,
            fy=self.fy * scale,
            cx=(self.cx - self.width / 2) * scale + width / 2,
            cy=self.cy * scale,
            k=self.k,
            model=self.model,
        )

    def disagreement(self, other: "Lens") -> float:
        """How far apart two lenses of one size draw the same ray, at worst, as a share of the height."""
        grid = np.linspace(0.15, 0.85, 5)
        pixels = np.stack(np.meshgrid(grid * self.width, grid * self.height), axis=-1)
        shift = np.linalg.norm(other.project(self.unproject(pixels)) - pixels, axis=-1)
        return float(np.nanmax(shift)) / self.height

    def _radius(self, theta: np.ndarray) -> np.ndarray:
        return theta * np.polyval([*self.k[::-1], 1], theta**2)


def load_lens(path: Path) -> Lens:
    """Read a ROS camera_info YAML file or UMI's intrinsics JSON."""
    data = read_mapping(path)
    try:
        fields = _from_umi(data) if "intrinsic_type" in data else _from_camera_info(data)
        fields |= {"width": data["image_width"], "height": data["image_height"]}
    except KeyError as error:
        raise AmiError(f"{path} has no {error}. Give a ROS camera_info file or UMI's intrinsics JSON.") from None
    except (TypeError, ValueError) as error:
        raise AmiError(f"{path} is not a usable calibration: {error}.") from None
    return validate(Lens, fields, str(path))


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
    values = data["intrinsics"]
    return {
        "fx": values["focal_length"],
        "fy": values["focal_length"],
        "cx": values["principal_pt_x"],
        "cy": values["principal_pt_y"],
        "k": [values[f"radial_distortion_{i}"] for i in range(1, 5)],
    }


def _from_camera_info(data: dict[str, Any]) -> dict[str, Any]:
    if data.get("format_version", 1) != 1:
        raise ValueError("its format_version is not 1. Upgrade ami to open a file from a newer release")
    model, matrix = _model_name(data["distortion_model"], list(COEFFICIENTS)), data["camera_matrix"]["data"]
    if len(matrix) != 9:
        raise ValueError(f"camera_matrix has {len(matrix)} numbers, not 9. Write decimals with a point")
    fx, _, cx, _, fy, cy = matrix[:6]
    return {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "k": data["distortion_coefficients"]["data"], "model": model}


def _model_name(found: Any, known: list[str]) -> str:
    name = found.strip().lower() if isinstance(found, str) else "not a name"
    if name not in known:
        raise ValueError(f"its model is '{name}', not {' or '.join(known)}. Calibrate the camera again")
    return name
