"""Batches that depend on the step's number alone, so that a resumed run sees the very same ones."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.methods.objectives import Batch
from ami_tools.training.settings import Settings

MAX_VALIDATION_SAMPLES = 1024


def split_by_episode(episode: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows. Frames of one episode are near copies, so an episode is never split."""
    count = int(episode.max()) + 1
    held = min(max(round(share * count), 1), count - 1) if share else 0
    held_out = np.isin(episode, np.random.default_rng(seed).permutation(count)[:held])
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


class Source(torch.utils.data.Dataset, ABC):
    """Indexed by a seed, it gives a training batch."""

    @abstractmethod
    def validation(self) -> Iterator[Batch]: ...

    def augmented(self, batch: Batch) -> Batch:
        """Of a training batch, once it is on the device."""
        return batch


@dataclass
class Batches(Source):
    samples: SampleCache
    settings: Settings
    augmenter: Augmenter | None = None
    latents: RowFile | None = None
    """Several views of each sample, from frozen encoders. They stand in for the images."""

    def __post_init__(self) -> None:
        settings = self.settings
        self.training_rows, held_out = split_by_episode(self.samples.episode, settings.validation_share, settings.seed)
        self.held_out = [self.samples.keys[episode] for episode in np.unique(self.samples.episode[held_out])]
        self.validation_rows = np.random.default_rng(0).permutation(held_out)[:MAX_VALIDATION_SAMPLES]

    def __getitem__(self, seed: int) -> Batch:
        rng = np.random.default_rng(seed)
        return self.at(rng.choice(self.training_rows, self.settings.batch_size), rng)

    def augmented(self, batch: Batch) -> Batch:
        return self.augmenter(batch) if self.augmenter else batch

    def validation(self) -> Iterator[Batch]:
        for rows in self.pieces(self.validation_rows):
            if len(rows) > 1:
                yield self.at(rows, np.random.default_rng(0))

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        size = self.settings.batch_size
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def at(self, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        arrays = self.samples.batch(rows, images=self.latents is None)
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if self.latents is not None:
            views = len(self.latents) // len(self.samples)
            view = rng.integers(views, size=len(rows))
            batch["latent"] = torch.from_numpy(self.latents[views * rows + view])
            if self.settings.mix_across == "scenes":
                other = (view + rng.integers(1, views, size=len(rows))) % views
                batch["other_latent"] = torch.from_numpy(self.latents[views * rows + other])
        return batch
