"""What the simulated arms share: the base of their bodies, their contact classes and their colours."""

from abc import ABC, abstractmethod
from typing import Any

import mujoco
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.robot import Robot
from ami_core.robot.kinematics import load_skeleton

Geom = mujoco.mjtGeom

FINGER_SPEED = 0.15
"""How fast the opening changes, in m/s: a 2F-85's fastest setting."""
FINGERS = ("left_finger", "right_finger")
"""The geoms that grasp."""

# Contact classes: the robot collides with the world, and the world with itself, but the robot not with itself.
ROBOT: dict[str, Any] = {"contype": 2, "conaffinity": 1}
DRAWN_ONLY: dict[str, Any] = {"contype": 0, "conaffinity": 0, "mass": 0}
FIRM_CONTACT: dict[str, Any] = {"solref": (0.005, 1), "solimp": (0.95, 0.99, 0.001, 0.5, 2)}

METAL, BLUE = (0.72, 0.74, 0.76, 1), (0.45, 0.65, 0.82, 1)
BLACK, GRAPHITE = (0.13, 0.13, 0.14, 1), (0.2, 0.21, 0.23, 1)


class SimulatedArm(ABC):
    """Gives a robot file's URDF a body, with one servo for each joint, and then one for the gripper."""

    name: str
    shipped_robot: str
    """The robot file that describes it."""
    links: frozenset[str]
    finger_joints: tuple[str, ...]
    """They all have the same position, and the gripper's servo drives the first."""
    camera_half_size: tuple[float, float, float]
    camera_mass: float

    def __init__(self, robot: Robot) -> None:
        self._robot = robot

    def build(self) -> mujoco.MjSpec:
        arm = self._robot.arm
        spec = load_skeleton(arm.urdf)
        if not self.links <= {body.name for body in spec.bodies}:
            raise AmiError(
                f"the simulator lays out this scene for the {self.name}, and {arm.urdf.name} is another arm. "
                f"Use the robot {self.shipped_robot}, or a copy of its file."
            )
        self._add_body(spec)
        spec.body(arm.flange_frame).add_site(name="flange")
        for kind in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
            spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="flange")
        return spec

    def add_camera_housing(
        self, flange: mujoco.MjsBody, position: tuple[float, ...], quaternion: tuple[float, ...]
    ) -> None:
        """A box behind the lens."""
        housing, size = flange.add_body(pos=position, quat=np.roll(quaternion, 1), gravcomp=1), self.camera_half_size
        behind = (0, 0, round(-0.002 - size[2], 6))
        housing.add_geom(type=Geom.mjGEOM_BOX, pos=behind, size=size, rgba=BLACK, mass=self.camera_mass, **ROBOT)

    @abstractmethod
    def finger_position(self, width: float) -> float:
        """The position of `finger_joints` at an opening of `width` metres."""

    @abstractmethod
    def width(self, finger_position: float) -> float: ...

    @abstractmethod
    def _add_body(self, spec: mujoco.MjSpec) -> None:
        """Add the geoms, the servos and the gripper."""
