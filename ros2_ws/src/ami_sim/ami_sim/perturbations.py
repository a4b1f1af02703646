"""Changes to the scene that the policy is never told of. Each episode draws a new value."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.task import FACTORS
from ami_sim import room


@dataclass(frozen=True)
class Perturbation:
    factors: tuple[str, ...] = ()
    level: str = "hard"

    def apply(self, model: mujoco.MjModel, seed: int) -> None:
        """Restore the nominal scene, then change it. Each factor has its own random stream."""
        room.set_lamp(model, np.ones(3), room.LAMP_DIRECTION, shadows=False)
        room.set_table(model, room.table_texture())
        for factor in self.factors:
            rng = np.random.default_rng([seed, 1, FACTORS.index(factor)])
            _CHANGES[factor](model, rng, self.level == "hard")


def _lighting(model: mujoco.MjModel, rng: np.random.Generator, hard: bool) -> None:
    if hard:
        intensity = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else rng.uniform(1.6, 2.2)
        colour = rng.permutation([1, rng.uniform(0.15, 1), rng.uniform(0.15, 0.6)])
        direction = _tilted(np.array([0.0, 0.0, -1.0]), np.radians(55), rng)
    else:
        intensity, colour = rng.uniform(0.6, 1.4), rng.uniform(0.8, 1, 3)
        direction = _tilted(room.LAMP_DIRECTION, np.radians(30), rng)
    room.set_lamp(model, intensity * colour, direction, shadows=hard)


def _tilted(direction: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    axis = np.cross(direction, rng.normal(size=3))
    return Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(0, most)).apply(direction)


def _table_texture(model: mujoco.MjModel, rng: np.random.Generator, hard: bool) -> None:
    room.set_table(model, _pattern(rng) if hard else _plain_or_wood(rng))


def _plain_or_wood(rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return np.full((room.TEXTURE_SIZE, room.TEXTURE_SIZE, 3), rng.integers(30, 226, 3), np.uint8)
    return room.wood(rng, rng.uniform(0.3, 0.9) * np.array([1, rng.uniform(0.6, 0.85), rng.uniform(0.35, 0.6)]))


def _pattern(rng: np.random.Generator) -> np.ndarray:
    """Stripes, checks or blobs, in any colours."""
    size, cells = room.TEXTURE_SIZE, int(rng.integers(8, 40))
    y, x = np.indices((size, size)) * cells / size
    turn = rng.uniform(0, np.pi)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    blobs = 1.5 * cv2.resize(rng.normal(size=(cells, cells)), (size, size), interpolation=cv2.INTER_CUBIC)
    regions = (along, np.floor(along) + np.floor(across), blobs)[rng.integers(3)]
    palette = rng.integers(0, 256, (rng.integers(2, 5), 3), np.uint8)
    return palette[np.floor(regions).astype(int) % len(palette)]


_CHANGES: dict[str, Callable[[mujoco.MjModel, np.random.Generator, bool], None]] = {
    "lighting": _lighting,
    "table_texture": _table_texture,
}
