"""Random numbers that broadcast over images, so that every frame of one sample gets the same draw."""

import torch
from torch import Tensor


def uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return images.new_empty(len(images), 1, channels, 1, 1).uniform_(low, high)


def chance(images: Tensor, probability: float, channels: int = 1) -> Tensor:
    """1 with this probability, and otherwise 0."""
    return (uniform(images, 0, 1, channels) < probability).float()


def random_rows(count: int, share: float, device: torch.device) -> Tensor:
    """The indices of a share of the samples, so that no work is spent on the others."""
    return torch.randperm(count, device=device)[: int(share * count + torch.rand(()))]
