"""The scripted expert: a feedback law, rolled out into action chunks, with injected errors to recover from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_sim.world.arm import FINGER_SPEED

PERIOD = 0.1
POINTING_DOWN = np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
LOOKAHEAD = 6
SQUEEZE_WIDTH = 0.01
SLIP_CHANCE = 0.05
LAST_STEPS = 8
"""The steps for which the expert rests at the end, which teaches a policy to stop."""

Clearance = Literal["much", "little", "none"]


@dataclass(frozen=True)
class Setpoint:
    position: np.ndarray
    lean: np.ndarray
    """The rotation vector, in the base frame, from pointing straight down."""
    width: float
    velocity: np.ndarray
    phase: str = "reach"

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
class Slip:
    """An injected error: a drift in m/s and rad/s for some steps, perhaps with the fingers closing."""

    steps: int
    velocity: np.ndarray
    spin: np.ndarray
    closing: bool


class Expert(ABC):
    """A scripted demonstrator. It reads the simulator's state, which a policy never does."""

    def __init__(self, start: np.ndarray, stroke: float, rng: np.random.Generator) -> None:
        self.stroke, self._rng = stroke, rng
        self.demonstrating = True
        """False during an injected error. Training skips those stretches."""
        lean = Rotation.from_matrix(start[:3, :3] @ POINTING_DOWN.T).as_rotvec()
        self._path = [Setpoint(start[:3, 3], lean, stroke, np.zeros(3))] * 4
        self._speed = rng.uniform(0.15, 0.19)
        self._aim_error = np.append(rng.normal(0, 0.0015, 3), rng.normal(0, 0.015))
        self._slips_left = int(rng.integers(0, 4))
        self._slip: Slip | None = None
        self._steps_at_end = 0

    @abstractmethod
    def look(self, data: mujoco.MjData, at: Setpoint) -> None:
        """Read the objects' poses from the simulator."""

    @abstractmethod
    def step(self, at: Setpoint) -> Setpoint:
        """The next setpoint. It must depend only on what an image shows, so that a policy can imitate it."""

    @abstractmethod
    def clearance(self, at: Setpoint) -> Clearance:
        """How much free space there is for an injected error."""

    @abstractmethod
    def is_done(self, at: Setpoint) -> bool: ...

    @property
    def finished(self) -> bool:
        return self._steps_at_end > LAST_STEPS

    def act(self, now: float, data: mujoco.MjData) -> Chunk:
        # The arm is already committed to the present step and the next.
        path = self._path[1:3]
        self.look(data, path[-1])
        # A slip decided in the last call is the motion that begins now.
        self.demonstrating = self._slip is None
        self._slip = slip = self._next_slip(path[-1])
        for step in range(LOOKAHEAD):
            path.append(_slipped(path[-1], slip) if slip and step < slip.steps else self.step(path[-1]))
        self._path = path
        self._steps_at_end += self.is_done(path[0])
        rotations = Rotation.from_rotvec([point.lean for point in path]).as_matrix() @ POINTING_DOWN
        targets = poses.compose([point.position for point in path], rotations)
        return Chunk(now, PERIOD * np.arange(len(path)), targets, np.array([point.width for point in path]))

    def aim(self, body: mujoco.MjData, offset: tuple[float, float, float]) -> np.ndarray:
        """(x, y, z, yaw) of a point in a body's frame, with this episode's aiming error."""
        turn = body.xmat.reshape(3, 3)
        return np.append(body.xpos + turn @ offset, np.arctan2(turn[1, 0], turn[0, 0])) + self._aim_error

    def towards(
        self, at: Setpoint, goal: np.ndarray, width: float, phase: str, above: float = 0.0, speed: float = np.inf
    ) -> Setpoint:
        wanted = _limited(4.0 * (np.add(goal[:3], (0, 0, above)) - at.position), min(speed, self._speed))
        velocity = at.velocity + _limited(wanted - at.velocity, 0.08)
        lean = at.lean + PERIOD * _limited(3.0 * ((0, 0, goal[3]) - at.lean), 0.7)
        travel = FINGER_SPEED * PERIOD
        width = min(max(width, at.width - travel), at.width + travel)
        return Setpoint(at.position + PERIOD * velocity, lean, width, velocity, phase)

    def grasp(self, at: Setpoint, goal: np.ndarray, clear: float) -> Setpoint:
        """Descend along the funnel and close. Closed fingers clear the object from `clear` metres above the goal."""
        if at.is_at(goal):
            return self.towards(at, goal, SQUEEZE_WIDTH, "reach")
        closed = at.width + FINGER_SPEED * PERIOD < self.stroke - 0.02
        return self.towards(at, goal, self.stroke, "reach", max(at.funnel(goal), (clear + 0.01) * closed))

    def _next_slip(self, at: Setpoint) -> Slip | None:
        rng = self._rng
        if self._slip is not None:
            return replace(self._slip, steps=self._slip.steps - 1) if self._slip.steps > 1 else None
        clearance = self.clearance(at)
        if (
            not self._slips_left
            or clearance == "none"
            or rng.random() > SLIP_CHANCE * (1 if clearance == "much" else 3)
        ):
            return None
        self._slips_left -= 1
        if clearance == "much":
            drift = rng.normal(0, (0.07, 0.07, 0.03))
            drift[2] = abs(drift[2])
            return Slip(int(rng.integers(2, 6)), drift, rng.normal(0, (0.1, 0.1, 0.3)), rng.random() < 0.25)
        return Slip(2, rng.uniform(-1, 1, 3) * (0.06, 0.05, 0.02), rng.normal(0, (0.05, 0.05, 0.2)), closing=False)


def _slipped(at: Setpoint, slip: Slip) -> Setpoint:
    width = max(at.width - FINGER_SPEED * PERIOD * slip.closing, min(at.width, SQUEEZE_WIDTH))
    return Setpoint(at.position + PERIOD * slip.velocity, at.lean + PERIOD * slip.spin, width, slip.velocity, at.phase)


def _limited(vector: np.ndarray, length: float) -> np.ndarray:
    return vector / max(1.0, float(np.linalg.norm(vector)) / length)
