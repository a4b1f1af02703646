"""A box, clamped to the table, whose lid stands open. Its hinge is stiff: the lid falls only from 50°."""

import mujoco
import numpy as np

from ami_sim.tasks.expert import CENTRE, Clearance, Expert, Intent, Setpoint
from ami_sim.tasks.scene import SOLID, Scene, scatter
from ami_sim.world.arm import Geom

BOX_SIZE = np.array([0.07, 0.11, 0.05])
WALL, LID_MASS = 0.005, 0.1
OPEN_ANGLE, FALLING_ANGLE, CLOSED_ANGLE = np.radians([105, 50, 5])
BOX_SHIFT = (0.13, 0.1)
"""With a wider lid or a smaller shift, a blind sweep shuts it too often."""

PUSH_HEIGHT = BOX_SIZE[2] + 0.072
"""The TCP's height during the push. The fingertips pass about half way up the lid."""
BEHIND, PAST = 0.075, -0.1
"""Where the push begins and ends, along the box's y axis from the hinge."""
OVER_THE_LID = 0.075


class PushExpert(Expert):
    """Close the fingers, go down behind the lid, and push it over."""

    miss_height = 0.065

    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        self._start, self._end = (
            self.aim(data.body("box"), (0, BOX_SIZE[1] / 2 + along, PUSH_HEIGHT)) * (1, 1, 1, 0)
            for along in (BEHIND, PAST)
        )

    def decide(self, at: Setpoint) -> Intent:
        if at.phase == "push" or at.is_at(self._start, within=0.015):
            return self.towards(self._end, 0, "push")
        return self.towards(self._start, 0, "reach", min(1.5 * at.funnel(self._start), OVER_THE_LID + 0.02))

    def clearance(self, at: Setpoint) -> Clearance:
        if at.phase == "push":
            return "none"
        return "much" if at.position[2] - PUSH_HEIGHT > OVER_THE_LID else "little"

    def is_done(self, at: Setpoint) -> bool:
        return at.phase == "push" and at.is_at(self._end)


class CloseBox(Scene):
    expert, target = PushExpert, "lid"
    start_height = 0.26
    looked_at = CENTRE + np.array([0, -0.02, 0.08])
    viewpoint = np.array([0.46, -0.2, 0.36])

    def build(self, spec: mujoco.MjSpec) -> None:
        x, y, z = BOX_SIZE / 2
        box = spec.worldbody.add_body(name="box", mocap=True)
        panels = [((0, 0, WALL / 2), (x, y, WALL / 2))]
        for side in (-1, 1):
            panels += [((side * (x - WALL / 2), 0, z), (WALL / 2, y, z))]
            panels += [((0, side * (y - WALL / 2), z), (x, WALL / 2, z))]
        for position, size in panels:
            box.add_geom(type=Geom.mjGEOM_BOX, pos=position, size=size, rgba=(0.16, 0.36, 0.62, 1), **SOLID)
        spec.compiler.degree = False
        lid = box.add_body(name="lid", pos=(0, y, 2 * z))
        lid.add_joint(
            name="lid",
            axis=(-1, 0, 0),
            range=(0, OPEN_ANGLE + 0.3),
            frictionloss=LID_MASS * 9.81 * y * np.cos(FALLING_ANGLE),
            damping=0.004,
            armature=0.0005,
            solref_friction=(0.004, 1),
            solimp_friction=(0.9999, 0.9999, 0.001, 0.5, 2),
            solref_limit=(0.005, 1),
        )
        lid.add_geom(
            name="lid",
            type=Geom.mjGEOM_BOX,
            pos=(0, -y, WALL / 2 + 0.001),
            size=(x, y, WALL / 2),
            rgba=(0.85, 0.2, 0.16, 1),
            mass=LID_MASS,
            **SOLID,
        )

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        data.mocap_pos[0], data.mocap_quat[0] = np.split(scatter(rng, CENTRE - (0, 0.04, 0), BOX_SHIFT), [3])
        data.joint("lid").qpos = OPEN_ANGLE

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        return bool(data.joint("lid").qpos[0] < CLOSED_ANGLE)
