"""The random values of the visual factors, which every simulated environment shares."""

import numpy as np
from scipy.spatial.transform import Rotation

from ami_sim.perturbations import Perturbation, textures

WRIST_CAMERA_SHIFT = {"mild": (0.005, 3), "hard": (0.015, 10)}
FIXED_CAMERA_SHIFT = {"mild": (0.03, 3), "hard": (0.1, 10)}
"""The largest shift in metres and rotation in degrees, on each of a camera's axes."""


def draw_camera_shift(level: str, on_wrist: bool, rng: np.random.Generator) -> tuple[np.ndarray, Rotation]:
    """A shift (3,) in metres and a rotation, both in the camera's own frame."""
    metres, degrees = (WRIST_CAMERA_SHIFT if on_wrist else FIXED_CAMERA_SHIFT)[level]
    turn = Rotation.from_euler("xyz", rng.uniform(-degrees, degrees, 3), degrees=True)
    return rng.uniform(-metres, metres, 3), turn


def draw_light(level: str, direction: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """RGB gains on the nominal light, and a unit vector to replace its `direction`."""
    if level == "hard":
        intensity = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else rng.uniform(1.6, 2.2)
        colour = rng.permutation([1, rng.uniform(0.15, 1), rng.uniform(0.15, 0.6)])
        return intensity * colour, _tilted(np.array([0.0, 0.0, -1.0]), np.radians(55), rng)
    return rng.uniform(0.6, 1.4) * rng.uniform(0.8, 1, 3), _tilted(direction, np.radians(30), rng)


def draw_surface(perturbation: Perturbation, rng: np.random.Generator) -> np.ndarray:
    """An RGB uint8 texture for a table, a floor or a wall."""
    if perturbation.photos:
        photos = textures.load_photos(perturbation.photos)
        return np.rot90(photos[rng.integers(len(photos))], int(rng.integers(4)))
    return textures.pattern(rng) if perturbation.level == "hard" else textures.plain_or_wood(rng)


def _tilted(direction: np.ndarray, max_angle: float, rng: np.random.Generator) -> np.ndarray:
    axis = np.cross(direction, rng.normal(size=3))
    return Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(0, max_angle)).apply(direction)
