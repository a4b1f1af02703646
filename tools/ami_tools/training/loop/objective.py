"""What the loop is given: a source of batches, and an objective to minimise on them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]
Losses = dict[str, Tensor]
"""`total` is minimised. The other entries are logged, and must include `loss`, which validation also reports."""


class Objective(nn.Module):
    """Its `forward` maps a `Batch` to `Losses`. Only `network` is saved: auxiliary heads and critics are dropped."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


class BatchSource(torch.utils.data.Dataset, ABC):
    """`source[seed]` is a training batch that depends on the seed alone, so a resumed run sees the same batches."""

    @abstractmethod
    def validation(self) -> Iterator[Batch]: ...

    def augmented(self, batch: Batch) -> Batch:
        """Augment a training batch that is already on the device."""
        return batch


def split_by_episode(episode: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows. Frames of one episode are near copies, so an episode is never split."""
    count = int(episode.max()) + 1
    held = min(max(round(share * count), 1), count - 1) if share else 0
    held_out = np.isin(episode, np.random.default_rng(seed).permutation(count)[:held])
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
