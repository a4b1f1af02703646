"""A charger in a clamped power strip. The socket grips its pins by dry friction until they are out."""

import mujoco
import numpy as np

from ami_sim.tasks.expert import CENTRE, SQUEEZE_WIDTH, Clearance, Expert, Intent, Setpoint
from ami_sim.tasks.scene import SOLID, Scene, scatter
from ami_sim.world.arm import DRAWN_ONLY, FIRM_CONTACT, Geom
from ami_sim.world.materials import add_material, banded, grainy, write
from ami_sim.world.meshes import HIDDEN, add_mesh, block, replace_block

CHARGER_SIZE = np.array([0.038, 0.034, 0.040])
CHARGER_MASS = 0.05
CORNER_RADIUS, BEVEL = 0.007, 0.003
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


class UnplugExpert(Expert):
    """Line up, descend, close, pull."""

    _goal = np.empty(0)

    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        if not self._goal.size:
            self._goal = self.aim(data.body("charger"), (0, 0, GRASP_HEIGHT))

    def decide(self, at: Setpoint) -> Intent:
        if at.phase == "pull" or (at.is_at(self._goal) and at.width <= SQUEEZE_WIDTH):
            return self.towards(self._goal, SQUEEZE_WIDTH, "pull", above=LIFT)
        return self.grasp(at, self._goal, SAFE_HEIGHT)

    def clearance(self, at: Setpoint) -> Clearance:
        if at.width < self.stroke:
            return "none"
        return "much" if at.position[2] - self._goal[2] > SAFE_HEIGHT else "little"

    def is_done(self, at: Setpoint) -> bool:
        return at.phase == "pull" and at.position[2] > self._goal[2] + LIFT - 0.005


class UnplugCharger(Scene):
    expert, target, carried = UnplugExpert, "charger", True
    sockets = np.array([(0, y, STRIP_SIZE[2]) for y in (-SOCKET_PITCH, 0, SOCKET_PITCH)])
    """The mouth of each socket, in the strip's frame."""
    demonstrated_sockets: tuple[int, ...] = (1,)
    socket: int
    """The index of the socket that the charger is in."""

    def build(self, spec: mujoco.MjSpec) -> None:
        strip = spec.worldbody.add_body(name="strip", mocap=True)
        top = STRIP_SIZE[2]
        strip.add_geom(
            type=Geom.mjGEOM_BOX, pos=(0, 0, top / 2), size=STRIP_SIZE / 2, rgba=(0.9, 0.9, 0.88, 1), **FIRM_CONTACT
        )
        details = [((0, 0.115, top), (0.012, 0.006, 0.003), (0.8, 0.1, 0.08, 1))]
        details += [((0, -0.3, 0.004), (0.004, 0.17, 0.004), (0.85, 0.85, 0.83, 1))]
        for y in self.sockets[:, 1]:
            details += [((0, y, top), (0.018, 0.016, 0.0006), (0.7, 0.7, 0.69, 1))]
            details += [((0, y + pin, top), (0.005, 0.002, 0.0012), (0.05, 0.05, 0.05, 1)) for pin in (-0.007, 0.007)]
        for position, size, colour in details:
            strip.add_geom(type=Geom.mjGEOM_BOX, pos=position, size=size, rgba=colour, **DRAWN_ONLY)

        charger = add_charger(spec, strip, (0.12, 0.3, 0.62, 1))
        port = {"pos": (0, 0, CHARGER_SIZE[2] / 2), "size": (0.003, 0.007, 0.0005), "rgba": (0, 0, 0, 1)}
        charger.add_geom(name="port", type=Geom.mjGEOM_BOX, **port, **DRAWN_ONLY)

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        model.joint("charger_socket").frictionloss = _FRICTION
        data.mocap_pos[0], data.mocap_quat[0] = np.split(scatter(rng, CENTRE, STRIP_SHIFT), [3])
        self._charger_height = CHARGER_SIZE[2]
        self.move_charger(model, data, self.demonstrated_sockets[0])

    def move_charger(self, model: mujoco.MjModel, data: mujoco.MjData, socket: int) -> None:
        self.socket = socket
        seat(model, data, "charger", self.sockets[socket], self._charger_height)

    def unseen_sockets(self) -> list[int]:
        """The free sockets in which no unperturbed episode has the charger."""
        return [index for index in range(len(self.sockets)) if index not in self.demonstrated_sockets]

    def reshape_charger(self, model: mujoco.MjModel, data: mujoco.MjData, size: np.ndarray, is_round: bool) -> None:
        """Make the charger a box or an upright cylinder of `size` metres, with the same mass and pins."""
        solid, body = model.geom("charger"), model.body("charger")
        for geom in np.flatnonzero(model.geom_bodyid == body.id):
            if model.geom_pos[geom, 2] < -PIN_LENGTH:
                model.geom_pos[geom, 2] = -(size[2] + PIN_LENGTH) / 2
            else:
                model.geom_group[geom] = HIDDEN
        replace_block(model, "charger_shell", block(size, np.inf if is_round else CORNER_RADIUS, BEVEL))
        solid.type = int(Geom.mjGEOM_CYLINDER if is_round else Geom.mjGEOM_BOX)
        solid.size = (size[1] / 2, size[2] / 2, 0) if is_round else size / 2
        # Collision detection skips whatever lies outside these bounds, which only the compiler would update.
        first, count = model.body_bvhadr[body.id], model.body_bvhnum[body.id]
        solid.rbound = radius = np.linalg.norm(size) / 2
        model.geom_aabb[solid.id, 3:] = model.bvh_aabb[first : first + count, 3:] = radius
        self._charger_height = size[2]
        self.move_charger(model, data, self.socket)

    def charger_colour(self, model: mujoco.MjModel) -> np.ndarray:
        return model.geom("charger_shell").rgba[:3]

    def footprint(self, data: mujoco.MjData) -> np.ndarray:
        """Points (N, 2) on the table, along the centre lines of the strip and of every cable."""
        strip = data.body("strip")
        return strip.xpos[:2] + np.outer(np.linspace(-0.47, STRIP_SIZE[1] / 2, 30), strip.xmat[[1, 4]])

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        release_if_out(model, data, "charger")

    def jam(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """Make the socket seize, once the charger has begun to slide out."""
        sliding = bool(data.joint("charger_socket").qpos[0] > 0.001)
        if sliding:
            model.joint("charger_socket").frictionloss = 1000 * PULL_FORCE
        return sliding

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """The pins' tips are 5 cm from the socket's mouth, and both fingers touch the charger."""
        if data.eq_active[model.equality("charger_pins").id]:
            return False
        charger, strip = data.body("charger"), data.body("strip")
        tips = charger.xpos - charger.xmat[2::3] * (self._charger_height / 2 + PIN_LENGTH)
        mouth = strip.xpos + strip.xmat.reshape(3, 3) @ self.sockets[self.socket]
        return self.fingers_on_target(model, data) == 2 and float(np.linalg.norm(tips - mouth)) >= CLEAR_DISTANCE


def add_socket(spec: mujoco.MjSpec, strip: mujoco.MjsBody, name: str, height: float) -> mujoco.MjsBody:
    """Add a free body for a plug, welded to a slide with dry friction that carries it until its pins are out."""
    seated = (0, 0, STRIP_SIZE[2] + height / 2)
    socket = strip.add_body(name=f"{name}_socket", pos=seated, mass=0.01, inertia=[1e-4] * 3, gravcomp=1)
    socket.explicitinertial = True
    socket.add_joint(
        name=socket.name,
        type=mujoco.mjtJoint.mjJNT_SLIDE,
        axis=(0, 0, 1),
        armature=0.5,
        damping=5.0,
        frictionloss=_FRICTION,
        solref_friction=(0.004, 1),
        solimp_friction=(0.9999, 0.9999, 0.001, 0.5, 2),
    )
    plug = spec.worldbody.add_body(name=name, pos=seated)
    plug.add_freejoint(name=name)
    pins = spec.add_equality(
        name=f"{name}_pins",
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=socket.name,
        name2=name,
    )
    pins.data[:11] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0.05)
    pins.solref = (0.005, 1)
    return plug


