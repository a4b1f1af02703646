"""The arm, from the robot's URDF and primitives, with its servos and a parallel gripper."""

from typing import Any

import mujoco
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.robot import Robot
from ami_core.robot.kinematics import load_skeleton

Geom = mujoco.mjtGeom

SERVO_LAG = 0.03
"""Seconds by which a UR arm lags its command: the driver's servoj look-ahead."""
SERVO_STIFFNESS_PER_TORQUE = 120.0
"""A joint reaches its torque limit 1/120 rad from its command."""
ROTOR_INERTIA_PER_TORQUE = 0.012
"""Reflected rotor inertia, in kg·m² per N·m of rated torque. It is an estimate, since UR publishes none."""

FINGER_SPEED = 0.15
"""How fast the opening changes, in m/s: a 2F-85's fastest setting."""
GRIP_FORCE = 40.0
"""The force on each pad, in newtons. A 2F-85 can be set from 20 to 235."""
FINGERS = ("left_finger", "right_finger")

# Contact classes: the robot collides with the world, and the world with itself, but the robot not with itself.
ROBOT: dict[str, Any] = {"contype": 2, "conaffinity": 1}
DRAWN_ONLY: dict[str, Any] = {"contype": 0, "conaffinity": 0, "mass": 0}
FIRM_CONTACT: dict[str, Any] = {"solref": (0.005, 1), "solimp": (0.95, 0.99, 0.001, 0.5, 2)}

METAL, BLUE = (0.72, 0.74, 0.76, 1), (0.45, 0.65, 0.82, 1)
BLACK, GRAPHITE = (0.13, 0.13, 0.14, 1), (0.2, 0.21, 0.23, 1)

# Per link: the mass that UR publishes, then cylinders as (from, to, radius, colour) in the link's frame.
_UR5E_LINKS: dict[str, tuple[float, list[Any]]] = {
    "base": (4.0, [((0, 0, 0.001), (0, 0, 0.1), 0.072, METAL)]),
    "shoulder_link": (3.761, [((0, 0, 0.1), (0, 0, 0.225), 0.06, BLUE)]),
    "upper_arm_link": (
        8.058,
        [
            ((0, 0, 0.05), (0, 0, 0.2), 0.06, BLUE),
            ((0, 0, 0.138), (-0.425, 0, 0.138), 0.044, METAL),
            ((-0.425, 0, 0.06), (-0.425, 0, 0.2), 0.058, BLUE),
        ],
    ),
    "forearm_link": (
        2.846,
        [
            ((0, 0, -0.045), (0, 0, 0.06), 0.056, METAL),
            ((0, 0, 0.007), (-0.392, 0, 0.007), 0.037, METAL),
            ((-0.392, 0, -0.045), (-0.392, 0, 0.08), 0.04, BLUE),
        ],
    ),
    "wrist_1_link": (1.37, [((0, 0.055, 0.1333), (0, -0.055, 0.1333), 0.04, BLUE)]),
    "wrist_2_link": (1.3, [((0, -0.055, 0.0997), (0, 0.055, 0.0997), 0.04, BLUE)]),
    "wrist_3_link": (0.365, [((0, 0, 0.055), (0, 0, 0.0996), 0.037, METAL)]),
}


def build_arm(robot: Robot) -> mujoco.MjSpec:
    spec = load_skeleton(robot.arm.urdf)
    if not _UR5E_LINKS.keys() <= {body.name for body in spec.bodies}:
        raise AmiError(f"the simulator has only a UR5e's body, and {robot.arm.urdf.name} is another arm.")
    for name, (mass, cylinders) in _UR5E_LINKS.items():
        for start, end, radius, colour in cylinders:
            spec.body(name).add_geom(
                type=Geom.mjGEOM_CYLINDER,
                fromto=(*start, *end),
                size=(radius, 0, 0),
                rgba=colour,
                mass=mass / len(cylinders),
                **ROBOT,
            )
    for name in robot.arm.joints:
        joint = spec.joint(name)
        torque = joint.actfrcrange[1]
        joint.armature = ROTOR_INERTIA_PER_TORQUE * torque
        stiffness = SERVO_STIFFNESS_PER_TORQUE * torque
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=stiffness, kv=stiffness * SERVO_LAG)
    _add_gripper(spec, robot)
    spec.body(robot.arm.flange_frame).add_site(name="flange")
    for kind in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="flange")
    for body in spec.bodies[1:]:
        body.gravcomp = 1
    return spec


def _add_gripper(spec: mujoco.MjSpec, robot: Robot) -> None:
    gripper, tcp = robot.gripper, robot.arm.tcp
    hand = spec.body(robot.arm.flange_frame).add_body(name="hand", pos=tcp.position, quat=np.roll(tcp.quaternion, 1))
    knuckles, flange = gripper.finger_overhang - gripper.finger_length, -float(np.linalg.norm(tcp.position))
    barrel = (0, 0, flange, 0, 0, knuckles - 0.02)
    hand.add_geom(type=Geom.mjGEOM_CYLINDER, fromto=barrel, size=(0.034, 0, 0), rgba=BLACK, mass=0.6, **ROBOT)
    palm = (gripper.stroke / 2 + gripper.finger_thickness, 0.016, 0.01)
    hand.add_geom(type=Geom.mjGEOM_BOX, pos=(0, 0, knuckles - 0.01), size=palm, rgba=BLACK, mass=0.2, **ROBOT)
    half = np.array([gripper.finger_thickness, gripper.finger_breadth, gripper.finger_length]) / 2
    for name, side in zip(FINGERS, (-1, 1), strict=True):
        finger = hand.add_body(name=name, pos=(side * half[0], 0, knuckles + half[2]))
        finger.add_joint(
            name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(side, 0, 0), range=(0, gripper.stroke / 2), armature=1.0
        )
        finger.add_geom(
            name=name,
            type=Geom.mjGEOM_BOX,
            size=half,
            rgba=GRAPHITE,
            mass=0.05,
            friction=(0.9, 0.01, 0.001),
            priority=1,
            **ROBOT,
            **FIRM_CONTACT,
        )
    linkage = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=FINGERS[0], name2=FINGERS[1], **FIRM_CONTACT)
    linkage.data[:5] = (0, 1, 0, 0, 0)
    motor = spec.add_actuator(name="gripper", target=FINGERS[0], trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.set_to_position(kp=20_000, kv=300)
    motor.forcerange = (-2 * GRIP_FORCE, 2 * GRIP_FORCE)  # The linkage shares it between two pads.


def add_camera_housing(flange: mujoco.MjsBody, position: tuple[float, ...], quaternion: tuple[float, ...]) -> None:
    """A GoPro-sized box behind the lens."""
    housing = flange.add_body(pos=position, quat=np.roll(quaternion, 1), gravcomp=1)
    housing.add_geom(
        type=Geom.mjGEOM_BOX, pos=(0, 0, -0.018), size=(0.036, 0.025, 0.016), rgba=BLACK, mass=0.15, **ROBOT
    )
