"""Where an image's pixels go when its camera moves on the mount.

A single image has no depth, so a plane approximates the scene. Lengths are shares of the distance to the work: to the
TCP for a wrist camera, and to the middle of the view for a fixed one.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.robot.rig import Rig
from ami_core.sensors.intrinsics import Lens

NEAREST = 3.0


def gripper_plane(rig: Rig | None, camera: str) -> np.ndarray | None:
    """The plane through the tool's axis that faces a wrist camera, as n with n·ray = 1 / distance along the ray."""
    if rig is None or camera not in rig.camera_mounts:
        return None
    tcp = poses.relative(rig.camera_mounts[camera].matrix(), rig.tcp.matrix())
    point, axis = tcp[:3, 3], tcp[:3, 2]
    foot = point - axis * (point @ axis)
    return foot * np.linalg.norm(point) / max(foot @ foot, 1e-6)


def nearness(rays: np.ndarray, plane: np.ndarray, furthest: np.ndarray | float) -> np.ndarray:
    """(..., N): 1 / distance along rays (N, 3), which end on the planes (..., 3) or at `furthest`."""
    return np.clip(plane @ rays.T, 1 / furthest, NEAREST)


def moved(lens: Lens, rays: np.ndarray, near: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Pixels (..., N, 2) of the points on rays (N, 3), after motions (..., 6): rotation vector, translation."""
    turns = Rotation.from_rotvec(motion[..., :3]).as_matrix()
    return lens.project((rays + near[..., None] * motion[..., None, 3:]) @ turns)
