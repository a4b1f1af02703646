"""A true fisheye picture: each pixel's ray, from the calibration, looked up in pinhole renders."""

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.errors import AmiError
from ami_core.lens import Lens
from ami_core.robot import Placement
from ami_sim.rendering import Canvas

MAX_PIXELS = 1920 * 1080
SINGLE_VIEW_REACH = 3.0
"""One pinhole view serves while tan(angle off the axis) stays below this; then five cube faces do."""
RESOLUTION = 0.7
"""Rendered pixels per fisheye pixel at the centre, where a pinhole view is coarsest."""
_FACES = Rotation.from_euler("yx", [[0, 0], [90, 0], [-90, 0], [0, 90], [0, -90]], degrees=True)
_OPTICAL_TO_OPENGL = Rotation.from_euler("x", 180, degrees=True)


class Fisheye:
    def __init__(self, name: str, lens: Lens) -> None:
        if lens.width * lens.height > MAX_PIXELS:
            lens = lens.rescaled(round(lens.width * 1080 / lens.height), 1080)
        self.lens = lens
        pixels = np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1)
        rays = lens.unproject(pixels.astype(float))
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
        self._canvas: Canvas | None = None

    def attach(self, flange: mujoco.MjsBody, mount: Placement) -> None:
        for name, face in self._faces.items():
            x, y, z, w = (Rotation.from_quat(mount.quaternion) * face * _OPTICAL_TO_OPENGL).as_quat()
            fovy = np.degrees(2 * np.arctan(self._reach))
            flange.add_camera(name=name, pos=mount.position, quat=(w, x, y, z), fovy=fovy)

    def render(self, model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
        self._canvas = self._canvas or Canvas(model, self._side, self._side)
        atlas = np.hstack([self._canvas.draw(data, name) for name in self._faces])
        return cv2.remap(atlas, self._map, None, cv2.INTER_LINEAR)

    def upload_textures(self) -> None:
        if self._canvas:
            self._canvas.upload_textures()

    def close(self) -> None:
        if self._canvas:
            self._canvas.close()
            self._canvas = None
