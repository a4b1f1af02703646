"""Operators, which turn a task's expert into action chunks. Both are scripts, and one imitates a person."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_sim.tasks.expert import PERIOD, POINTING_DOWN, SQUEEZE_WIDTH, Expert, Intent, Setpoint
from ami_sim.world.arm import FINGER_SPEED

LOOKAHEAD = 6
SLIP_CHANCE = 0.05
LAST_STEPS = 8
"""The steps for which an operator rests at the end, which teaches a policy to stop."""


class Operator(ABC):
    """Drives the arm through one episode, from the TCP pose `start`."""

    speeds: tuple[float, float]
    """The range, in m/s, from which each episode draws its top speed."""

    def __init__(self, expert: type[Expert], start: np.ndarray, stroke: float, rng: np.random.Generator) -> None:
        self.demonstrating = True
        """False during an injected error. Training skips those stretches."""
        lean = Rotation.from_matrix(start[:3, :3] @ POINTING_DOWN.T).as_rotvec()
        self._path = [Setpoint(start[:3, 3], lean, stroke, np.zeros(3))] * 4
        self._speed = rng.uniform(*self.speeds)
        self._expert = expert(stroke, np.append(rng.normal(0, 0.0015, 3), rng.normal(0, 0.015)))
        self._rng, self._steps_at_end = rng, 0

    @property
    def finished(self) -> bool:
        return self._steps_at_end > LAST_STEPS

    def act(self, now: float, data: mujoco.MjData) -> Chunk:
        """The next chunk. Call it once a period."""
        committed = self._path[1:3]  # The arm is already committed to the present step and the next.
        self._expert.look(data, committed[-1])
        self._path = path = [*committed, *self._plan(committed[-1])]
        self._steps_at_end += self._expert.is_done(path[0])
        rotations = Rotation.from_rotvec([point.lean for point in path]).as_matrix() @ POINTING_DOWN
        targets = poses.compose([point.position + point.tremor for point in path], rotations)
        return Chunk(now, PERIOD * np.arange(len(path)), targets, np.array([point.width for point in path]))

    @abstractmethod
    def _plan(self, at: Setpoint) -> list[Setpoint]:
        """The `LOOKAHEAD` setpoints after `at`. The next call starts from the first of them."""

    def _follow(self, at: Setpoint, intent: Intent, gain: float = 4.0) -> Setpoint:
        """One period of a proportional law, with limits on speed and acceleration. `gain` is in 1/s."""
        wanted = _limited(gain * (intent.position - at.position), min(intent.speed, self._speed))
        velocity = at.velocity + _limited(wanted - at.velocity, 0.08)
        lean = at.lean + PERIOD * _limited(3.0 * (intent.lean - at.lean), 0.7)
        travel = FINGER_SPEED * PERIOD
        width = min(max(intent.width, at.width - travel), at.width + travel)
        return Setpoint(at.position + PERIOD * velocity, lean, width, velocity, intent.phase)


@dataclass(frozen=True)
class Slip:
    """An injected error: a drift in m/s and rad/s for some steps, perhaps with the fingers closing."""

    steps: int
    velocity: np.ndarray
    spin: np.ndarray
    closing: bool

    def after(self, at: Setpoint) -> Setpoint:
        width = max(at.width - FINGER_SPEED * PERIOD * self.closing, min(at.width, SQUEEZE_WIDTH))
        position, lean = at.position + PERIOD * self.velocity, at.lean + PERIOD * self.spin
        return Setpoint(position, lean, width, self.velocity, at.phase)


class IdealOperator(Operator):
    """Follows the expert at once. It injects up to three marked errors, so that the recovery is demonstrated."""

    speeds = (0.15, 0.19)

    def __init__(self, expert: type[Expert], start: np.ndarray, stroke: float, rng: np.random.Generator) -> None:
        super().__init__(expert, start, stroke, rng)
        self._slips_left = int(rng.integers(0, 4))
        self._slip: Slip | None = None

    def _plan(self, at: Setpoint) -> list[Setpoint]:
        self.demonstrating = self._slip is None  # A slip decided in the last call is the motion that begins now.
        self._slip = slip = self._next_slip(at)
        path = []
        for step in range(LOOKAHEAD):
            at = slip.after(at) if slip and step < slip.steps else self._follow(at, self._expert.decide(at))
            path.append(at)
        return path

    def _next_slip(self, at: Setpoint) -> Slip | None:
        rng, scale = self._rng, self._expert.scale
        if self._slip is not None:
            return replace(self._slip, steps=self._slip.steps - 1) if self._slip.steps > 1 else None
        clearance = self._expert.clearance(at)
        chance = SLIP_CHANCE * (1 if clearance == "much" else 3)
        if not self._slips_left or clearance == "none" or rng.random() > chance:
            return None
        self._slips_left -= 1
        if clearance == "much":
            drift = scale * rng.normal(0, (0.07, 0.07, 0.03))
            drift[2] = abs(drift[2])
            return Slip(int(rng.integers(2, 6)), drift, rng.normal(0, (0.1, 0.1, 0.3)), rng.random() < 0.25)
        drift = scale * rng.uniform(-1, 1, 3) * (0.06, 0.05, 0.02)
        return Slip(2, drift, rng.normal(0, (0.05, 0.05, 0.2)), closing=False)


def _limited(vector: np.ndarray, length: float) -> np.ndarray:
    return vector / max(1.0, float(np.linalg.norm(vector)) / length)
