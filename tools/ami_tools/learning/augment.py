"""Random changes to training pictures, on the training device. They are never part of an export."""

import torch
from torch import Tensor

from ami_tools.learning.network import to_pictures
from ami_tools.settings import Settings


def augment(image: Tensor, settings: Settings) -> Tensor:
    """As `to_pictures`, with random changes. Every frame of one sample gets the same draw."""
    pictures = to_pictures(_shifted(image, settings.shift))
    gain = 1 + settings.jitter * (2 * torch.rand(len(image), 1, image.shape[-1], 1, 1, device=image.device) - 1)
    return pictures.mul_(gain).clamp_(max=1)


def _shifted(image: Tensor, share: float) -> Tensor:
    """By whole pixels, up to a share of the height. What leaves at one edge comes back at the other."""
    most = round(share * image.shape[2])
    moves = torch.randint(-most, most + 1, (len(image), 2)).tolist()
    return torch.stack([frames.roll(move, dims=(1, 2)) for frames, move in zip(image, moves, strict=True)])
