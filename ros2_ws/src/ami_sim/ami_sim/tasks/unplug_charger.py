"""A charger in a clamped power strip. The socket grips its pins by dry friction until they are out."""

import mujoco
import numpy as np

from ami_sim.tasks.expert import SQUEEZE_WIDTH, Clearance, Expert, Setpoint
from ami_sim.tasks.scene import CENTRE, SOLID, Scene, scatter
from ami_sim.world.arm import DRAWN_ONLY, FIRM_CONTACT, Geom

CHARGER_SIZE = np.array([0.038, 0.034, 0.040])
CHARGER_MASS = 0.05
PULL_FORCE = 10.0
PIN_LENGTH = 0.016
CLEAR_DISTANCE = 0.05
STRIP_SIZE = np.array([0.055, 0.26, 0.03])
SOCKET_PITCH = 0.075

STRIP_SHIFT = 0.08

GRASP_HEIGHT = 0.004
"""The TCP's height above the charger's centre."""
SAFE_HEIGHT = 0.045
"""The height above the grasp at which the fingertips clear the charger's top."""
LIFT = 0.12

_FRICTION = PULL_FORCE - CHARGER_MASS * 9.81
_SEATED = np.array([0, 0, STRIP_SIZE[2] + CHARGER_SIZE[2] / 2])


class UnplugExpert(Expert):
    """Line up, descend, close, pull."""

    _goal = np.empty(0)

    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        if not self._goal.size:
            self._goal = self.aim(data.body("charger"), (0, 0, GRASP_HEIGHT))

    def step(self, at: Setpoint) -> Setpoint:
        if at.phase == "pull" or (at.is_at(self._goal) and at.width <= SQUEEZE_WIDTH):
            return self.towards(at, self._goal, SQUEEZE_WIDTH, "pull", above=LIFT)
        return self.grasp(at, self._goal, SAFE_HEIGHT)

    def clearance(self, at: Setpoint) -> Clearance:
        if at.width < self.stroke:
            return "none"
        return "much" if at.position[2] - self._goal[2] > SAFE_HEIGHT else "little"

    def is_done(self, at: Setpoint) -> bool:
        return at.phase == "pull" and at.position[2] > self._goal[2] + LIFT - 0.005


class UnplugCharger(Scene):
    expert, target, carried = UnplugExpert, "charger", True

    def build(self, spec: mujoco.MjSpec) -> None:
        strip = spec.worldbody.add_body(name="strip", mocap=True)
        top = STRIP_SIZE[2]
        strip.add_geom(
            type=Geom.mjGEOM_BOX, pos=(0, 0, top / 2), size=STRIP_SIZE / 2, rgba=(0.9, 0.9, 0.88, 1), **FIRM_CONTACT
        )
        details = [((0, 0.115, top), (0.012, 0.006, 0.003), (0.8, 0.1, 0.08, 1))]
        details += [((0, -0.3, 0.004), (0.004, 0.17, 0.004), (0.85, 0.85, 0.83, 1))]
        for y in (-SOCKET_PITCH, 0, SOCKET_PITCH):
            details += [((0, y, top), (0.018, 0.016, 0.0006), (0.7, 0.7, 0.69, 1))]
            details += [((0, y + pin, top), (0.005, 0.002, 0.0012), (0.05, 0.05, 0.05, 1)) for pin in (-0.007, 0.007)]
        for position, size, colour in details:
            strip.add_geom(type=Geom.mjGEOM_BOX, pos=position, size=size, rgba=colour, **DRAWN_ONLY)

        # The socket is a slide with dry friction, which carries the charger until its pins are out.
        socket = strip.add_body(name="socket", pos=_SEATED, mass=0.01, inertia=[1e-4] * 3, gravcomp=1)
        socket.explicitinertial = True
        socket.add_joint(
            name="socket",
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(0, 0, 1),
            armature=0.5,
            damping=5.0,
            frictionloss=_FRICTION,
            solref_friction=(0.004, 1),
            solimp_friction=(0.9999, 0.9999, 0.001, 0.5, 2),
        )
        charger = spec.worldbody.add_body(name="charger", pos=_SEATED)
        charger.add_freejoint(name="charger")
        charger.add_geom(
            name="charger",
            type=Geom.mjGEOM_BOX,
            size=CHARGER_SIZE / 2,
            mass=CHARGER_MASS,
            rgba=(0.12, 0.3, 0.62, 1),
            **SOLID,
        )
        port = (0, 0, CHARGER_SIZE[2] / 2)
        charger.add_geom(type=Geom.mjGEOM_BOX, pos=port, size=(0.003, 0.007, 0.0005), rgba=(0, 0, 0, 1), **DRAWN_ONLY)
        for y in (-0.007, 0.007):
            pin = (0, y, -(CHARGER_SIZE[2] + PIN_LENGTH) / 2)
            size = (0.003, 0.001, PIN_LENGTH / 2)
            charger.add_geom(type=Geom.mjGEOM_BOX, pos=pin, size=size, rgba=(0.75, 0.75, 0.7, 1), **DRAWN_ONLY)
        pins = spec.add_equality(
            name="pins", type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_BODY, name1="socket", name2="charger"
        )
        pins.data[:11] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0.05)
        pins.solref = (0.005, 1)

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        model.joint("socket").frictionloss = _FRICTION
        position, quaternion = np.split(scatter(rng, CENTRE, STRIP_SHIFT), [3])
        data.mocap_pos[0], data.mocap_quat[0] = position, quaternion
        data.joint("charger").qpos = (*(position + _SEATED), *quaternion)

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        if data.joint("socket").qpos[0] > PIN_LENGTH:
            data.eq_active[model.equality("pins").id] = False

    def jam(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """Make the socket seize, once the charger has begun to slide out."""
        sliding = bool(data.joint("socket").qpos[0] > 0.001)
        if sliding:
            model.joint("socket").frictionloss = 1000 * PULL_FORCE
        return sliding

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """The pins' tips are 5 cm from the socket's mouth, and both fingers touch the charger."""
        if data.eq_active[model.equality("pins").id]:
            return False
        charger = data.body("charger")
        tips = charger.xpos - charger.xmat[2::3] * (CHARGER_SIZE[2] / 2 + PIN_LENGTH)
        held = self.fingers_on_target(model, data) == 2
        return held and float(np.linalg.norm(tips - data.mocap_pos[0] - (0, 0, STRIP_SIZE[2]))) >= CLEAR_DISTANCE
