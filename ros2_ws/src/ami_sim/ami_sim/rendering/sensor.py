"""What a real camera adds to a perfect render: blur, drifting exposure and white balance, shot noise and JPEG."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2
import numpy as np

from ami_core.sensors.intrinsics import Lens

DRIFT = np.array([0.04, 0.03, 0.03])
"""The largest relative change of the exposure, and of the red and the blue gain."""
DRIFT_PERIODS = (3.0, 10.0)
"""The shortest and the longest period of a drift, in seconds."""
JPEG_QUALITY = 80
DARK_SIGNAL = 12.0
"""Grey levels of dark current and read noise, which keep a black pixel from being noiseless."""
MOTION_SAMPLES = 5


class Spot(NamedTuple):
    """A flaw that stays in one place in the image. Its centre (x, y) and radius are shares of the image's size."""

    kind: Literal["smudge", "glare"]
    centre: tuple[float, float]
    radius: float


@dataclass(frozen=True)
class Sensor:
    noise: float = 2.5
    """The standard deviation of shot noise at mid-grey, in grey levels of 255."""
    blur: float = 0.0026
    """The standard deviation of the lens's blur, in image heights. This is half a pixel of 192."""
    shutter: float = 0.0
    """The exposure time in seconds, over which the camera's own motion smears the image."""
    spot: Spot | None = None

    def capture(self, render: np.ndarray, lens: Lens, flow: np.ndarray, seed: list[int], time: float) -> np.ndarray:
        """The RGB uint8 image that the camera delivers. It depends only on the arguments, and not on earlier frames.

        `flow` (6,) is the camera's angular velocity, and its linear velocity over the scene's distance, in the optical
        frame and in 1/s. `seed` stands for one camera in one episode.
        """
        image: np.ndarray = render.astype(np.float32)
        if self.shutter:
            image = _smeared(image, lens, self.shutter * flow)
        image = cv2.GaussianBlur(image, (0, 0), self.blur * len(image))
        if self.spot:
            image = _spotted(image, self.spot)
        image = cv2.transform(image, np.diag(_gains(np.random.default_rng(seed), time)))
        draws = np.random.default_rng([*seed, 1 + abs(round(1000 * time))]).standard_normal(image.shape, np.float32)
        image = image + draws * np.sqrt((image + DARK_SIGNAL) * (self.noise**2 / (128 + DARK_SIGNAL)))
        bgr = cv2.cvtColor(cv2.convertScaleAbs(np.maximum(image, 0)), cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        return cv2.cvtColor(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def _gains(rng: np.random.Generator, time: float) -> np.ndarray:
    """The RGB gains. Exposure and each half of the white balance follow two slow sines of their own."""
    periods, phases = rng.uniform(*DRIFT_PERIODS, (2, 3)), rng.random((2, 3))
    exposure, red, blue = 1 + DRIFT * np.sin(2 * np.pi * (time / periods + phases)).mean(axis=0)
    return exposure * np.array([red, 1, blue])


def _smeared(image: np.ndarray, lens: Lens, motion: np.ndarray) -> np.ndarray:
    """The mean over the exposure. The image moves as its centre does: it shifts, rolls and zooms."""
    pitch, yaw, roll, right, down, forward = motion
    stretch = np.array([[forward, roll], [-roll, forward]])
    shift = np.array([-lens.fx * (yaw + right), lens.fy * (pitch - down)]) - stretch @ (lens.cx, lens.cy)
    total, change = np.zeros_like(image), np.column_stack([stretch, shift])
    for share in np.linspace(-0.5, 0.5, MOTION_SAMPLES):
        total += cv2.warpAffine(image, np.eye(2, 3) + share * change, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    return total / MOTION_SAMPLES


def _spotted(image: np.ndarray, spot: Spot) -> np.ndarray:
    height, width = image.shape[:2]
    y, x = np.ogrid[:height, :width]
    squared = ((x - spot.centre[0] * width) ** 2 + (y - spot.centre[1] * height) ** 2) / (spot.radius * height) ** 2
    weight = np.exp(-squared).astype(np.float32)[..., None]
    if spot.kind == "glare":
        return image + np.minimum(1.2 * weight, 0.75) * (255 - image)
    haze = 0.8 * cv2.blur(image, (height // 12 | 1,) * 2) + 0.2 * 170
    return image + np.minimum(2 * weight, 0.9) * (haze - image)
