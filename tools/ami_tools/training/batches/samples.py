"""Batches of samples, split into training and validation by episode."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.batches.grasps import GraspLabels, draw_offsets
from ami_tools.training.loop.objective import Batch, BatchSource, split_by_episode
from ami_tools.training.models.images import to_images
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings import Settings

MAX_VALIDATION_SAMPLES = 1024


@dataclass
class Batches(BatchSource):
    """A batch holds `state`, `actions`, the mask `imitate`, and either `image_CAMERA` for each camera or `latent`."""

    samples: SampleCache
    batch_size: int
    validation_share: float
    seed: int
    augmenter: Augmenter | None = None
    latents: RowFile | None = None
    """Several views of each sample, from frozen encoders. They take the place of the images."""
    second_view: bool = False
    """Add `other_latent`, another view of the same sample."""
    grasps: GraspLabels | None = None
    """Adds `landmarks` and `landmark_shift`, and corrects the actions of training batches to match."""

    def __post_init__(self) -> None:
        self.training_rows, held_out = split_by_episode(self.samples.episode, self.validation_share, self.seed)
        self.held_out = [self.samples.keys[episode] for episode in np.unique(self.samples.episode[held_out])]
        self.validation_rows = np.random.default_rng(0).permutation(held_out)[:MAX_VALIDATION_SAMPLES]

    @classmethod
    def of(cls, samples: SampleCache, settings: Settings) -> "Batches":
        size, share, seed = settings.stages.batch_size, settings.data.validation_share, settings.optimiser.seed
        return cls(samples, size, share, seed, grasps=GraspLabels(samples) if settings.model.landmarks else None)

    def __getitem__(self, seed: int) -> Batch:
        rng = np.random.default_rng(seed)
        shares = self._shares if self.latents is None else None
        return self.at(rng.choice(self.training_rows, self.batch_size, p=shares), rng, is_training=True)

    def augmented(self, batch: Batch) -> Batch:
        return self.augmenter(batch) if self.augmenter else batch

    def validation(self) -> Iterator[Batch]:
        for rows in self.split(self.validation_rows):
            if len(rows) > 1:
                yield self.at(rows, np.random.default_rng(0))

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[start : start + self.batch_size] for start in range(0, len(rows), self.batch_size)]

    def at(self, rows: np.ndarray, rng: np.random.Generator, is_training: bool = False) -> Batch:
        arrays = self.samples.batch(rows, images=self.latents is None)
        if self.latents is not None:
            views = len(self.latents) // len(self.samples)
            view = rng.integers(views, size=len(rows))
            arrays["latent"] = self.latents[views * rows + view]
            if self.second_view:
                other = (view + rng.integers(1, views, size=len(rows))) % views
                arrays["other_latent"] = self.latents[views * rows + other]
            if self.grasps:
                arrays |= self.grasps.labels(rows, arrays, self.view_offsets[rows, view])
        elif self.grasps:
            arrays |= self.grasps.labels(rows, arrays, draw_offsets(rng, len(rows)) * is_training)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    @cached_property
    def _shares(self) -> np.ndarray | None:
        """The probability of each training row, or None if all are equal."""
        if not self.grasps:
            return None
        weights = self.grasps.weights(self.training_rows).astype(float)
        return weights / weights.sum()

    @cached_property
    def view_offsets(self) -> np.ndarray:
        assert self.latents is not None
        return offsets_of_views(len(self.samples), len(self.latents) // len(self.samples))


def offsets_of_views(samples: int, views: int) -> np.ndarray:
    """(samples, views, 4): how far the grasp is moved in each cached latent. In the first view it is not."""
    return draw_offsets(np.random.default_rng(0), samples, views) * (np.arange(views) > 0)[:, None]


def encoder_inputs(network: PolicyNetwork, batch: Batch) -> tuple[list[Tensor], Tensor]:
    """Each camera's images in 0..1, and the normalised state, from a recorded or an augmented batch."""
    images = [to_images(image) for image in per_camera(batch, "image_")] or per_camera(batch, "augmented_")
    return images, network.normalised(batch["state"]) * batch.get("kept_state", 1)


def per_camera(batch: Batch, prefix: str) -> list[Tensor]:
    return [value for name, value in batch.items() if name.startswith(prefix)]
