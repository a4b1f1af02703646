"""Applies a perturbation to a compiled MuJoCo model, and undoes it."""

import colorsys

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.episodes.task import KNOWN_FACTORS
from ami_sim.perturbations import Perturbation, draws, everyday
from ami_sim.tasks.scene import Scene
from ami_sim.tasks.unplug_charger import UnplugCharger
from ami_sim.world.materials import set_texture

_EDITED = ("body_pos", "body_quat", "geom_rgba", "tex_data", "mesh_vert", "mesh_normal", "bvh_aabb")
_EDITED_SHAPES = ("geom_type", "geom_size", "geom_pos", "geom_group", "geom_rbound", "geom_aabb")


class SceneEditor:
    """Each factor is the method of its name. Only `socket` and `object_shape` affect the physics."""

    def __init__(
        self, scene: Scene, model: mujoco.MjModel, data: mujoco.MjData, cameras: list[str], objects: np.ndarray
    ) -> None:
        """`cameras` are the names of the cameras' bodies, and `objects` are the ids of the task's geoms."""
        self._scene, self._model, self._data, self._cameras = scene, model, data, cameras
        self._nominal = {name: getattr(model, name).copy() for name in (*_EDITED, *_EDITED_SHAPES)}
        colours, part = np.unique(model.geom_rgba[objects], axis=0, return_inverse=True)
        self._parts = [objects[part.ravel() == index] for index in range(len(colours))]
        self.sensor = scene.sensor
        """The cameras' sensor in this episode, or None if their images are perfect."""

    def restore(self) -> None:
        for name, values in self._nominal.items():
            getattr(self._model, name)[:] = values
        self._scene.lamp.apply(self._model)
        self.sensor = self._scene.sensor

    def apply(self, perturbation: Perturbation, seed: int) -> None:
        """Change a restored scene whose objects have been placed. Each factor has its own random stream."""
        for index, factor in enumerate(KNOWN_FACTORS):
            if factor in perturbation.factors:
                getattr(self, f"_{factor}")(perturbation, np.random.default_rng([seed, 1, index]))

    @property
    def _charger_scene(self) -> UnplugCharger:
        assert isinstance(self._scene, UnplugCharger)
        return self._scene

    def _camera_pose(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        for body in map(self._model.body, self._cameras):
            shift, turn = draws.draw_camera_shift(perturbation.level, bool(body.parentid[0]), rng)
            nominal = Rotation.from_quat(np.roll(body.quat, -1))
            body.pos += nominal.apply(shift)
            body.quat = np.roll((nominal * turn).as_quat(), 1)

    def _floor_texture(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        for name in ("floor", "walls"):
            set_texture(self._model, name, draws.draw_surface(perturbation, rng))

    def _lighting(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        lamp = self._scene.lamp
        gains, direction = draws.draw_light(perturbation.level, lamp.direction, rng)
        lamp._replace(direction=direction, shadows=lamp.shadows or perturbation.level == "hard").apply(
            self._model, gains
        )

    def _object_appearance(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        colours = self._model.geom_rgba
        for geoms in self._parts:
            if perturbation.level == "hard":
                colours[geoms, :3] = rng.random(3)
            else:
                hue, saturation, value = colorsys.rgb_to_hsv(*colours[geoms[0], :3])
                # ±20% of the furthest that a hue can go, which is half way round.
                hue, value = (hue + rng.uniform(-0.1, 0.1)) % 1, min(value * rng.uniform(0.8, 1.2), 1)
                colours[geoms, :3] = colorsys.hsv_to_rgb(hue, saturation, value)

    def _table_texture(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        set_texture(self._model, "table", draws.draw_surface(perturbation, rng))

    def _socket(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        scene = self._charger_scene
        scene.move_charger(self._model, self._data, int(rng.choice(scene.unseen_sockets())))

    def _object_shape(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        everyday.change_charger(self._charger_scene, self._model, self._data, perturbation.level, rng)

    def _clutter(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        everyday.scatter_clutter(self._charger_scene, self._model, self._data, perturbation.level, rng)

    def _sensor(self, perturbation: Perturbation, rng: np.random.Generator) -> None:
        self.sensor = everyday.draw_sensor(perturbation.level, rng)
