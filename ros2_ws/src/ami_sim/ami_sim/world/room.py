"""The table, the floor, the walls and the lamp, in their unperturbed state."""

import cv2
import mujoco
import numpy as np

from ami_sim.world.arm import DRAWN_ONLY, FIRM_CONTACT, Geom

TEXTURE_SIZE = 256
TABLE_HEIGHT = 0.75
LAMP_DIFFUSE, LAMP_AMBIENT = 0.27, 0.19
LAMP_DIRECTION = np.array([-0.15, 0.2, -1.0]) / np.linalg.norm([-0.15, 0.2, -1.0])
LAMP_TARGET, LAMP_DISTANCE = np.array([0.45, 0.13, 0.0]), 2.0
OVERVIEW = "overview"


def wood(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    """A wood-grain texture whose mean is `colour`, RGB from 0 to 1."""
    size = (TEXTURE_SIZE, TEXTURE_SIZE)
    grain = sum(cv2.resize(rng.normal(size=(rows, 4)), size, interpolation=cv2.INTER_CUBIC) for rows in (12, 96))
    return np.clip(255 * colour * (1 + 0.045 * np.asarray(grain)[..., None]), 0, 255).astype(np.uint8)


def add_room(spec: mujoco.MjSpec) -> None:
    tiles = np.indices((TEXTURE_SIZE, TEXTURE_SIZE)) % 32 == 0
    floor = np.where(tiles.any(axis=0)[..., None], (85, 88, 92), (115, 120, 126)).astype(np.uint8)
    table = wood(np.random.default_rng(0), np.array([0.66, 0.49, 0.32]))
    for name, pixels in (("table", table), ("floor", floor), ("walls", np.full_like(floor, (230, 230, 222)))):
        texture = spec.add_texture(
            name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=TEXTURE_SIZE, height=TEXTURE_SIZE, nchannel=3
        )
        texture.data = pixels.tobytes()
        spec.add_material(name=name, specular=0).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name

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
    world.add_camera(name=OVERVIEW, pos=(1.08, -0.42, 0.52), xyaxes=(0.6, 0.8, 0, -0.29, 0.22, 0.93), fovy=45)
    spec.visual.headlight.active = 0
    spec.visual.quality.offsamples = 0
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.numquads = 16, 2, 1
    spec.visual.quality.shadowsize = 512
    spec.stat.extent = 1.0
    spec.visual.map.znear, spec.visual.map.zfar, spec.visual.map.shadowclip = 0.005, 8.0, 0.9


def set_lamp(model: mujoco.MjModel, colour: np.ndarray, direction: np.ndarray, shadows: bool) -> None:
    """`colour` scales each channel of the nominal light."""
    lamp = model.light("lamp")
    lamp.diffuse, model.light("ambient").ambient = LAMP_DIFFUSE * colour, LAMP_AMBIENT * colour
    lamp.dir, lamp.pos, lamp.castshadow = direction, LAMP_TARGET - LAMP_DISTANCE * direction, shadows


def set_texture(model: mujoco.MjModel, name: str, pixels: np.ndarray) -> None:
    start = model.tex_adr[model.texture(name).id]
    model.tex_data[start : start + pixels.size] = pixels.ravel()
