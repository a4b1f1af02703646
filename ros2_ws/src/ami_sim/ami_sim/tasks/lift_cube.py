"""A loose cube for the SO-101 to pick up."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from ami_sim.tasks.expert import SQUEEZE_WIDTH, Clearance, Expert, Intent, Setpoint
from ami_sim.tasks.scene import SOLID, Scene, scatter
from ami_sim.world import room
from ami_sim.world.arm import Geom
from ami_sim.world.so101 import So101

CENTRE = np.array([0.23, 0.0, 0.0])
SIDE, SHIFT = 0.025, (0.04, 0.08)
PLASTIC: dict[str, Any] = {"rgba": (0.85, 0.12, 0.1, 1), "friction": (0.4, 0.005, 0.0001), "priority": 1}
LIFTED = 0.04
"""Metres by which the cube must rise."""

GRASP_HEIGHT, SAFE_HEIGHT, HOVER, SPEED = 0.007, 0.03, 0.06, 0.08
BESIDE = 0.008
"""It aims this far to the hinged jaw's side, since that jaw would press a distant cube into the table."""


class LiftExpert(Expert):
    """Grasp the cube across two of its faces, and lift it."""

    centre, scale = CENTRE, 0.5

    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        if at.phase == "reach" and at.width == self.stroke:
            self._pick = self.aim(data.body("cube"), (0, BESIDE, GRASP_HEIGHT))

    def decide(self, at: Setpoint) -> Intent:
        if at.phase == "lift" or (at.is_at(self._pick) and at.width <= SQUEEZE_WIDTH):
            return self.towards(self._pick, SQUEEZE_WIDTH, "lift", HOVER, SPEED)
        intent = self.grasp(at, self._pick, SAFE_HEIGHT)
        return replace(intent, above=min(intent.above, HOVER), speed=SPEED)

    def clearance(self, at: Setpoint) -> Clearance:
        if at.phase == "lift" or at.width < self.stroke:
            return "none"
        return "much" if at.position[2] - self._pick[2] > SAFE_HEIGHT else "little"

    def is_done(self, at: Setpoint) -> bool:
        return at.phase == "lift" and at.position[2] > self._pick[2] + HOVER - 0.005


class LiftCube(Scene):
    expert, target, arm, carried = LiftExpert, "cube", So101, True
    start_height = 0.095
    viewpoint = np.array([0.3, 0.0, 0.25])
    looked_at = CENTRE + np.array([0, 0, 0.04])

    def build(self, spec: mujoco.MjSpec) -> None:
        body = spec.worldbody.add_body(name="cube")
        body.add_freejoint(name="cube")
        body.add_geom(name="cube", type=Geom.mjGEOM_BOX, size=[SIDE / 2] * 3, **PLASTIC, **SOLID)
        spec.camera(room.OVERVIEW).pos = (0.5, -0.28, 0.28)

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        data.joint("cube").qpos = scatter(rng, CENTRE + np.array([0, 0, SIDE / 2]), SHIFT)

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """The cube is up, between both fingers."""
        return bool(data.joint("cube").qpos[2] > SIDE / 2 + LIFTED) and self.fingers_on_target(model, data) == 2
