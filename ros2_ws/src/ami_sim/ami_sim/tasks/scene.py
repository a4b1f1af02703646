"""The base of a simulated task: its objects, their placement, and a success check that reads the physics."""

from abc import ABC, abstractmethod
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_sim.rendering.sensor import Sensor
from ami_sim.tasks.expert import CENTRE, POINTING_DOWN, Expert
from ami_sim.world import room
from ami_sim.world.arm import FINGERS, FIRM_CONTACT, SimulatedArm
from ami_sim.world.ur5e import Ur5e

START_SHIFT, START_TURN = np.array([0.05, 0.05, 0.04]), np.radians([5, 5, 15])
SCATTER_DEGREES = 30
SOLID: dict[str, Any] = {"conaffinity": 1, **FIRM_CONTACT}


class Scene(ABC):
    expert: type[Expert]
    target: str
    """The geom that the fingers have to reach."""
    arm: type[SimulatedArm] = Ur5e
    carried = False
    """Whether the gripper picks the target up, and so can drop it."""
    hold_seconds = 0.5
    """How long `achieved` must last to count as a success."""
    start_height = 0.25
    viewpoint = np.array([0.5, 0.0, 0.35])
    """The position of a fixed camera relative to `looked_at`, in metres."""
    looked_at = CENTRE + np.array([0, 0, 0.07])
    lamp = room.Lamp()
    sensor: Sensor | None = None
    """The flaws of the cameras, or None for perfect images."""
    covered_arm = False
    """Whether the arm is drawn with textured covers, and not as its collision primitives."""

    def table(self) -> np.ndarray:
        """The RGB uint8 texture of the table's top."""
        return room.wood(np.random.default_rng(0), np.array([0.66, 0.49, 0.32]))

    @abstractmethod
    def build(self, spec: mujoco.MjSpec) -> None: ...

    @abstractmethod
    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        """Place the objects for an episode."""

    @abstractmethod
    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool: ...

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:  # noqa: B027
        """Advance any mechanism that MuJoCo does not model by itself."""

    def start_pose(self, rng: np.random.Generator) -> np.ndarray:
        lean = Rotation.from_euler("xyz", rng.uniform(-START_TURN, START_TURN)).as_matrix()
        shift = self.expert.scale * rng.uniform(-START_SHIFT, START_SHIFT)
        position = np.add(self.expert.centre, (0, 0, self.start_height)) + shift
        return poses.compose(position, lean @ POINTING_DOWN)

    def fingers_on_target(self, model: mujoco.MjModel, data: mujoco.MjData) -> int:
        target = model.geom(self.target).id
        touching = {geom for pair in data.contact.geom.tolist() if target in pair for geom in pair}
        return sum(model.geom(finger).id in touching for finger in FINGERS)


def scatter(rng: np.random.Generator, centre: np.ndarray, shift: float | tuple[float, float]) -> np.ndarray:
    """A random pose on the table as a free joint's qpos (7,), up to `shift` metres from `centre` in x and y."""
    position = centre + np.append(rng.uniform(np.negative(shift), shift, 2), 0)
    half_turn = np.radians(rng.uniform(-SCATTER_DEGREES, SCATTER_DEGREES)) / 2
    return np.array([*position, np.cos(half_turn), 0, 0, np.sin(half_turn)])
