"""A rice cooker that stands loose on the table. A button frees its lid, which a spring then throws open."""

import mujoco
import numpy as np

from ami_sim.tasks.expert import CENTRE, Clearance, Expert, Intent, Setpoint
from ami_sim.tasks.scene import SOLID, Scene, scatter
from ami_sim.world.arm import DRAWN_ONLY, Geom

MASS = 2.0
POT_RADIUS, POT_HEIGHT = 0.085, 0.11
LID_THICKNESS, LID_MASS = 0.02, 0.2
POT_CENTRE = 0.155
"""The cooker's frame is under its button, and y points to the pot."""
BUTTON_SIZE = np.array([0.044, 0.036, 0.016])
BUTTON_TOP = 0.105
BUTTON_TRAVEL, RELEASE_TRAVEL = 0.015, 0.005
PRELOAD, RELEASE_FORCE = 4.0, 8.0
"""Newtons on the button: to start it moving, and to free the lid."""
OPEN_ANGLE, MAX_SHIFT = np.radians(60), 0.02
COOKER_SHIFT = 0.08

FINGER_OVERHANG = 0.012
PRESS_DEPTH, PRESS_SPEED = 0.012, 0.05
RETREAT = 0.08


class PressExpert(Expert):
    """Close the fingers, line up, press until the lid jumps, and rise."""

    miss_height = 0.02
    _goal, _opened = np.empty(0), False

    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        self._opened = data.joint("lid").qpos[0] > np.radians(3)
        self._goal = self.aim(data.body("cooker"), (0, 0, BUTTON_TOP + FINGER_OVERHANG - PRESS_DEPTH))

    def decide(self, at: Setpoint) -> Intent:
        goal = self._goal
        if self._opened:
            return self.towards(goal, 0, "rise", above=RETREAT)
        height = at.position[2] - goal[2]
        above = max(1.5 * at.funnel(goal), 0.05 * (at.width > 0.02))
        return self.towards(goal, 0, "reach", above, speed=PRESS_SPEED + 3 * max(height - 0.02, 0))

    def clearance(self, at: Setpoint) -> Clearance:
        height = at.position[2] - self._goal[2]
        return "none" if self._opened or height < 0.03 else "much" if height > 0.06 else "little"

    def is_done(self, at: Setpoint) -> bool:
        return at.phase == "rise" and at.position[2] > self._goal[2] + RETREAT - 0.03


class OpenRicecooker(Scene):
    expert, target = PressExpert, "button"
    start_height = 0.29

    def build(self, spec: mujoco.MjSpec) -> None:
        shell, trim = (0.88, 0.87, 0.83, 1), (0.3, 0.31, 0.34, 1)
        cooker = spec.worldbody.add_body(name="cooker")
        cooker.add_freejoint(name="cooker")
        # A box carries it, since a cylinder rocks on MuJoCo's single contact point.
        foot = (0, 0.095, 0.004)
        cooker.add_geom(type=Geom.mjGEOM_BOX, pos=foot, size=(0.04, 0.12, 0.004), rgba=trim, mass=MASS, **SOLID)
        pot = (0, POT_CENTRE, 0.008, 0, POT_CENTRE, POT_HEIGHT)
        cooker.add_geom(type=Geom.mjGEOM_CYLINDER, fromto=pot, size=(POT_RADIUS, 0, 0), rgba=shell, mass=0, **SOLID)
        ledge = (BUTTON_TOP - BUTTON_SIZE[2] - 0.008) / 2
        cooker.add_geom(
            type=Geom.mjGEOM_BOX, pos=(0, 0.03, 0.008 + ledge), size=(0.04, 0.055, ledge), rgba=shell, mass=0, **SOLID
        )
        bowl = (0, POT_CENTRE, POT_HEIGHT - 0.01, 0, POT_CENTRE, POT_HEIGHT + 0.0005)
        cooker.add_geom(type=Geom.mjGEOM_CYLINDER, fromto=bowl, size=(0.07, 0, 0), rgba=trim, **DRAWN_ONLY)

        button = cooker.add_body(name="button", pos=(0, 0, BUTTON_TOP - BUTTON_SIZE[2] / 2), gravcomp=1)
        stiffness = (RELEASE_FORCE - PRELOAD) / RELEASE_TRAVEL
        button.add_joint(
            name="button",
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(0, 0, -1),
            range=(0, BUTTON_TRAVEL),
            stiffness=stiffness,
            springref=-PRELOAD / stiffness,
            damping=20,
            armature=0.5,
            solref_limit=(0.005, 1),
        )
        button.add_geom(
            name="button", type=Geom.mjGEOM_BOX, size=BUTTON_SIZE / 2, rgba=(0.75, 0.16, 0.12, 1), mass=0.02, **SOLID
        )

        spec.compiler.degree = False
        lid = cooker.add_body(name="lid", pos=(0, POT_CENTRE + POT_RADIUS, POT_HEIGHT + 0.001))
        lid.add_joint(
            name="lid", axis=(-1, 0, 0), range=(0, 1.5), stiffness=0.2, springref=2.0, damping=0.08, armature=0.002
        )
        cover = (0, -POT_RADIUS, 0, 0, -POT_RADIUS, LID_THICKNESS)
        lid.add_geom(
            type=Geom.mjGEOM_CYLINDER,
            fromto=cover,
            size=(POT_RADIUS, 0, 0),
            rgba=(0.62, 0.65, 0.7, 1),
            mass=LID_MASS,
            **SOLID,
        )
        vent = (0, -0.04, LID_THICKNESS, 0, -0.04, LID_THICKNESS + 0.004)
        lid.add_geom(type=Geom.mjGEOM_CYLINDER, fromto=vent, size=(0.016, 0, 0), rgba=trim, **DRAWN_ONLY)
        latch = spec.add_equality(name="latch", type=mujoco.mjtEq.mjEQ_JOINT, name1="lid", solref=(0.005, 1))
        latch.data[:5] = 0

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        data.joint("cooker").qpos = scatter(rng, CENTRE, COOKER_SHIFT)
        mujoco.mj_kinematics(model, data)
        self._placed = self._ends(data)

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        if data.joint("button").qpos[0] > RELEASE_TRAVEL:
            data.eq_active[model.equality("latch").id] = False

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """The lid is open past 60°, and neither end of the cooker has moved 2 cm."""
        if data.joint("lid").qpos[0] <= OPEN_ANGLE:
            return False
        return bool(np.linalg.norm(self._ends(data) - self._placed, axis=1).max() < MAX_SHIFT)

    def _ends(self, data: mujoco.MjData) -> np.ndarray:
        return np.array([data.body("cooker").xpos, data.body("lid").xpos])
