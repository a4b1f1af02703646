"""The charger task as a real camera would see it: five sockets, a second plug, textures, shadows and noise."""

from importlib import resources

import cv2
import mujoco
import numpy as np

from ami_core.sensors.images import decompress
from ami_sim.rendering.offscreen import SHADOWLESS
from ami_sim.rendering.sensor import Sensor
from ami_sim.tasks.scene import SOLID
from ami_sim.tasks.unplug_charger import (
    CHARGER_MASS,
    STRIP_SIZE,
    UnplugCharger,
    add_charger,
    add_pins,
    add_socket,
    release_if_out,
    seat,
)
from ami_sim.world import room
from ami_sim.world.arm import FIRM_CONTACT, Geom
from ami_sim.world.materials import add_material, banded, grainy, write
from ami_sim.world.meshes import HIDDEN, SHOWN, add_mesh, block, cable

SOCKET_PITCH = 0.055
HOUSING_SIZE, HOUSING_CENTRE = np.array([0.37, 0.06, STRIP_SIZE[2]]), np.array([-0.035, 0, STRIP_SIZE[2] / 2])
"""The strip runs along x, so the fingers close across it and fit beside a plug in the next socket."""
SWITCH_X = -0.19
PLUG_RADIUS, PLUG_HEIGHT = 0.018, 0.028
MAX_PLUG_LIFT = 0.005
"""The second plug counts as disturbed once it has slid out by this many metres."""

_WHITE, _TEAL, _BLACK, _RED = (0.93, 0.92, 0.88, 1), (0.22, 0.5, 0.58, 1), (0.2, 0.2, 0.21, 1), (0.85, 0.15, 0.1, 1)
_TOP_SHARE = 0.9
_STRIP_CABLE = 0.001 * np.array(
    [(145, 0, 14), (190, 0, 7), (270, 30, 4), (370, 80, 4), (490, 50, 4), (600, 10, 4), (690, 0, -10), (770, 0, -200)]
)
_PLUG_CABLE = 0.001 * np.array(
    [(0, 14, 0), (0, 45, -5), (5, 85, -34), (30, 150, -40), (20, 240, -40), (-40, 320, -40), (-55, 400, -40)]
)
"""Points on each cable, in the frame of the strip and of the plug."""


