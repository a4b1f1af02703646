"""A camera with any calibrated lens: it renders pinhole views, and remaps them along each pixel's ray."""

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.sensors.intrinsics import Lens
from ami_sim.rendering.offscreen import OffscreenRenderer

MAX_PIXELS = 1920 * 1080
SINGLE_VIEW_REACH = 3.0
"""The largest tan(angle off the axis) for one pinhole view. A wider lens takes five faces of a cube map."""
RESOLUTION = 0.7
"""Rendered pixels per image pixel at the centre, where a pinhole view is coarsest."""
_FACES = Rotation.from_euler("yx", [[0, 0], [90, 0], [-90, 0], [0, 90], [0, -90]], degrees=True)
_OPTICAL_TO_OPENGL = Rotation.from_euler("x", 180, degrees=True)


class SimulatedCamera:
    def __init__(self, name: str, lens: Lens) -> None:
        if lens.width * lens.height > MAX_PIXELS:
            lens = lens.rescaled(round(lens.width * 1080 / lens.height), 1080)
        self.name, self.lens = name, lens
        rays = lens.unproject(lens.pixels)
        seen = np.isfinite(rays[..., 0]) & (rays[..., 2] > -0.55)
        if not seen.any():
            raise AmiError(f"no pixel of camera '{name}' sees anything. Check its calibration.")
        rays[~seen] = (0, 0, 1)
        reach = np.abs(rays[..., :2] / np.maximum(rays[..., 2:], 1e-6)).max()
        faces = _FACES[:1] if reach < SINGLE_VIEW_REACH else _FACES
        self._reach = 1.01 * float(reach) if reach < SINGLE_VIEW_REACH else 1.02
        self._faces = {f"{name}/{i}": faces[i] for i in range(len(faces))}
        self._side = 4 * round(self._reach * lens.fy * RESOLUTION / 2)

        local = np.einsum("hwi,fij->fhwj", rays, faces.as_matrix())
        face = local[..., 2].argmax(axis=0)
        ray = np.take_along_axis(local, face[None, ..., None], axis=0)[0]
        self._map = ((ray[..., :2] / ray[..., 2:] / self._reach + 1) * self._side / 2 - 0.5).astype(np.float32)
        self._map[..., 0] += face * self._side
        self._map[~seen] = -10
        self._to_depth = np.where(seen & (rays[..., 2] > 0), rays[..., 2] / ray[..., 2], np.nan).astype(np.float32)
        self._renderer: OffscreenRenderer | None = None

    def attach(self, parent: mujoco.MjsBody, pose: np.ndarray) -> None:
        """Mount the camera on its own body, which a perturbation may move. `pose` is the optical frame in `parent`."""
        body = parent.add_body(name=body_name(self.name), pos=pose[:3, 3], quat=np.roll(poses.quaternion_of(pose), 1))
        for name, face in self._faces.items():
            fovy = np.degrees(2 * np.arctan(self._reach))
            body.add_camera(name=name, quat=np.roll((face * _OPTICAL_TO_OPENGL).as_quat(), 1), fovy=fovy)

    def render(self, model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
        atlas = np.hstack([self._renderer_for(model).draw(data, name) for name in self._faces])
        return cv2.remap(atlas, self._map, None, cv2.INTER_LINEAR)

    def flow(self, model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
        """The angular velocity, and the linear velocity over the height above the table: (6,) in the optical frame."""
        body, velocity = data.body(body_name(self.name)), np.empty(6)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body.id, velocity, 1)
        velocity[3:] /= max(body.xpos[2], 0.05)
        return velocity

    def render_depth(self, model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
        """Depth in metres along the optical axis, and NaN where the lens sees nothing ahead."""
        atlas = np.hstack([self._renderer_for(model).draw_depth(data, name) for name in self._faces])
        return cv2.remap(atlas, self._map, None, cv2.INTER_NEAREST) * self._to_depth

    def upload_assets(self) -> None:
        if self._renderer:
            self._renderer.upload_assets()

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
            self._renderer = None

    def _renderer_for(self, model: mujoco.MjModel) -> OffscreenRenderer:
        self._renderer = self._renderer or OffscreenRenderer(model, self._side, self._side)
        return self._renderer


def body_name(camera: str) -> str:
    return f"camera/{camera}"


def looking_at(point: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The pose (4, 4) of the optical frame of an upright camera at `point + offset` that looks at `point`."""
    forward = -offset / np.linalg.norm(offset)
    right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
    return poses.compose(point + offset, np.column_stack([right, np.cross(forward, right), forward]))
