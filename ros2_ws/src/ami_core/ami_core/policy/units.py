"""How someone else's vectors spell joint angles, poses and the gripper. Policy files and data maps share it."""

from typing import Literal

import numpy as np
from pydantic import field_validator
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.settings_files import Strict

_ROTATION_SIZES = {"xyzw": 4, "wxyz": 4, "rotation_vector": 3, "roll_pitch_yaw": 3, "matrix_rows": 6}


class Units(Strict):
    """Each `read_` method gives ami's metres, radians and 4×4 poses, and each `write_` method takes them."""

    length: Literal["metres", "millimetres"] = "metres"
    angle: Literal["radians", "degrees"] = "radians"
    rotation: Literal["xyzw", "wxyz", "rotation_vector", "roll_pitch_yaw", "matrix_rows"] | None = None
    """What follows the position in a pose: a quaternion, or three angles, or the matrix's first two rows."""
    gripper: tuple[float, float] | None = None
    """The values for a closed and for an open gripper. Without it, the value is the width."""

    @field_validator("gripper")
    @classmethod
    def _has_a_range(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] == ends[1]:
            raise ValueError("give two different values, for closed and for open")
        return ends

    @property
    def pose_size(self) -> int:
        return 3 + _ROTATION_SIZES[self.rotation or "xyzw"]

    def read_angles(self, values: np.ndarray) -> np.ndarray:
        return np.radians(values) if self.angle == "degrees" else values

    def write_angles(self, radians: np.ndarray) -> np.ndarray:
        return np.degrees(radians) if self.angle == "degrees" else radians

    def read_widths(self, values: np.ndarray, stroke: float) -> np.ndarray:
        if self.gripper is None:
            return values / self._per_metre
        closed, opened = self.gripper
        return stroke * (values - closed) / (opened - closed)

    def write_widths(self, widths: np.ndarray, stroke: float) -> np.ndarray:
        if self.gripper is None:
            return widths * self._per_metre
        closed, opened = self.gripper
        return closed + widths / stroke * (opened - closed)

    def read_poses(self, rows: np.ndarray) -> np.ndarray:
        """(N, 4, 4) from (N, `pose_size`). A row that is no pose, such as one with a zero quaternion, gives NaN."""
        positions, turns = rows[:, :3] / self._per_metre, rows[:, 3:]
        if self.rotation == "matrix_rows":
            return poses.decode(np.hstack([positions, turns]))
        valid = np.isfinite(turns).all(axis=1) & (turns.shape[1] == 3 or np.linalg.norm(turns, axis=1) > 0.5)
        turns = np.where(valid[:, None], turns, 1.0)
        if self.rotation == "roll_pitch_yaw":
            rotations = Rotation.from_euler("xyz", self.read_angles(turns))
        elif self.rotation == "rotation_vector":
            rotations = Rotation.from_rotvec(self.read_angles(turns))
        else:
            rotations = Rotation.from_quat(np.roll(turns, -(self.rotation == "wxyz"), axis=1))
        return np.where(valid[:, None, None], poses.compose(positions, rotations.as_matrix()), np.nan)

    def write_poses(self, tcp: np.ndarray) -> np.ndarray:
        """(N, `pose_size`) from (N, 4, 4)."""
        rotations = Rotation.from_matrix(tcp[:, :3, :3])
        if self.rotation == "matrix_rows":
            turns = poses.encode(tcp)[:, 3:]
        elif self.rotation == "roll_pitch_yaw":
            turns = self.write_angles(rotations.as_euler("xyz"))
        elif self.rotation == "rotation_vector":
            turns = self.write_angles(rotations.as_rotvec())
        else:
            turns = np.roll(rotations.as_quat(), int(self.rotation == "wxyz"), axis=1)
        return np.hstack([tcp[:, :3, 3] * self._per_metre, turns])

    @property
    def _per_metre(self) -> float:
        return 1000.0 if self.length == "millimetres" else 1.0
