"""Integrates an operator's twist into a target pose and width, and emits them as short chunks."""

import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.control.deflection import Deflection
from ami_core.control.executor import TICK
from ami_core.control.teleop.controls import Controls
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates
from ami_core.robot.kinematics import Kinematics

LEAD = 0.1
"""Seconds, beyond the arm's latency, that the target lies ahead. The motion before that is already committed."""
STEPS = np.array([0.0, 0.1, 0.2, 0.3])
LEASH_TRAVEL, LEASH_TURN = 0.015, 0.06
"""The most that the target may lead the predicted TCP (m, rad), so that a blocked arm does not leap when freed."""
RAMP_SECONDS = 0.15
"""The time from rest to full speed. A sharper change of the target's velocity would make the arm overshoot."""
GRIPPER_SPEED = 0.1
"""In m/s."""
FOLLOWING_GAIN = 6.0
"""In 1/s: the twist for each metre or radian of error from a tracked pose."""


class Steering:
    """One press of the dead-man button. The target starts at the arm's pose."""

    def __init__(
        self, robot: Robot, kinematics: Kinematics, measured: JointStates, controls: Controls, now: float, width: float
    ) -> None:
        self._robot, self._kinematics, self._measured, self._controls = robot, kinematics, measured, controls
        self._lead, self._time = robot.arm.latency + LEAD, now - TICK
        self._target = self._heading(now)
        if robot.compliance:  # The measured pose holds the deflection, and the controller would add it again.
            deflection = Deflection(robot, robot.compliance, kinematics, measured, measured.sensors["wrench"])
            self._target[:3, 3] -= kinematics.jacobian(measured.newest(now)[1])[:3] @ deflection.present()
        self._twist = np.zeros(6)
        self._anchor: tuple[np.ndarray, np.ndarray] | None = None
        self.width = self._width_goal = width
        self.unfinished_goal: float | None = None
        """The width (m) that the gripper was last sent towards, until its command gets there."""

    def toggle_gripper(self) -> None:
        """Open or close. A gripper that was stopped half-way by letting go carries on in the same direction."""
        gripper = self._robot.gripper
        if self.unfinished_goal in (None, self._width_goal):
            is_open = self._width_goal > 0.8 * gripper.stroke
            self.unfinished_goal = gripper.width_map[0][0] if is_open else gripper.stroke
        assert self.unfinished_goal is not None
        self._width_goal = self.unfinished_goal

    def towards(self, hand: np.ndarray | None) -> np.ndarray:
        """The twist (base frame) that makes the target copy a tracked pose's motion since it was first seen.

        None stands for a stale pose: the twist is then zero, and the next pose becomes the new origin.
        """
        if hand is None:
            self._anchor = None
            return np.zeros(6)
        hand_then, target_then = self._anchor = self._anchor or (hand, self._target)
        travel = target_then[:3, 3] + hand[:3, 3] - hand_then[:3, 3] - self._target[:3, 3]
        turn = hand[:3, :3] @ hand_then[:3, :3].T @ target_then[:3, :3] @ self._target[:3, :3].T
        return FOLLOWING_GAIN * np.concatenate([travel, Rotation.from_matrix(turn).as_rotvec()])

    def step(self, now: float, twist: np.ndarray) -> Chunk:
        """Advance the target by `twist` (m/s, then rad/s, in the input file's frame), and return its chunk."""
        controls, elapsed = self._controls, float(np.clip(now - self._time, 0, 0.2))
        here = self._heading(now)
        target = _moved(self._target, self._twist * elapsed)
        ahead = np.concatenate(
            [target[:3, 3] - here[:3, 3], Rotation.from_matrix(target[:3, :3] @ here[:3, :3].T).as_rotvec()]
        )
        self._target, self._time = _moved(here, _limited(ahead, LEASH_TRAVEL, LEASH_TURN)), now
        if controls.frame == "tool" and not controls.pose_topic:
            twist = (twist.reshape(2, 3) @ here[:3, :3].T).ravel()
        change, share = _limited(twist, controls.speed, controls.turn_rate) - self._twist, elapsed / RAMP_SECONDS
        self._twist = self._twist + _limited(change, share * controls.speed + 1e-9, share * controls.turn_rate + 1e-9)
        self.width = float(np.clip(self._width_goal, *(self.width + GRIPPER_SPEED * elapsed * np.array([-1, 1]))))
        if self.width == self.unfinished_goal:
            self.unfinished_goal = None
        offsets = np.append(0, self._lead + STEPS)
        targets = np.array([_moved(self._target, self._twist * (offset - self._lead)) for offset in offsets])
        return Chunk(now, offsets, targets, np.full(len(offsets), self.width))

    def _heading(self, now: float) -> np.ndarray:
        """The TCP pose that the present joint velocities would reach at the target's time."""
        stamp, joints, _ = self._measured.newest(now)
        velocity = (joints - self._measured.arm.at(np.array([stamp - TICK]))[0]) / TICK
        return self._kinematics.forward(joints + velocity * self._lead)


def _moved(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    return poses.compose(pose[:3, 3] + step[:3], Rotation.from_rotvec(step[3:]).as_matrix() @ pose[:3, :3])


def _limited(twist: np.ndarray, travel: float, turn: float) -> np.ndarray:
    parts = twist.reshape(2, 3)
    return (parts / np.maximum(1, np.linalg.norm(parts, axis=1) / (travel, turn))[:, None]).ravel()
