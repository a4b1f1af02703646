"""Shaded and textured covers that make the arm's primitives look like a UR5e with a gripper. They add no physics."""

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_sim.world import arm
from ami_sim.world.materials import PRINT_SIZE, add_material, banded, grainy, write
from ami_sim.world.meshes import HIDDEN, Mesh, add_mesh, block, cable

_CAP, _SEAL, _CASTING = (128, 176, 214), 30, (150, 154, 158)


def cover_arm(spec: mujoco.MjSpec, camera_positions: list[tuple[float, ...]]) -> None:
    """Hide every geom of a spec that holds only the arm, and add a cover of its size, chosen by its colour.

    Each wrist camera, whose position is given in the flange's frame, gets a bracket.
    """
    finishes = {
        arm.BLUE: ("joint", banded([(-1, _CAP), (0.12, _SEAL), (0.16, _CASTING), (0.84, _SEAL), (0.88, _CAP)], True)),
        arm.METAL: (
            "tube",
            banded([(-1, _CASTING), (0.16, _SEAL), (0.19, 215), (0.81, _SEAL), (0.84, _CASTING)], True),
        ),
        arm.BLACK: ("housing", _housing()),
        arm.GRAPHITE: ("finger", _finger()),
    }
    rng = np.random.default_rng(0)
    for name, pixels in finishes.values():
        add_material(spec, name, grainy(pixels, rng), specular=0.6)
    for index, geom in enumerate(spec.geoms):
        geom.group = HIDDEN
        material = next(name for colour, (name, _) in finishes.items() if np.allclose(colour, geom.rgba))
        add_mesh(spec, geom.parent, f"cover/{index}", _cover(geom), material=material, rgba=(1, 1, 1, 1))
    for index, position in enumerate(camera_positions):
        rear = np.subtract(position, (0, 0, 0.025))
        if np.hypot(*rear[:2]) > 0.04:  # Any nearer, the camera's housing touches the gripper.
            bracket = cable([(0, 0, rear[2]), rear], 0.011)
            add_mesh(spec, spec.site("flange").parent, f"bracket/{index}", bracket, rgba=arm.GRAPHITE)


def _cover(geom: mujoco.MjsGeom) -> Mesh:
    if geom.type == arm.Geom.mjGEOM_BOX:
        return block(2 * geom.size, 0.6 * geom.size.min(), 0.5 * geom.size.min()).moved(geom.pos)
    start, end = np.reshape(geom.fromto, (2, 3))
    radius, length = geom.size[0], np.linalg.norm(end - start)
    x, y, z = (end - start) / length
    turn = Rotation.from_euler("yz", (np.arccos(z), np.arctan2(y, x)))
    mesh = block((2 * radius, 2 * radius, length), np.inf, 0.3 * radius).moved((start + end) / 2, turn)
    # Reading the texture along one radius keeps the edges of its bands straight, and gives both ends a cap.
    reach = np.linalg.norm(mesh.uv - 0.5, axis=-1, keepdims=True)
    reach[0] = reach[1]
    return mesh._replace(uv=0.5 + reach * (0, 0.98))


def _housing() -> np.ndarray:
    pixels = banded([(-1, 62), (0.1, 95), (0.16, 55)])
    write(pixels, "85 mm", (44, 22), 0.4, 190)
    return pixels


def _finger() -> np.ndarray:
    """A ribbed rubber tip on an aluminium finger, with two screws in each side."""
    ribs = [(depth, 34 + 18 * (index % 2)) for index, depth in enumerate(np.linspace(0, 0.36, 7))]
    pixels = banded([(-1, 40), *ribs, (0.42, 150), (0.9, 90)])
    for _ in range(4):
        for row in (8, 14):
            cv2.circle(pixels, (PRINT_SIZE // 2, row), 2, (35, 35, 35), -1, cv2.LINE_AA)
        pixels = np.ascontiguousarray(np.rot90(pixels))
    return pixels
