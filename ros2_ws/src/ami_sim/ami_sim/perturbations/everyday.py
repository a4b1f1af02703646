"""The everyday factors that need more than a line: another charger, clutter on the table, and a worse camera."""

import colorsys
import string

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_sim.rendering.sensor import Sensor, Spot
from ami_sim.tasks.expert import CENTRE
from ami_sim.tasks.unplug_charger import CHARGER_SIZE, UnplugCharger
from ami_sim.world.materials import PRINT_SIZE, add_material, banded, grainy, set_texture, write
from ami_sim.world.meshes import HIDDEN, add_mesh, block, replace_block

SIDE_SCALES = {"mild": (0.9, 1.1), "hard": (0.75, 1.3)}
CLUTTER_COUNTS = {"mild": (1, 3), "hard": (3, 8)}
CLUTTER_NAMES = tuple(f"clutter/{index}" for index in range(CLUTTER_COUNTS["hard"][1]))
CLUTTER_AREA = (0.22, 0.28)
"""Half of the size in x and y, in metres, of the part of the table where the wrist camera sees clutter."""
STRIP_CLEARANCE, GRIPPER_CLEARANCE = 0.035, 0.085
"""Metres of free table around the centre line of the strip and the cables, and around the charger's centre."""
# The size in metres, and the radii of the upright and the other edges.
CLUTTER_SHAPES = {
    "adapter": ((0.045, 0.035, 0.03), 0.006, 0.003),
    "can": ((0.055, 0.055, 0.075), np.inf, 0.004),
    "carton": ((0.07, 0.045, 0.05), 0.002, 0.001),
    "lid": ((0.06, 0.06, 0.018), np.inf, 0.003),
    "marker": ((0.12, 0.015, 0.015), 0.007, 0.006),
    "mouse": ((0.09, 0.055, 0.032), 0.026, 0.015),
    "phone": ((0.12, 0.06, 0.009), 0.009, 0.003),
}


def change_charger(
    scene: UnplugCharger, model: mujoco.MjModel, data: mujoco.MjData, level: str, rng: np.random.Generator
) -> None:
    size = CHARGER_SIZE * rng.uniform(*SIDE_SCALES[level], 3)
    is_round = level == "hard" and rng.random() < 0.5
    if is_round:
        size[0] = size[1]
    scene.reshape_charger(model, data, size, is_round)
    set_texture(model, "charger", _print(is_round, rng))
    if level == "hard":
        model.geom("charger_shell").rgba[:3] = _product_colour(rng)


def add_clutter(spec: mujoco.MjSpec) -> None:
    """Add the hidden geoms that `scatter_clutter` shows."""
    for name in CLUTTER_NAMES:
        add_material(spec, name, np.zeros((PRINT_SIZE, PRINT_SIZE, 3), np.uint8), specular=0.4)
        add_mesh(spec, spec.worldbody, name, block(*CLUTTER_SHAPES["adapter"]), material=name, group=HIDDEN)


def scatter_clutter(
    scene: UnplugCharger, model: mujoco.MjModel, data: mujoco.MjData, level: str, rng: np.random.Generator
) -> None:
    """Put things on the table, clear of the strip, the cables, the gripper and each other."""
    mujoco.mj_kinematics(model, data)
    # Each row is a disc that must stay free: x, y and the radius.
    taken = np.insert(scene.footprint(data), 2, STRIP_CLEARANCE, axis=1)
    taken = np.vstack([taken, (*data.body("charger").xpos[:2], GRIPPER_CLEARANCE)])
    count = rng.integers(*CLUTTER_COUNTS[level], endpoint=True)
    lookalikes = rng.integers(1, count // 2, endpoint=True) if level == "hard" else 0
    for index, name in enumerate(CLUTTER_NAMES[:count]):
        while True:  # The shape is drawn again too, since only a small one may still fit.
            nominal, corner, bevel = CLUTTER_SHAPES[rng.choice(list(CLUTTER_SHAPES))]
            size = rng.uniform(0.75, 1.2) * np.array(nominal)
            radius, spot = np.hypot(*size[:2]) / 2, CENTRE[:2] + rng.uniform(-1, 1, 2) * CLUTTER_AREA
            if (np.linalg.norm(taken[:, :2] - spot, axis=1) > taken[:, 2] + radius).all():
                break
        taken = np.vstack([taken, (*spot, radius)])
        turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi))
        replace_block(model, name, block(size, corner, bevel).moved((*spot, size[2] / 2), turn))
        set_texture(model, name, _print(corner == np.inf, rng))
        model.geom(name).rgba[:3] = scene.charger_colour(model) if index < lookalikes else _product_colour(rng)


def draw_sensor(level: str, rng: np.random.Generator) -> Sensor:
    """A camera with more noise, defocus and motion blur at once, and at the hard level a smudge or a glare spot too."""
    usual = Sensor()
    if level == "mild":
        return Sensor(2 * usual.noise, usual.blur * rng.uniform(1, 2), rng.uniform(0.01, 0.02))
    centre = rng.uniform(0.15, 0.85), rng.uniform(0.15, 0.85)
    spot = Spot("smudge" if rng.random() < 0.5 else "glare", centre, rng.uniform(0.08, 0.18))
    return Sensor(4 * usual.noise, usual.blur * rng.uniform(2, 4), rng.uniform(0.02, 0.05), spot)


def _product_colour(rng: np.random.Generator) -> tuple[float, float, float]:
    """Any hue, and as often as not nearly black, grey or white, as most products are."""
    return colorsys.hsv_to_rgb(rng.random(), rng.random() ** 2, rng.uniform(0.15, 1))


def _print(is_round: bool, rng: np.random.Generator) -> np.ndarray:
    """A grey texture for a block, with bands around its sides, and a panel and lettering on its top."""
    depths = np.sort(rng.uniform(-0.3, 0.9, 2 * rng.integers(1, 3)))
    ground, trim = int(rng.integers(185, 240)), int(rng.integers(50, 256))
    bands = [(depth, ground if index % 2 else trim) for index, depth in enumerate(depths)]
    pixels = banded([(-1, ground), *bands], is_round)
    corner = rng.integers(40, 64, 2)
    cv2.rectangle(
        pixels, corner.tolist(), (corner + rng.integers(8, 26, 2)).tolist(), (int(rng.integers(20, 256)),) * 3, -1
    )
    text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), 4))
    write(pixels, text, (42, int(rng.integers(52, 88))), 0.5, int(rng.choice((30, 255))))
    return grainy(pixels, rng)
