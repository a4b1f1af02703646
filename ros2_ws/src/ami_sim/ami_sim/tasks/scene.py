"""What the cell needs of a task: its objects, their placement, and a judge that reads the physics."""

from abc import ABC, abstractmethod

import mujoco
import numpy as np

from ami_core.chunks import Chunk

EXPERT_PERIOD = 0.1


class Expert(ABC):
    """A scripted operator. It reads the simulator's state, which a policy never does."""

    demonstrating = True
    """False while it is making a mistake on purpose. Training skips those stretches."""
    finished = False

    @abstractmethod
    def act(self, now: float, data: mujoco.MjData) -> Chunk: ...


class Scene(ABC):
    hold_seconds = 0.5
    """How long `achieved` must last to count as a success."""

    @abstractmethod
    def build(self, spec: mujoco.MjSpec) -> None: ...

    @abstractmethod
    def place(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> np.ndarray:
        """Lay out the objects for an episode, and return the TCP's start pose."""

    @abstractmethod
    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Advance any mechanism that MuJoCo does not model by itself."""

    @abstractmethod
    def achieved(self, model: mujoco.MjModel, data: mujoco.MjData) -> bool: ...

    @abstractmethod
    def expert(self, start: np.ndarray, stroke: float, rng: np.random.Generator) -> Expert: ...