class UnplugLifelike(UnplugCharger):
    sockets = np.array([(index * SOCKET_PITCH, 0, STRIP_SIZE[2]) for index in range(-2, 3)])
    demonstrated_sockets = (1, 2, 3)
    lamp = room.Lamp(
        direction=room.unit(-0.3, 0.42, -1), diffuse=0.235, ambient=0.17, fill=0.085, specular=0.2, shadows=True
    )
    sensor = Sensor()
    covered_arm = True

    def table(self) -> np.ndarray:
        photo = resources.files("ami_sim.tasks") / "assets" / "table.jpg"
        return decompress(photo.read_bytes(), str(photo))

    def build(self, spec: mujoco.MjSpec) -> None:
        spec.visual.map.shadowclip = 0.55
        for geom in spec.worldbody.geoms:
            if geom.group == SHOWN:
                geom.group = SHADOWLESS
        rng = np.random.default_rng(0)
        spec.add_material(name="plastic", specular=0.5)
        add_material(spec, "strip", grainy(self._strip_print(), rng), specular=0.3)
        add_material(spec, "plug", grainy(banded([(-1, 255), (-0.45, 150), (-0.3, 245), (0.6, 140)], True), rng), 0.6)

        strip = spec.worldbody.add_body(name="strip", mocap=True)
        housing = {"pos": HOUSING_CENTRE, "size": HOUSING_SIZE / 2, "rgba": _WHITE, "group": HIDDEN}
        strip.add_geom(type=Geom.mjGEOM_BOX, **housing, **FIRM_CONTACT)
        shell = block(HOUSING_SIZE, 0.012, 0.004, _TOP_SHARE).moved(HOUSING_CENTRE)
        add_mesh(spec, strip, "strip", shell, material="strip", rgba=_WHITE)
        switch = block((0.014, 0.026, 0.01), 0.003, 0.002).moved((SWITCH_X, 0, STRIP_SIZE[2]))
        add_mesh(spec, strip, "switch", switch, material="plastic", rgba=_RED)
        add_mesh(spec, strip, "strip_cable", cable(_STRIP_CABLE, 0.004), material="plastic", rgba=_WHITE)

        add_charger(spec, strip, _TEAL)
        spec.geom("charger").group, spec.geom("charger_shell").group = HIDDEN, SHOWN

        plug = add_socket(spec, strip, "plug", PLUG_HEIGHT)
        solid = {"size": (PLUG_RADIUS, PLUG_HEIGHT / 2, 0), "mass": CHARGER_MASS, "rgba": _BLACK, "group": HIDDEN}
        plug.add_geom(name="plug", type=Geom.mjGEOM_CYLINDER, **solid, **SOLID)
        shell = block((2 * PLUG_RADIUS, 2 * PLUG_RADIUS, PLUG_HEIGHT), np.inf, 0.006)
        add_mesh(spec, plug, "plug_shell", shell, material="plug", rgba=_BLACK)
        add_mesh(spec, plug, "plug_cable", cable(_PLUG_CABLE, 0.0035), material="plastic", rgba=_BLACK)
        connector = block((0.012, 0.035, 0.012), 0.004, 0.004).moved(_PLUG_CABLE[-1] + (0, 0.012, 0.002))
        add_mesh(spec, plug, "plug_connector", connector, material="plastic", rgba=_BLACK)
        add_pins(plug, PLUG_HEIGHT)

    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        super().place(model, data, rng)
        self.move_charger(model, data, int(rng.choice(self.demonstrated_sockets)))
        self._plug_socket = int(rng.choice([index for index in range(len(self.sockets)) if index != self.socket]))
        model.body("plug_socket").quat = ((1, 0, 0, 0), (0, 0, 0, 1))[rng.integers(2)]  # Its cable leaves either way.
        seat(model, data, "plug", self.sockets[self._plug_socket], PLUG_HEIGHT)
        self._plug_disturbed = False

    def unseen_sockets(self) -> list[int]:
        return [index for index in super().unseen_sockets() if index != self._plug_socket]

    def footprint(self, data: mujoco.MjData) -> np.ndarray:
        axis = HOUSING_CENTRE + np.outer(np.linspace(-0.5, 0.5, 20), (HOUSING_SIZE[0], 0, 0))
        in_strip = np.vstack([axis, cable(_STRIP_CABLE, 0).vertices[:, 0]])
        parts = ((data.body("strip"), in_strip), (data.body("plug"), cable(_PLUG_CABLE, 0).vertices[:, 0]))
        return np.vstack([body.xpos + points @ body.xmat.reshape(3, 3).T for body, points in parts])[:, :2]

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        super().update(model, data)
        release_if_out(model, data, "plug")
        self._plug_disturbed |= bool(data.joint("plug_socket").qpos[0] > MAX_PLUG_LIFT)

    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool:
        """The charger is out and held, and the second plug has stayed in its socket throughout."""
        return not self._plug_disturbed and super().achieved(model, data)

    def _strip_print(self) -> np.ndarray:
        """The strip's texture, at 2 pixels a millimetre: the sockets, the switch's frame and a label."""
        width, height = np.round(2000 * HOUSING_SIZE[:2] / _TOP_SHARE).astype(int).tolist()
        pixels, middle = np.full((height, width, 3), 240, np.uint8), height // 2

        def column(x: float) -> int:
            return round(width / 2 + 2000 * (x - HOUSING_CENTRE[0]))

        for x in map(column, self.sockets[:, 0]):
            for shift, radius, grey in ((0, 42, 205), (0, 39, 120), (3, 34, 165), (5, 29, 196)):
                cv2.circle(pixels, (x - shift, middle - shift), radius, (grey,) * 3, -1, cv2.LINE_AA)
            for side in (-1, 1):
                cv2.circle(pixels, (x, middle + 14 * side), 6, (20,) * 3, -1, cv2.LINE_AA)
                cv2.line(pixels, (x + 30 * side, middle), (x + 38 * side, middle), (90,) * 3, 6)
        x = column(SWITCH_X)
        cv2.rectangle(pixels, (x - 20, middle - 32), (x + 20, middle + 32), (45,) * 3, -1)
        x = column(-0.172)
        cv2.rectangle(pixels, (x, middle - 42), (x + 66, middle + 42), (250, 225, 110), -1)
        for row, text in enumerate(("230 V", "16 A", "3680 W")):
            write(pixels, text, (x + 4, middle - 24 + 18 * row), 0.5, 30)
        pixels[middle + 20 : middle + 38, x + 5 : x + 61][:, np.arange(56) ** 2 % 7 < 2] = 30
        return pixels
