"""Random numbers that broadcast over pictures, so that every frame of one sample gets the same draw."""

import torch
from torch import Tensor


def uniform(pictures: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return pictures.new_empty(len(pictures), 1, channels, 1, 1).uniform_(low, high)


def chance(pictures: Tensor, probability: float, channels: int = 1) -> Tensor:
    """1 or 0."""
    return (uniform(pictures, 0, 1, channels) < probability).float()


def some(count: int, share: float, device: torch.device) -> Tensor:
    """The indices of a share of the samples, so that no work is spent on the others."""
    return torch.randperm(count, device=device)[: int(share * count + torch.rand(()))]
