"""The `Policy` interface: named images and a named state in, a chunk of actions out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.policy.outcome import JudgeCalibration, Judgement
from ami_core.policy.spaces import Spaces
from ami_core.robot import Gripper


class PolicyFailure(AmiError):
    """A policy cannot answer now, as when its server is lost. The arm stops, and the policy may be asked again."""


class PolicySpec(Spaces):
    """What a policy takes and gives: its cameras, `state_shapes`, histories, action space, horizon and rate."""

    prefix_steps: int = 0
    """The steps of `Observation.prefix`. With 0 the policy takes no prefix."""
    start_width: float = 0.0
    """The gripper's width in metres at the start of a demonstration, when it holds nothing."""
    measured_widths: bool = False
    """Whether it was trained on measured widths, so that the robot must add `gripper.squeeze` to its commands."""
    judge: JudgeCalibration | None = None
    """Set if its chunks carry a `judgement`."""

    def commanded_widths(self, widths: np.ndarray, gripper: Gripper) -> np.ndarray:
        """The policy's widths in metres, less the gripper's squeeze if they hold none."""
        return gripper.squeezed(widths, self.start_width) if self.measured_widths else widths


@dataclass(frozen=True)
class Observation:
    """One input of a policy. Histories are oldest first, and their entries are 1 / `spec.rate` seconds apart."""

    images: Mapping[str, np.ndarray]
    """By camera, uint8 RGB (image_history, H, W, 3), as `View.prepare` gives it. Depth is a fourth channel."""
    state: Mapping[str, np.ndarray]
    """For each name and shape in `spec.state_shapes`, (state_history, *shape)."""
    prefix: np.ndarray | None = None
    """(prefix_steps, A + 1): the actions from step 1 on, each followed by 1 if the arm is already committed to it."""


@dataclass(frozen=True)
class ActionChunk:
    """One output of a policy. `spec.chunk` turns its actions into the time-stamped poses that the executor takes."""

    actions: np.ndarray
    """(horizon, A) in `spec.action_space`, or in the dataset's own units if `spec.raw`. Step 0 is the present."""
    novelty: np.ndarray | None = None
    """(cameras, 2): the scene monitor's scores for colours and for pixel ranges. Over 1 is out of distribution."""
    inputs: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The model's inputs besides the images. A roll-out records them, so that the chunk can be computed again."""
    model_seconds: float = 0.0
    """The time that the model took."""
    judgement: Judgement | None = None
    """The task's `progress`, the probability that it is `done`, and the `risk` of failure."""


class Policy(Protocol):
    """Anything that maps observations to action chunks. Use one from a single thread."""

    @property
    def spec(self) -> PolicySpec: ...

    def reset(self, seed: int) -> None:
        """Begin an episode. After the same seed, the same observations should give the same chunks."""

    def infer(self, observation: Observation) -> ActionChunk:
        """Compute the actions that follow an observation."""
