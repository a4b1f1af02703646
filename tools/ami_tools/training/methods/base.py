"""The base of every training method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

from accelerate import Accelerator

from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.batches.samples import Batches
from ami_tools.training.checkpoint import Checkpoint
from ami_tools.training.loop.objective import Objective


class StagePlan(NamedTuple):
    objective: Objective
    batches: Batches
    steps: int


@dataclass
class Method(ABC):
    checkpoint: Checkpoint
    """The run that is being trained. It holds the weights of the stages that have finished."""
    batches: Batches
    accelerator: Accelerator
    parent: Checkpoint | None = None
    """The run that is being fine-tuned or distilled."""

    def __post_init__(self) -> None:
        self.settings, self.spaces = self.checkpoint.run.settings, self.checkpoint.run.spaces

    @abstractmethod
    def plan(self, stage: str) -> StagePlan:
        """Build the network of one of the run's stages, and say how to train it."""

    def image_batches(self, stage: str) -> Batches:
        augmenter = Augmenter(self.batches.samples, self.settings.augmentation_in(stage), self.settings.model.zoom)
        return replace(self.batches, augmenter=augmenter)

    def latent_batches(self, latents: RowFile) -> Batches:
        """With no images to encode, a step's cost is mostly fixed, so its batch can be larger."""
        size = max(self.batches.batch_size, self.settings.ami.cached_batch_size)
        second_view = self.settings.experiments.mix_across == "scenes"
        return replace(self.batches, batch_size=size, latents=latents, second_view=second_view)