def add_pins(plug: mujoco.MjsBody, height: float) -> None:
    for y in (-0.007, 0.007):
        position, size = (0, y, -(height + PIN_LENGTH) / 2), (0.003, 0.001, PIN_LENGTH / 2)
        plug.add_geom(type=Geom.mjGEOM_BOX, pos=position, size=size, rgba=(0.75, 0.75, 0.7, 1), **DRAWN_ONLY)


def add_charger(spec: mujoco.MjSpec, strip: mujoco.MjsBody, colour: tuple[float, ...]) -> mujoco.MjsBody:
    """Add the charger as a plain box, and a hidden textured shell with rounded edges that can be shown in its place."""
    charger = add_socket(spec, strip, "charger", CHARGER_SIZE[2])
    charger.add_geom(
        name="charger", type=Geom.mjGEOM_BOX, size=CHARGER_SIZE / 2, mass=CHARGER_MASS, rgba=colour, **SOLID
    )
    add_pins(charger, CHARGER_SIZE[2])
    pixels = banded([(-1, 245), (-0.2, 150), (-0.12, 250), (0.62, 120), (0.68, 240)])
    pixels[46:68, 50:60], pixels[49:65, 53:57] = 25, 170  # The USB port and its tongue.
    write(pixels, "20W", (46, 87), 0.5, 40)
    add_material(spec, "charger", grainy(pixels, np.random.default_rng(0)), specular=0.6)
    shell = block(CHARGER_SIZE, CORNER_RADIUS, BEVEL)
    add_mesh(spec, charger, "charger_shell", shell, material="charger", rgba=colour, group=HIDDEN)
    return charger


def seat(model: mujoco.MjModel, data: mujoco.MjData, name: str, mouth: np.ndarray, height: float) -> None:
    """Put a plug into the socket whose mouth is at `mouth` in the frame of the strip, which has been placed."""
    socket, offset, quaternion = model.body(f"{name}_socket"), np.empty(3), np.empty(4)
    socket.pos = np.add(mouth, (0, 0, height / 2))
    mujoco.mju_rotVecQuat(offset, socket.pos, data.mocap_quat[0])
    mujoco.mju_mulQuat(quaternion, data.mocap_quat[0], socket.quat)
    data.joint(name).qpos = (*(data.mocap_pos[0] + offset), *quaternion)


def release_if_out(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> None:
    if data.joint(f"{name}_socket").qpos[0] > PIN_LENGTH:
        data.eq_active[model.equality(f"{name}_pins").id] = False
