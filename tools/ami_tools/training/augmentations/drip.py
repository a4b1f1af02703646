"""DRIP, Data Reduction with Invariance-Preserving: drop parts of the input, but not what decides the action."""

import torch
from torch import Tensor, nn

PATCH_SIDES = (4, 8, 16, 32)


def drop_channels(signals: Tensor, rate: float) -> Tensor:
    """Zero whole channels of signals (B, history, channels, ...). All frames of a sample get the same draw."""
    shape = (len(signals), 1, signals.shape[2], *[1] * (signals.ndim - 3))
    return signals * (torch.rand(shape, device=signals.device) >= rate)


def drop_patches(signals: Tensor, rate: float, side: int | None = None) -> Tensor:
    """Zero squares of an image, or stretches of a series, in all channels. By default `side` is random each batch."""
    extent = signals.shape[3:]
    if side is None:
        sides = [side for side in PATCH_SIDES if side <= max(min(extent) // 4, PATCH_SIDES[0])]
        side = sides[int(torch.randint(len(sides), ()))]
    kept = torch.rand(len(signals), 1, *(-(-length // side) for length in extent), device=signals.device) >= rate
    return signals * nn.functional.interpolate(kept.float(), extent)[:, None]


def drop_pixels(signals: Tensor, rate: float) -> Tensor:
    return signals * (torch.rand_like(signals[:, :1]) >= rate)


def net_loss(loss: float, blank_loss: float, rate: float, channels: int) -> float:
    """Criterion 6 for channel dropout: the loss without the samples that lost every channel."""
    blank = rate**channels
    return (loss - blank_loss * blank) / (1 - blank)
