"""A UR5e of primitives, with its servos, a parallel gripper and a GoPro."""

from typing import Any

import mujoco
import numpy as np

from ami_core.robot import Robot
from ami_sim.world.arm import BLACK, BLUE, FINGERS, FIRM_CONTACT, GRAPHITE, METAL, ROBOT, Geom, SimulatedArm

SERVO_LAG = 0.03
"""Seconds by which a UR arm lags its command: the driver's servoj look-ahead."""
SERVO_STIFFNESS_PER_TORQUE = 120.0
"""A joint reaches its torque limit 1/120 rad from its command."""
ROTOR_INERTIA_PER_TORQUE = 0.012
"""Reflected rotor inertia, in kg·m² per N·m of rated torque. It is an estimate, since UR publishes none."""
GRIP_FORCE = 40.0
"""The force on each pad, in newtons. A 2F-85 can be set from 20 to 235."""

# Per link: the mass that UR publishes, then cylinders as (from, to, radius, colour) in the link's frame.
_LINKS: dict[str, tuple[float, list[Any]]] = {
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


class Ur5e(SimulatedArm):
    name, shipped_robot, links, finger_joints = "UR5e", "sim", frozenset(_LINKS), FINGERS
    camera_half_size, camera_mass = (0.036, 0.025, 0.016), 0.15

    def finger_position(self, width: float) -> float:
        return width / 2

    def width(self, finger_position: float) -> float:
        return 2 * finger_position

    def _add_body(self, spec: mujoco.MjSpec) -> None:
        for name, (mass, cylinders) in _LINKS.items():
            for start, end, radius, colour in cylinders:
                spec.body(name).add_geom(
                    type=Geom.mjGEOM_CYLINDER,
                    fromto=(*start, *end),
                    size=(radius, 0, 0),
                    rgba=colour,
                    mass=mass / len(cylinders),
                    **ROBOT,
                )
        for name in self._robot.arm.joints:
            joint = spec.joint(name)
            torque = joint.actfrcrange[1]
            joint.armature = ROTOR_INERTIA_PER_TORQUE * torque
            stiffness = SERVO_STIFFNESS_PER_TORQUE * torque
            servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=stiffness, kv=stiffness * SERVO_LAG)
        _add_gripper(spec, self._robot)
        for body in spec.bodies[1:]:
            body.gravcomp = 1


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
