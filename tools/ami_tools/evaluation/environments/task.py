"""`GymnasiumTask`, the adapter that says what a policy may see of a Gymnasium environment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ami_core.common.errors import AmiError


class GymnasiumTask(ABC):
    """Subclass it, set `rate` and `time_limit`, and define `make` and `state`. docs/environments.md has an example.

    The environment's action space must be a `Box` of one dimension. Actions are clipped to it.
    """

    rate: float
    """The environment's steps a second."""
    time_limit: float
    """Seconds."""
    cameras: tuple[str, ...] = ()
    """The names that `image` takes, as the demonstrations name them."""
    steps_per_chunk: int = 8
    """How many of the environment's steps follow each chunk before the policy is asked again."""
    interpolates: bool = False
    """Whether actions are position targets, so that a policy with a lower rate may be interpolated linearly."""
    factors: tuple[str, ...] = ()
    """The perturbations that `reset` can apply."""
    suite_defaults: Mapping[str, int] = {}
    """The `seed` and `episodes` of trials, where the task has a protocol of its own."""

    @property
    def name(self) -> str:
        """In trial logs and reports."""
        return type(self).__name__

    @cached_property
    def env(self) -> Any:
        """What `make` gave. Each process makes one, and keeps it for all of its episodes."""
        return self.make()

    @abstractmethod
    def make(self) -> Any:
        """A new `gymnasium.Env`."""

    @abstractmethod
    def state(self, observation: Any) -> ArrayLike:
        """The vector (S,) that the policy gets. Leave out whatever a real robot could not measure."""

    def image(self, observation: Any, camera: str) -> np.ndarray:
        """A uint8 RGB frame (H, W, 3) of any size. It is asked for only when it is needed."""
        return self.env.render()

    def succeeded(self, observation: Any, info: Mapping[str, Any]) -> bool:
        """Asked after each step. The first True ends the episode."""
        for key in ("is_success", "success"):
            if key in info:
                return bool(info[key])
        raise AmiError(f"the steps of {self.name} report neither 'is_success' nor 'success'. Define its `succeeded`.")

    def score(self, reward: float) -> float | None:
        """A measure of progress after a step, if the task has one. An episode's score is its highest."""
        return None

    def reset(self, seed: int, perturbation: Any) -> Any:
        """The first observation. `perturbation` is None, or holds only factors that the task lists."""
        return self.env.reset(seed=seed)[0]
