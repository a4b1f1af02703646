"""What the two cameras see of a Meta-World scene, and the factors that change it. Nothing here affects the physics."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import Lens
from ami_sim.perturbations import Perturbation
from ami_sim.perturbations.draws import draw_camera_shift, draw_light, draw_surface
from ami_sim.rendering.offscreen import EXPOSURE, OffscreenRenderer

SIDE = 224
FACTORS = ("camera_pose", "lighting", "table_texture")
_DOWN = np.array([0.0, 0.0, -1.0])


class Camera(NamedTuple):
    source: str
    """Meta-World's name for it."""
    field_of_view: float
    """Degrees, across and down."""
    roll: float
    """Degrees about its axis."""
    on_wrist: bool

    @property
    def view(self) -> View:
        focal, centre = SIDE / 2 / math.tan(math.radians(self.field_of_view / 2)), (SIDE - 1) / 2
        return View(
            lens=Lens(width=SIDE, height=SIDE, fx=focal, fy=focal, cx=centre, cy=centre, k=(0,) * 5, model="plumb_bob")
        )


CAMERAS = {"wrist": Camera("gripperPOV", 140, 0, True), "front": Camera("corner4", 60, 180, False)}
"""Meta-World mounts its corner cameras upside down."""


class Cameras:
    """Renders without shadows, reflections and multisampling, which are 20 times slower in software."""

    def __init__(self, model: mujoco.MjModel, marker: str | None) -> None:
        """Every site is hidden but `marker`."""
        self._model, self._data = model, mujoco.MjData(model)
        model.light_castshadow[:], model.mat_reflectance[:], model.vis.quality.offsamples = False, 0, 0
        for camera in CAMERAS.values():
            model.camera(camera.source).fovy = camera.field_of_view
        model.site_group[:] = 1
        if marker:
            model.site(marker).group = 0
        skies = np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX).tolist()
        for sky in skies:  # No light falls on it.
            self._pixels(sky)[:] = self._pixels(sky) / EXPOSURE
        headlight = model.vis.headlight
        colours = [model.light_diffuse, model.light_specular, headlight.ambient, headlight.diffuse, headlight.specular]
        self._lights = [(colour, colour / EXPOSURE) for colour in colours]
        self._directions, self._table = model.light_dir.copy(), self._pixels(model.texture("T_table").id)
        self._wood, self._uploaded = self._table.copy(), self._table.copy()

    def perturb(self, perturbation: Perturbation, seed: int) -> None:
        """Restore the nominal scene, then change it. Each factor has its own random stream."""
        level, rngs = perturbation.level, {f: np.random.default_rng([seed, 1, FACTORS.index(f)]) for f in FACTORS}
        colour, direction = np.ones(3), _DOWN
        if "lighting" in perturbation.factors:
            colour, direction = draw_light(level, _DOWN, rngs["lighting"])
        for light, nominal in self._lights:
            light[:] = nominal * colour
        self._model.light_dir[:] = Rotation.align_vectors([direction], [_DOWN])[0].apply(self._directions)
        self._table[:] = self._wood
        if "table_texture" in perturbation.factors:
            side = self._table.shape[1]
            surface = np.ascontiguousarray(draw_surface(perturbation, rngs["table_texture"]))
            self._table.reshape(-1, side, side, 3)[:] = cv2.resize(surface, (side, side))
        self._shifts = {
            name: draw_camera_shift(level, camera.on_wrist, rngs["camera_pose"])
            for name, camera in CAMERAS.items()
            if "camera_pose" in perturbation.factors
        }

    def render(self, state: mujoco.MjData, name: str) -> np.ndarray:
        """A uint8 RGB image (SIDE, SIDE, 3). It is posed on a copy, since tasks keep views into their own data."""
        model, data, camera = self._model, self._data, CAMERAS[name]
        data.qpos, data.mocap_pos, data.mocap_quat = state.qpos, state.mocap_pos, state.mocap_quat
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(model, data)
        pose, (shift, turn) = data.camera(camera.source), self._shifts.get(name, (np.zeros(3), Rotation.identity()))
        nominal = Rotation.from_matrix(pose.xmat.reshape(3, 3)) * Rotation.from_euler("z", camera.roll, degrees=True)
        pose.xpos, pose.xmat = pose.xpos + nominal.apply(shift), (nominal * turn).as_matrix().ravel()
        if not np.array_equal(self._uploaded, self._table):
            self._renderer.upload_textures()
            self._uploaded = self._table.copy()
        return self._renderer.draw(data, camera.source)

    @cached_property
    def _renderer(self) -> OffscreenRenderer:
        return _MarkerRenderer(self._model, SIDE, SIDE)

    def _pixels(self, texture: int) -> np.ndarray:
        """A view (H, W, channels) into the model."""
        model = self._model
        shape = (model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture])
        return model.tex_data[model.tex_adr[texture] :][: math.prod(shape)].reshape(shape)


class _MarkerRenderer(OffscreenRenderer):
    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        super().__init__(model, width, height)
        self._options.sitegroup[0] = 1
