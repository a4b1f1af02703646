"""A scripted operator for the charger: line up, descend, close, pull. It slips now and then, and recovers."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core import poses
from ami_core.chunks import Chunk
from ami_sim.arm import FINGER_SPEED
from ami_sim.tasks.scene import EXPERT_PERIOD as PERIOD
from ami_sim.tasks.scene import Expert

POINTING_DOWN = np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
LOOKAHEAD = 6
SQUEEZE_WIDTH = 0.01
GRASP_HEIGHT = 0.004
"""Of the TCP above the charger's centre."""
SAFE_HEIGHT = 0.045
"""Above the grasp, where the fingertips clear the charger's top."""
LIFT = 0.12
SLIP_CHANCE = 0.05


@dataclass(frozen=True)
class Setpoint:
    position: np.ndarray
    lean: np.ndarray
    """The rotation vector, in the base frame, from pointing straight down."""
    width: float
    velocity: np.ndarray
    pulling: bool = False


@dataclass(frozen=True)
class Slip:
    steps: int
    velocity: np.ndarray
    spin: np.ndarray
    closing: bool


class UnplugExpert(Expert):
    def __init__(self, start: np.ndarray, stroke: float, rng: np.random.Generator) -> None:
        self._rng, self._stroke = rng, stroke
        lean = Rotation.from_matrix(start[:3, :3] @ POINTING_DOWN.T).as_rotvec()
        self._path = [Setpoint(start[:3, 3], lean, stroke, np.zeros(3))] * 4
        self._speed = rng.uniform(0.15, 0.19)
        self._aim_error = np.append(rng.normal(0, 0.0015, 3), rng.normal(0, 0.015))
        self._slips_left = int(rng.integers(0, 4))
        self._slip: Slip | None = None
        self._goal: np.ndarray | None = None
        self._steps_at_top = 0

    def act(self, now: float, data: mujoco.MjData) -> Chunk:
        if self._goal is None:
            charger = data.body("charger")
            yaw = np.arctan2(charger.xmat[3], charger.xmat[0])
            self._goal = np.append(charger.xpos + np.array([0, 0, GRASP_HEIGHT]), yaw) + self._aim_error
        goal = self._goal
        # The arm is already committed to the present step and the next.
        path = self._path[1:3]
        # A slip decided in the last call is the motion that begins now.
        self.demonstrating = self._slip is None
        self._slip = self._next_slip(path[-1], goal)
        for step in range(LOOKAHEAD):
            slipping = self._slip is not None and step < self._slip.steps
            path.append(self._slipped(path[-1], self._slip) if self._slip and slipping else self._step(path[-1], goal))
        self._path = path
        self._steps_at_top += bool(path[0].position[2] > goal[2] + LIFT - 0.005 and path[0].pulling)
        self.finished = self._steps_at_top > 8
        rotations = Rotation.from_rotvec([point.lean for point in path]).as_matrix() @ POINTING_DOWN
        targets = poses.compose([point.position for point in path], rotations)
        return Chunk(now, PERIOD * np.arange(len(path)), targets, np.array([point.width for point in path]))

    def _step(self, at: Setpoint, goal: np.ndarray) -> Setpoint:
        """One period of a feedback law, so that what it does next can be told from the picture."""
        target, turn = goal[:3].copy(), np.array([0, 0, goal[3]]) - at.lean
        pulling = at.pulling
        miss = np.linalg.norm(target[:2] - at.position[:2]) + 0.05 * np.linalg.norm(turn)
        in_place = miss < 0.01 and abs(at.position[2] - target[2]) < 0.01
        if pulling or in_place:
            width = max(at.width - FINGER_SPEED * PERIOD, SQUEEZE_WIDTH)
            pulling |= at.width <= SQUEEZE_WIDTH
            target[2] += LIFT * pulling
        else:
            width = min(at.width + FINGER_SPEED * PERIOD, self._stroke)
            # A funnel: the further off to the side, or the less open the fingers, the higher it stays.
            height = np.clip(2.5 * (miss - 0.006), 0, 0.12)
            target[2] += max(height, SAFE_HEIGHT + 0.01) if width < self._stroke - 0.02 else height
        velocity = at.velocity + _limited(_limited(4.0 * (target - at.position), self._speed) - at.velocity, 0.08)
        lean = at.lean + PERIOD * _limited(3.0 * turn, 0.7)
        return Setpoint(at.position + PERIOD * velocity, lean, width, velocity, pulling)

    def _next_slip(self, at: Setpoint, goal: np.ndarray) -> Slip | None:
        rng = self._rng
        if self._slip is not None:
            return replace(self._slip, steps=self._slip.steps - 1) if self._slip.steps > 1 else None
        high = at.position[2] - goal[2] > SAFE_HEIGHT
        if not self._slips_left or at.width < self._stroke or rng.random() > SLIP_CHANCE * (1 if high else 3):
            return None
        self._slips_left -= 1
        if high:
            drift = rng.normal(0, (0.07, 0.07, 0.03))
            drift[2] = abs(drift[2])
            return Slip(int(rng.integers(2, 6)), drift, rng.normal(0, (0.1, 0.1, 0.3)), rng.random() < 0.25)
        return Slip(2, rng.uniform(-1, 1, 3) * (0.06, 0.05, 0.02), rng.normal(0, (0.05, 0.05, 0.2)), closing=False)

    def _slipped(self, at: Setpoint, slip: Slip) -> Setpoint:
        width = max(at.width - FINGER_SPEED * PERIOD * slip.closing, SQUEEZE_WIDTH)
        return Setpoint(at.position + PERIOD * slip.velocity, at.lean + PERIOD * slip.spin, width, slip.velocity)


def _limited(vector: np.ndarray, length: float) -> np.ndarray:
    return vector / max(1.0, float(np.linalg.norm(vector)) / length)
