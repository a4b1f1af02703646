"""The collision model: spheres that cover the arm, the gripper with its fingers open, and the mounted cameras."""

import math
from itertools import product

import numpy as np

from ami_core.robot import Capsule, Robot
from ami_core.robot.kinematics import Kinematics, Sweep

DEFAULT_RADIUS = 0.06
LENS_TO_CENTRE = 0.02
SPACING = 0.8
"""The distance between a capsule's spheres, in radii. The spheres are enlarged so that together they cover it."""
SMALLEST_SPACING = 0.01


class CollisionShape:
    def __init__(self, robot: Robot, kinematics: Kinematics) -> None:
        spheres = [
            (part, index, kinematics.links.index(capsule.link), (*centre, 1), radius)
            for index, (part, capsule) in enumerate(_capsules(robot, kinematics))
            for centre, radius in _spheres(capsule)
        ]
        self.parts, self.capsules, self._links, self._centres, self.radii = map(np.array, zip(*spheres, strict=True))
        self.ranks = kinematics.ranks[self._links]

    def centres(self, sweep: Sweep) -> np.ndarray:
        """The centres (N, S, 3) of the S spheres at each of N configurations, in metres in the base frame."""
        return (sweep.links[:, self._links, :3] @ self._centres[:, :, None])[..., 0]


def _capsules(robot: Robot, kinematics: Kinematics) -> list[tuple[str, Capsule]]:
    arm, gripper = robot.arm, robot.gripper
    bones = [
        Capsule(link=link, start=(0, 0, 0), end=end.tolist(), radius=DEFAULT_RADIUS) for link, end in kinematics.bones
    ]
    parts = [("the arm", capsule) for capsule in arm.shape or bones]

    def carried(part: str, frame: np.ndarray, start: tuple[float, ...], end: tuple[float, ...], radius: float) -> None:
        start, end = ((frame @ (*point, 1))[:3].tolist() for point in (start, end))
        parts.append((part, Capsule(link=arm.flange_frame, start=start, end=end, radius=radius)))

    tcp, tips = arm.tcp.matrix(), gripper.finger_overhang
    knuckles, flange = tips - gripper.finger_length, np.linalg.inv(tcp)[:3, 3]
    carried("the gripper", tcp, tuple(flange), (0, 0, knuckles - gripper.radius / 2), gripper.radius)
    if gripper.breadth:
        x, z = max(gripper.breadth / 2 - gripper.radius / 2, 0), knuckles - gripper.radius / 2
        carried("the gripper", tcp, (-x, 0, z), (x, 0, z), gripper.radius)
    girth = math.hypot(gripper.finger_thickness, gripper.finger_breadth) / 2
    for side, share in product((-1, 1), (0.3, 1)):
        x = side * share * (gripper.stroke + gripper.finger_thickness) / 2
        carried("a finger", tcp, (x, 0, knuckles), (x, 0, tips), girth)
    for name, camera in robot.cameras.items():
        if camera.mount:
            centre = (0, 0, -LENS_TO_CENTRE)
            carried(f"camera '{name}'", camera.mount.matrix(), centre, centre, camera.radius)
    return parts


def _spheres(capsule: Capsule) -> list[tuple[np.ndarray, float]]:
    length = math.dist(capsule.start, capsule.end)
    gaps = math.ceil(length / max(SPACING * capsule.radius, SMALLEST_SPACING))
    radius = math.hypot(capsule.radius, length / max(gaps, 1) / 2)
    return [(centre, radius) for centre in np.linspace(capsule.start, capsule.end, gaps + 1)]
