"""An SO-101 of boxes, with its STS3215 servos, its hinged jaw and a small camera module.

The masses, the sizes and the servos' values are from its maker's model, TheRobotStudio's SO-ARM100.
"""

from typing import Any

import mujoco
import numpy as np

from ami_sim.world.arm import BLACK, FINGERS, FIRM_CONTACT, ROBOT, Geom, SimulatedArm

STIFFNESS, SERVO_DAMPING, STALL_TORQUE = 998.22, 2.731, 2.94
DAMPING, FRICTION, ARMATURE = 0.6, 0.052, 0.028
GRIP_TORQUE = 0.5 * STALL_TORQUE
"""LeRobot halves the torque of the gripper's servo."""
YELLOW = (1.0, 0.82, 0.12, 1)
JAW = "moving_jaw_so101_v1_link"

# Per link: its mass, then boxes as (one corner, the opposite one, colour), in millimetres in the link's frame.
_LINKS: dict[str, tuple[float, list[Any]]] = {
    "base_link": (0.147, [((-22, -55, 1), (65, 55, 15), YELLOW), ((-27, -24, 15), (53, 24, 62), YELLOW)]),
    "shoulder_link": (0.1, [((-48, -23, -38), (12, 23, 0), YELLOW), ((-43, -20, -64), (-18, 20, -38), BLACK)]),
    "upper_arm_link": (0.103, [((-130, -12, -13), (12, 12, 54), YELLOW), ((-125, -38, -2), (-100, -12, 38), BLACK)]),
    "lower_arm_link": (0.104, [((-119, -12, -12), (12, 12, 52), YELLOW), ((-145, -7, -2), (-119, 18, 38), BLACK)]),
    "wrist_link": (0.079, [((-20, -40, -9), (16, 12, 53), YELLOW), ((-12, -63, 8), (12, -40, 53), BLACK)]),
    "gripper_link": (0.087, [((-30, -22, -36), (30, 22, 0), YELLOW), ((-30, -10, -70), (-12, 10, -36), YELLOW)]),
    JAW: (0.012, [((-8, -50, 9), (7, 5, 29), YELLOW)]),
}
_PADS = {"gripper_link": ((-19, -7, -104), (-7.9, 7, -70)), JAW: ((-12.3, -82, 12), (-1, -50, 26))}


class So101(SimulatedArm):
    name, shipped_robot, links, finger_joints = "SO-101", "so101_sim", frozenset(_LINKS), ("gripper",)
    camera_half_size, camera_mass = (0.016, 0.016, 0.005), 0.015

    def finger_position(self, width: float) -> float:
        return self._robot.gripper.to_joint(width)

    def width(self, finger_position: float) -> float:
        return self._robot.gripper.to_width(finger_position)

    def _add_body(self, spec: mujoco.MjSpec) -> None:
        for link, (mass, boxes) in _LINKS.items():
            for low, high, colour in boxes:
                _add_box(spec.body(link), low, high, rgba=colour, mass=mass / len(boxes))
        grippy = {"friction": (0.9, 0.01, 0.001), "priority": 1, **FIRM_CONTACT}
        for name, (link, corners) in zip(FINGERS, _PADS.items(), strict=True):
            _add_box(spec.body(link), *corners, name=name, rgba=YELLOW, mass=0, **grippy)
        for name in (*self._robot.arm.joints, *self.finger_joints):
            joint = spec.joint(name)
            joint.armature, joint.frictionloss = ARMATURE, FRICTION
            servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=STIFFNESS, kv=SERVO_DAMPING + DAMPING)
            torque = GRIP_TORQUE if name in self.finger_joints else STALL_TORQUE
            servo.forcerange = (-torque, torque)


def _add_box(link: mujoco.MjsBody, low: tuple[float, ...], high: tuple[float, ...], **more: Any) -> None:
    centre, half = np.add(high, low) / 2000, np.subtract(high, low) / 2000
    link.add_geom(type=Geom.mjGEOM_BOX, pos=centre, size=half, **ROBOT, **more)
