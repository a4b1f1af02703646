"""Perturbations of the scene, which the policy is never told of. Each episode draws new values."""

import colorsys
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common.settings_files import Strict, validate
from ami_core.episodes.task import FACTORS, Factors, Level
from ami_sim.perturbations import textures
from ami_sim.world import room

WRIST_CAMERA_SHIFT = {"mild": (0.005, 3), "hard": (0.015, 10)}
FIXED_CAMERA_SHIFT = {"mild": (0.03, 3), "hard": (0.1, 10)}
"""The largest shift in metres and rotation in degrees, on each of a camera's axes."""
SCENERY = ("perturb", "level", "textures")
"""The launch arguments that choose a perturbation."""
_APPEARANCE = ("body_pos", "body_quat", "geom_rgba", "tex_data")


class _Typed(Strict):
    perturb: Factors
    level: Level


@dataclass(frozen=True)
class Perturbation:
    factors: tuple[str, ...] = ()
    level: str = "hard"
    photos: Path | None = None
    """A folder of images that replace the procedural textures, at either level."""

    @classmethod
    def parse(cls, perturb: str, level: str = "hard") -> "Perturbation":
        """From the text of `--perturb` and `--level`."""
        typed = validate(_Typed, {"perturb": perturb or (), "level": level or "hard"}, "the options")
        return cls(typed.perturb, typed.level)

    def __post_init__(self) -> None:
        if self.photos:
            textures.load_photos(self.photos)


class SceneEditor:
    """Applies the factors to a compiled model. None of them affects the physics."""

    def __init__(self, model: mujoco.MjModel, cameras: list[str], objects: np.ndarray) -> None:
        """`cameras` are the names of the cameras' bodies, and `objects` are the ids of the task's geoms."""
        self._model, self._cameras = model, cameras
        self._nominal = {name: getattr(model, name).copy() for name in _APPEARANCE}
        colours, part = np.unique(model.geom_rgba[objects], axis=0, return_inverse=True)
        self._parts = [objects[part.ravel() == index] for index in range(len(colours))]

    def apply(self, perturbation: Perturbation, seed: int) -> None:
        """Restore the nominal scene, then change it. Each factor has its own random stream."""
        for name, values in self._nominal.items():
            getattr(self._model, name)[:] = values
        room.set_lamp(self._model, np.ones(3), room.LAMP_DIRECTION, shadows=False)
        for factor in perturbation.factors:
            getattr(self, f"_{factor}")(perturbation, np.random.default_rng([seed, 1, FACTORS.index(factor)]))

    def _camera_pose(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        for body in map(self._model.body, self._cameras):
            metres, degrees = (WRIST_CAMERA_SHIFT if body.parentid[0] else FIXED_CAMERA_SHIFT)[perturbation.level]
            nominal = Rotation.from_quat(np.roll(body.quat, -1))
            turn = Rotation.from_euler("xyz", rng.uniform(-degrees, degrees, 3), degrees=True)
            body.pos += nominal.apply(rng.uniform(-metres, metres, 3))
            body.quat = np.roll((nominal * turn).as_quat(), 1)

    def _floor_texture(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        for name in ("floor", "walls"):
            room.set_texture(self._model, name, _surface(perturbation, rng))

    def _lighting(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        if hard := perturbation.level == "hard":
            intensity = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else rng.uniform(1.6, 2.2)
            colour = rng.permutation([1, rng.uniform(0.15, 1), rng.uniform(0.15, 0.6)])
            direction = _tilted(np.array([0.0, 0.0, -1.0]), np.radians(55), rng)
        else:
            intensity, colour = rng.uniform(0.6, 1.4), rng.uniform(0.8, 1, 3)
            direction = _tilted(room.LAMP_DIRECTION, np.radians(30), rng)
        room.set_lamp(self._model, intensity * colour, direction, shadows=hard)

    def _object_appearance(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        colours = self._model.geom_rgba
        for geoms in self._parts:
            if perturbation.level == "hard":
                colours[geoms, :3] = rng.random(3)
            else:
                hue, saturation, value = colorsys.rgb_to_hsv(*colours[geoms[0], :3])
                # ±20% of the furthest that a hue can go, which is half way round.
                hue, value = (hue + rng.uniform(-0.1, 0.1)) % 1, min(value * rng.uniform(0.8, 1.2), 1)
                colours[geoms, :3] = colorsys.hsv_to_rgb(hue, saturation, value)

    def _table_texture(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        room.set_texture(self._model, "table", _surface(perturbation, rng))


def _surface(perturbation: Perturbation, rng: np.random.Generator) -> np.ndarray:
    if perturbation.photos:
        photos = textures.load_photos(perturbation.photos)
        return np.rot90(photos[rng.integers(len(photos))], int(rng.integers(4)))
    return textures.pattern(rng) if perturbation.level == "hard" else textures.plain_or_wood(rng)


def _tilted(direction: np.ndarray, max_angle: float, rng: np.random.Generator) -> np.ndarray:
    axis = np.cross(direction, rng.normal(size=3))
    return Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(0, max_angle)).apply(direction)
