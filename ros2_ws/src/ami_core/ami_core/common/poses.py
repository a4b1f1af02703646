"""Rigid poses as (..., 4, 4) matrices, in metres. Quaternions are (x, y, z, w), as in ROS."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def compose(position: ArrayLike, rotation: ArrayLike) -> np.ndarray:
    """Poses from positions (..., 3) and rotation matrices (..., 3, 3)."""
    position = np.asarray(position, float)
    pose = np.zeros((*position.shape[:-1], 4, 4))
    pose[..., :3, :3] = rotation
    pose[..., :3, 3] = position
    pose[..., 3, 3] = 1
    return pose


def from_quaternion(position: ArrayLike, quaternion: ArrayLike) -> np.ndarray:
    return compose(position, Rotation.from_quat(quaternion).as_matrix())


def from_rotation_vector(position: ArrayLike, vector: ArrayLike) -> np.ndarray:
    return compose(position, Rotation.from_rotvec(vector).as_matrix())


def quaternion_of(pose: np.ndarray) -> np.ndarray:
    """The quaternions (..., 4) of poses. It uses MuJoCo, because scipy's input checks take a hundred times as long."""
    matrices = np.array(pose[..., :3, :3], float).reshape(-1, 9)
    quaternions = np.empty((len(matrices), 4))
    for quaternion, matrix in zip(quaternions, matrices, strict=True):
        mujoco.mju_mat2Quat(quaternion, matrix)
    return quaternions.take((1, 2, 3, 0), axis=1).reshape(*pose.shape[:-2], 4)


def invert(pose: np.ndarray) -> np.ndarray:
    rotation = pose[..., :3, :3].swapaxes(-1, -2)
    return compose(-(rotation @ pose[..., :3, 3:])[..., 0], rotation)


def relative(origin: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """`pose` expressed in the frame `origin`: inv(origin) @ pose."""
    return invert(origin) @ pose


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.linalg.norm(a[..., :3, 3] - b[..., :3, 3], axis=-1)


def angle(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The angle of the rotation between two poses, in radians from 0 to π."""
    chord = np.linalg.norm(a[..., :3, :3] - b[..., :3, :3], axis=(-2, -1))
    return 2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1))


def encode(pose: np.ndarray) -> np.ndarray:
    """(..., 9): the position, then the first two rows of the rotation, which is UMI's convention."""
    return np.concatenate([pose[..., :3, 3], pose[..., 0, :3], pose[..., 1, :3]], axis=-1)


def decode(vector: np.ndarray) -> np.ndarray:
    """Poses from `encode`'s vectors, orthonormalised by Gram-Schmidt. Parallel or zero rows give NaN."""
    vector = np.asarray(vector, float)
    first = _unit(vector[..., 3:6])
    second = _unit(vector[..., 6:9] - first * np.sum(first * vector[..., 6:9], axis=-1, keepdims=True))
    return compose(vector[..., :3], np.stack([first, second, cross(first, second)], axis=-2))


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """As np.cross, which takes several times as long on a few vectors."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def _unit(vector: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(vector, axis=-1, keepdims=True)
    return vector / np.where(length > 1e-6, length, np.nan)
