"""Depth networks: RGB images (B, H, W, 3) in 0..255 to relative inverse depth (B, H, W)."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from ami_tools.training.models.images import as_imagenet

STUDENT_WIDTHS = (16, 32, 48, 64)
STUDENT_STRIDE = 2 ** len(STUDENT_WIDTHS)


class Transformer(nn.Module):
    """A transformers Depth Anything model."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def fix_size(self, size: int) -> "Transformer":
        """Resize the position embeddings once, and not in every run."""
        embeddings, side = self.model.backbone.embeddings, size // self.model.config.patch_size
        tokens = torch.empty(1, 1 + side**2, embeddings.position_embeddings.shape[-1])
        resized = embeddings.interpolate_pos_encoding(tokens, size, size).detach().contiguous()
        embeddings.position_embeddings = nn.Parameter(resized, requires_grad=False)
        return self

    def forward(self, images: Tensor) -> Tensor:
        depth = self.model(_planes(images)).predicted_depth.float()
        return 1 / depth.clamp(min=1e-3) if self.model.config.depth_estimation_type == "metric" else depth


class Student(nn.Module):
    """A small U-Net. Its narrowest level also sees the mean of the whole image."""

    def __init__(self) -> None:
        super().__init__()
        first, last = STUDENT_WIDTHS[0], STUDENT_WIDTHS[-1]
        self.stem = _block(3, first, 2)
        self.down = nn.ModuleList(nn.Sequential(_block(a, b, 2), _block(b, b)) for a, b in pairwise(STUDENT_WIDTHS))
        self.whole = nn.Conv2d(last, last, 1)
        self.up = nn.ModuleList(_block(wide, narrow) for wide, narrow in pairwise(STUDENT_WIDTHS[::-1]))
        self.head = nn.Conv2d(first, 1, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        maps, skips = self.stem(_planes(images)), []
        for block in self.down:
            skips.append(maps)
            maps = block(maps)
        maps = maps + self.whole(maps.mean((2, 3), keepdim=True))
        for block in self.up:
            maps = _doubled(block(maps)) + skips.pop()
        return _doubled(self.head(maps).float())[:, 0]


def _planes(images: Tensor) -> Tensor:
    return as_imagenet(images.float().permute(0, 3, 1, 2) / 255)


def _block(before: int, after: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, 3, stride, 1)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _doubled(maps: Tensor) -> Tensor:
    return nn.functional.interpolate(maps, scale_factor=2, mode="bilinear")
