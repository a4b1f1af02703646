"""Integrates an operator's twist into a target pose and width, and emits them as short chunks."""

import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.control.teleop.controls import Controls
from ami_core.control.teleop.press import FOLLOWING_GAIN, RAMP_SECONDS, Press
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates
from ami_core.robot.kinematics import Kinematics

LEASH_TRAVEL, LEASH_TURN = 0.015, 0.06
"""The most that the target may lead the predicted TCP (m, rad), so that a blocked arm does not leap when freed."""


class Steering(Press):
    def __init__(
        self, robot: Robot, kinematics: Kinematics, measured: JointStates, controls: Controls, now: float, width: float
    ) -> None:
        super().__init__(robot, kinematics, measured, now, width)
        self._controls, self._target = controls, kinematics.forward(self._heading(now))
        self._target[:3, 3] -= kinematics.jacobian(measured.newest(now)[1])[:3] @ self._deflection()
        self._twist = np.zeros(6)
        self._anchor: tuple[np.ndarray, np.ndarray] | None = None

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
        controls, elapsed = self._controls, self._advance(now)
        here = self._kinematics.forward(self._heading(now))
        target = _moved(self._target, self._twist * elapsed)
        ahead = np.concatenate(
            [target[:3, 3] - here[:3, 3], Rotation.from_matrix(target[:3, :3] @ here[:3, :3].T).as_rotvec()]
        )
        self._target = _moved(here, _limited(ahead, LEASH_TRAVEL, LEASH_TURN))
        if controls.frame == "tool" and not controls.pose_topic:
            twist = (twist.reshape(2, 3) @ here[:3, :3].T).ravel()
        change, share = _limited(twist, controls.speed, controls.turn_rate) - self._twist, elapsed / RAMP_SECONDS
        self._twist = self._twist + _limited(change, share * controls.speed + 1e-9, share * controls.turn_rate + 1e-9)
        targets = np.array([_moved(self._target, self._twist * (offset - self._lead)) for offset in self._offsets])
        return Chunk(now, self._offsets, targets, np.full(len(targets), self.width))


def _moved(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    return poses.compose(pose[:3, 3] + step[:3], Rotation.from_rotvec(step[3:]).as_matrix() @ pose[:3, :3])


def _limited(twist: np.ndarray, travel: float, turn: float) -> np.ndarray:
    parts = twist.reshape(2, 3)
    return (parts / np.maximum(1, np.linalg.norm(parts, axis=1) / (travel, turn))[:, None]).ravel()
