"""Two loose cubes. The smaller goes on the larger, so their sizes tell them apart in any colours."""

import mujoco
import numpy as np

from ami_sim.tasks.expert import CENTRE, SQUEEZE_WIDTH, Clearance, Expert, Intent, Setpoint
from ami_sim.tasks.scene import SOLID, Scene, scatter
from ami_sim.world.arm import Geom

SIDES = {"cube": 0.04, "plinth": 0.05}
COLOURS = {"cube": (0.85, 0.12, 0.1, 1), "plinth": (0.12, 0.62, 0.2, 1)}
SHIFT = (0.08, 0.1)
APART, ABREAST = 0.11, 0.06
"""The cubes' least distance, overall and across the view, so that open fingers fit and neither is hidden."""
RESTING_SPEED = 0.01

GRASP_HEIGHT, DROP = 0.004, 0.006
CARRY_HEIGHT = 0.04
"""The cube's height above its place on the plinth."""
SAFE_HEIGHT = 0.055


class StackExpert(Expert):
    """Grasp the cube, carry it over the plinth, set it down, open and rise."""

    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        if at.phase == "reach" and at.width == self.stroke:
            self._pick = self.aim(data.body("cube"), (0, 0, GRASP_HEIGHT))
            self._place = self.aim(data.body("plinth"), (0, 0, sum(SIDES.values()) / 2 + GRASP_HEIGHT + DROP))
            self._pick[3] = self._place[3] = 0  # The fingers square a loose cube as they close.

    def decide(self, at: Setpoint) -> Intent:
        place = self._place
        if at.phase == "leave" or (at.phase == "carry" and at.is_at(place, within=0.006)):
            return self.towards(place, self.stroke, "leave", above=SAFE_HEIGHT * (at.width > 0.06))
        if at.phase == "carry" or (at.is_at(self._pick) and at.width <= SQUEEZE_WIDTH):
            # It goes sideways only as it gains height, so the cube never strikes the plinth's side.
            lifted = np.clip((at.position[2] - self._pick[2] - 0.015) / 0.04, 0, 1)
            goal = place.copy()
            goal[:2] = at.position[:2] + lifted * (place[:2] - at.position[:2])
            return self.towards(goal, SQUEEZE_WIDTH, "carry", min(at.funnel(place), CARRY_HEIGHT))
        return self.grasp(at, self._pick, SAFE_HEIGHT)

    def clearance(self, at: Setpoint) -> Clearance:
        if at.phase == "carry":
            return (
                "little" if at.position[2] - self._place[2] > 0.015 and at.misalignment(self._place) < 0.04 else "none"
            )
        if at.phase == "leave" or at.width < self.stroke:
            return "none"
        return "much" if at.position[2] - self._pick[2] > SAFE_HEIGHT else "little"

    def is_done(self, at: Setpoint) -> bool:
        return at.phase == "leave" and at.position[2] > self._place[2] + 0.01


class StackCube(Scene):
    expert, target, carried = StackExpert, "cube", True
    start_height = 0.19
    viewpoint = np.array([0.42, 0.0, 0.3])
    looked_at = CENTRE + np.array([0, 0, 0.045])

    def build(self, spec: mujoco.MjSpec) -> None:
        for name, side in SIDES.items():
            body = spec.worldbody.add_body(name=name)
            body.add_freejoint(name=name)
            body.add_geom(name=name, type=Geom.mjGEOM_BOX, size=[side / 2] * 3, rgba=COLOURS[name], **SOLID)

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        gap = np.zeros(2)
        while np.linalg.norm(gap) < APART or abs(gap[1]) < ABREAST:
            for name, side in SIDES.items():
                data.joint(name).qpos = scatter(rng, CENTRE + np.array([0, 0, side / 2]), SHIFT)
            gap = data.joint("cube").qpos[:2] - data.joint("plinth").qpos[:2]

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """The cube rests on the plinth, and no finger touches it."""
        cube, plinth = data.joint("cube"), data.joint("plinth")
        offset = cube.qpos[:3] - plinth.qpos[:3]
        if abs(offset[2] - sum(SIDES.values()) / 2) > 0.003 or np.hypot(*offset[:2]) > SIDES["plinth"]:
            return False
        return bool(np.linalg.norm(cube.qvel[:3]) < RESTING_SPEED) and not self.fingers_on_target(model, data)
