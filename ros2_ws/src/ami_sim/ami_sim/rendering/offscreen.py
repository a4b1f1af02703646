"""Off-screen rendering that needs no display: EGL on an NVIDIA card, OSMesa otherwise."""

import atexit
import ctypes.util
import importlib
import os
from pathlib import Path

import cv2
import mujoco
import numpy as np

from ami_core.common.errors import AmiError

EXPOSURE = 2.2
"""OpenGL clips light before it meets a texture. So the lamps are dim and the image is amplified,
and a lamp turned up burns out bright surfaces as it would on a real sensor."""
SHADOWLESS = 1
"""The geom group that receives shadows and casts none. A large surface that casts them speckles itself under OSMesa."""


def backend() -> str:
    """The OpenGL back end for this machine. `MUJOCO_GL=egl` or `osmesa` overrides it."""
    chosen = os.environ.get("MUJOCO_GL", "").lower()
    if chosen not in ("egl", "osmesa"):
        chosen = "egl" if Path("/dev/nvidiactl").exists() and ctypes.util.find_library("EGL_nvidia") else "osmesa"
    if chosen == "osmesa" and not ctypes.util.find_library("OSMesa"):
        raise AmiError("the simulator renders with OSMesa, which is missing. Run: sudo apt-get install libosmesa6")
    return chosen


class OffscreenRenderer:
    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        name = backend()
        os.environ["PYOPENGL_PLATFORM"] = name
        os.environ.setdefault("LP_NUM_THREADS", "0")  # Worker threads only contend with the other nodes.
        self._model = model
        self._gl = importlib.import_module(f"mujoco.{name}").GLContext(width, height)
        self._gl.make_current()
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, maxgeom=500)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._shadowless = set(np.flatnonzero(model.geom_group == SHADOWLESS).tolist())
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        atexit.register(self.close)  # Left to the collector, it would outlive the OpenGL module.

    def upload_textures(self) -> None:
        self._gl.make_current()
        for texture in range(self._model.ntex):
            mujoco.mjr_uploadTexture(self._model, self._context, texture)

    def upload_assets(self) -> None:
        """Upload the textures and the meshes again, after a perturbation may have changed them."""
        self.upload_textures()
        for mesh in range(self._model.nmesh):
            mujoco.mjr_uploadMesh(self._model, self._context, mesh)

    def draw(self, data: mujoco.MjData, camera: str) -> np.ndarray:
        """The RGB image of a camera of the model."""
        self._render(data, camera)
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return cv2.convertScaleAbs(cv2.flip(pixels, 0), alpha=EXPOSURE)

    def draw_depth(self, data: mujoco.MjData, camera: str) -> np.ndarray:
        """Depth in metres along that camera's axis."""
        self._render(data, camera)
        buffer = np.empty((self._viewport.height, self._viewport.width), np.float32)
        mujoco.mjr_readPixels(None, buffer, self._viewport, self._context)
        near, far = (self._model.stat.extent * z for z in (self._model.vis.map.znear, self._model.vis.map.zfar))
        return (near / (1 - buffer[::-1].astype(float) * (1 - near / far))).astype(np.float32)

    def close(self) -> None:
        """Free the OpenGL objects while their own context is current, or another renderer's would be freed."""
        atexit.unregister(self.close)
        self._gl.make_current()
        self._context.free()
        self._gl.free()
        del self._gl  # Its own finaliser frees it again, and must not wait for the interpreter's end.

    def _render(self, data: mujoco.MjData, camera: str) -> None:
        view = mujoco.MjvCamera()
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self._model.camera(camera).id
        self._gl.make_current()
        mujoco.mjv_updateScene(self._model, data, self._options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        if self._shadowless:
            for geom in self._scene.geoms[: self._scene.ngeom]:
                if geom.objid in self._shadowless:
                    geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # MuJoCo leaves decor out of the shadow map.
        mujoco.mjr_render(self._viewport, self._scene, self._context)
