"""Lets the scripted operators, which think in poses, drive an arm of five joints as a leader arm would."""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ami_core.control.chunks import Chunk
from ami_core.robot.kinematics import Kinematics

WEIGHTS = np.repeat([1.0, 0.02], 3)
"""Of an error in metres and in radians: the position comes first, and the tool leans as it must."""
RANGE_MARGIN = 0.05


def nearest_joints(kinematics: Kinematics, pose: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The joints (J,), on the branch of `near`, that bring the TCP nearest to a pose (4, 4)."""

    def error(joints: np.ndarray) -> np.ndarray:
        tcp = kinematics.forward(joints)
        turn = Rotation.from_matrix(tcp[:3, :3] @ pose[:3, :3].T).as_rotvec()
        return WEIGHTS * np.concatenate([tcp[:3, 3] - pose[:3, 3], turn])

    def slopes(joints: np.ndarray) -> np.ndarray:
        return WEIGHTS[:, None] * kinematics.jacobian(joints)

    bounds = kinematics.lower + RANGE_MARGIN, kinematics.upper - RANGE_MARGIN
    return least_squares(error, near.clip(*bounds), slopes, bounds, method="dogbox", xtol=1e-4).x


def in_joint_space(chunk: Chunk, kinematics: Kinematics, near: np.ndarray) -> Chunk:
    path = [near]
    for pose in chunk.poses:
        path.append(nearest_joints(kinematics, pose, path[-1]))
    return Chunk.of_joints(chunk.stamp, chunk.offsets, np.array(path[1:]), chunk.widths, kinematics)
