"""The base of a task's scripted expert: a feedback law from the present setpoint to an intent."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np

from ami_sim.world.arm import FINGER_SPEED

PERIOD = 0.1
CENTRE = np.array([0.5, 0.13, 0.0])
"""The centre of the UR5e's working area on the table, in metres in the base frame."""
POINTING_DOWN = np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
SQUEEZE_WIDTH = 0.01

Clearance = Literal["much", "little", "none"]


@dataclass(frozen=True)
class Setpoint:
    position: np.ndarray
    lean: np.ndarray
    """The rotation vector, in the base frame, from pointing straight down."""
    width: float
    velocity: np.ndarray
    phase: str = "reach"
    tremor: np.ndarray | float = 0.0
    """Metres that are added to the commanded position, and that the expert does not see."""

    def misalignment(self, goal: np.ndarray) -> float:
        """The horizontal distance in metres from a goal (x, y, z, yaw), plus 5 cm for each radian of rotation."""
        turn = np.linalg.norm((0, 0, goal[3]) - self.lean)
        return float(np.linalg.norm(goal[:2] - self.position[:2]) + 0.05 * turn)

    def funnel(self, goal: np.ndarray) -> float:
        """The height in metres to keep above a goal, which grows with the misalignment."""
        return float(np.clip(2.5 * (self.misalignment(goal) - 0.006), 0, 0.12))

    def is_at(self, goal: np.ndarray, within: float = 0.01) -> bool:
        return self.misalignment(goal) < within and abs(self.position[2] - goal[2]) < within


@dataclass(frozen=True)
class Intent:
    """Where an expert wants the TCP and the fingers to go next."""

    goal: np.ndarray
    """A position (3,) in the base frame."""
    above: float
    """The height in metres to keep above the goal for now."""
    lean: np.ndarray
    width: float
    phase: str
    speed: float

    @property
    def position(self) -> np.ndarray:
        return np.add(self.goal, (0, 0, self.above))


class Expert(ABC):
    """How to solve one task. It reads the simulator's state, which a policy never does."""

    centre = CENTRE
    scale = 1.0
    """Of the detours, the injected errors and the spread of the start, for a smaller arm."""
    miss_height = 0.04
    """A try that is aimed this many metres too high misses, and disturbs nothing."""

    def __init__(self, stroke: float, aim_error: np.ndarray) -> None:
        """`aim_error` is added to each goal (x, y, z, yaw) that it reads from the simulator."""
        self.stroke, self._aim_error = stroke, aim_error

    @abstractmethod
    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        """Read the objects' poses from the simulator."""

    @abstractmethod
    def decide(self, at: Setpoint) -> Intent:
        """What to do next. It must depend only on what an image shows, so that a policy can imitate it."""

    @abstractmethod
    def clearance(self, at: Setpoint) -> Clearance:
        """How much free space there is for an injected error."""

    @abstractmethod
    def is_done(self, at: Setpoint) -> bool: ...

    def aim(self, body: mujoco.MjData, offset: tuple[float, float, float]) -> np.ndarray:
        """(x, y, z, yaw) of a point in a body's frame, with this episode's aiming error."""
        turn = body.xmat.reshape(3, 3)
        return np.append(body.xpos + turn @ offset, np.arctan2(turn[1, 0], turn[0, 0])) + self._aim_error

    def towards(self, goal: np.ndarray, width: float, phase: str, above: float = 0.0, speed: float = np.inf) -> Intent:
        """The intent to point straight down at a goal (x, y, z, yaw), at no more than `speed` m/s."""
        return Intent(goal[:3], above, np.array([0, 0, goal[3]]), width, phase, speed)

    def grasp(self, at: Setpoint, goal: np.ndarray, clear: float) -> Intent:
        """Descend along the funnel and close. Closed fingers clear the object from `clear` metres above the goal."""
        if at.is_at(goal):
            return self.towards(goal, SQUEEZE_WIDTH, "reach")
        closed = at.width + FINGER_SPEED * PERIOD < self.stroke - 0.02
        return self.towards(goal, self.stroke, "reach", max(at.funnel(goal), (clear + 0.01) * closed))
