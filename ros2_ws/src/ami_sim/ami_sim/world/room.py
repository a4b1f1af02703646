"""The table, the floor, the walls and the lamp, in their unperturbed state."""

from typing import NamedTuple

import cv2
import mujoco
import numpy as np

from ami_sim.world.arm import DRAWN_ONLY, FIRM_CONTACT, Geom
from ami_sim.world.materials import add_material

TEXTURE_SIZE = 256
TABLE_HEIGHT = 0.75
LAMP_TARGET, LAMP_DISTANCE = np.array([0.45, 0.13, 0.0]), 2.0
OVERVIEW = "overview"


def unit(*vector: float) -> np.ndarray:
    return np.array(vector) / np.linalg.norm(vector)


class Lamp(NamedTuple):
    """The room's light. Intensities are OpenGL's, before the renderer's exposure."""

    direction: np.ndarray = unit(-0.15, 0.2, -1.0)
    diffuse: float = 0.27
    ambient: float = 0.19
    fill: float = 0.0
    """Diffuse light from the other side, which casts no shadow and gives shaded surfaces their form."""
    specular: float = 0.0
    shadows: bool = False

    def apply(self, model: mujoco.MjModel, gains: np.ndarray | float = 1.0) -> None:
        """`gains` scale the light, alike or in red, green and blue."""
        lamp, ambient = model.light("lamp"), model.light("ambient")
        lamp.diffuse, lamp.specular = self.diffuse * gains, self.specular * gains
        ambient.ambient, ambient.diffuse = self.ambient * gains, self.fill * gains
        lamp.dir, lamp.pos, lamp.castshadow = self.direction, LAMP_TARGET - LAMP_DISTANCE * self.direction, self.shadows


def wood(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    """A wood-grain texture whose mean is `colour`, RGB from 0 to 1."""
    size = (TEXTURE_SIZE, TEXTURE_SIZE)
    grain = sum(cv2.resize(rng.normal(size=(rows, 4)), size, interpolation=cv2.INTER_CUBIC) for rows in (12, 96))
    return np.clip(255 * colour * (1 + 0.045 * np.asarray(grain)[..., None]), 0, 255).astype(np.uint8)


def add_room(spec: mujoco.MjSpec, table: np.ndarray) -> None:
    """`table` is the RGB uint8 texture of the table's top."""
    tiles = np.indices((TEXTURE_SIZE, TEXTURE_SIZE)) % 32 == 0
    floor = np.where(tiles.any(axis=0)[..., None], (85, 88, 92), (115, 120, 126)).astype(np.uint8)
    for name, pixels in (("table", table), ("floor", floor), ("walls", np.full_like(floor, (230, 230, 222)))):
        add_material(spec, name, pixels)

    world = spec.worldbody
    world.add_geom(
        name="table",
        type=Geom.mjGEOM_BOX,
        pos=(0.4, 0.1, -0.02),
        size=(0.62, 0.6, 0.02),
        material="table",
        **FIRM_CONTACT,
    )
    for x in (-0.15, 0.95):
        for y in (-0.43, 0.63):
            leg = (0.025, 0.025, TABLE_HEIGHT / 2 - 0.02)
            world.add_geom(
                type=Geom.mjGEOM_BOX, pos=(x, y, -0.04 - leg[2]), size=leg, rgba=(0.3, 0.3, 0.32, 1), **DRAWN_ONLY
            )
    world.add_geom(
        name="floor",
        type=Geom.mjGEOM_BOX,
        pos=(0.4, 0.1, -TABLE_HEIGHT - 0.05),
        size=(2.5, 2.5, 0.05),
        material="floor",
    )
    for x, y in ((2.5, 0), (-2.5, 0), (0, 2.5), (0, -2.5)):
        # A box's texture lies across its own z axis.
        wall = {"pos": (0.4 + x, 0.1 + y, 0.75), "xyaxes": (y, -x, 0, 0, 0, 1), "size": (2.5, 1.5, 0.02)}
        world.add_geom(type=Geom.mjGEOM_BOX, material="walls", **wall, **DRAWN_ONLY)

    # A shadow blocks all of a light, its ambient part too, so the ambient light is a light of its own.
    for name in ("ambient", "lamp"):
        directional = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        world.add_light(name=name, type=directional, diffuse=(0, 0, 0), specular=(0, 0, 0), castshadow=False)
    spec.light("ambient").dir = (-0.55, -0.55, -0.63)
    world.add_camera(name=OVERVIEW, pos=(1.08, -0.42, 0.52), xyaxes=(0.6, 0.8, 0, -0.29, 0.22, 0.93), fovy=45)
    spec.visual.headlight.active = 0
    spec.visual.quality.offsamples = 0
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.numquads = 16, 2, 1
    spec.visual.quality.shadowsize = 512
    spec.stat.extent = 1.0
    spec.visual.map.znear, spec.visual.map.zfar, spec.visual.map.shadowclip = 0.005, 8.0, 0.9
