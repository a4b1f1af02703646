"""Geometric augmentations: reproject the image as if the camera had turned and slid, and crop it at random."""

import numpy as np
import torch
from torch import Tensor, nn

from ami_core.policy.monitor import parallax
from ami_core.sensors.intrinsics import Lens
from ami_tools.training.augmentations.draws import random_rows
from ami_tools.training.models.images import middle
from ami_tools.training.settings.groups import AugmentationSettings

MOUNTS, KNOTS = 8192, 11
"""This many camera mounts are drawn in advance, each as an optical flow on a grid of `KNOTS` by `KNOTS`."""


class Remount(nn.Module):
    flows: Tensor
    grid: Tensor
    down: Tensor
    across: Tensor

    def __init__(self, lens: Lens, plane: np.ndarray | None, settings: AugmentationSettings) -> None:
        super().__init__()
        self._settings, last = settings, np.array([lens.width, lens.height]) - 1
        flows = _flows(lens, plane, settings) if settings.remount else np.zeros((1, KNOTS, KNOTS, 2))
        self.register_buffer("flows", torch.tensor(2 * flows / last).float().permute(0, 3, 1, 2).contiguous())
        self.register_buffer("grid", torch.tensor(2 * lens.pixels / last - 1).float().permute(2, 0, 1).contiguous())
        for name, side in (("down", lens.height), ("across", lens.width)):  # Linear interpolation between the knots.
            distances = (torch.linspace(0, KNOTS - 1, side)[:, None] - torch.arange(KNOTS)).abs()
            self.register_buffer(name, (1 - distances).relu())

    def forward(self, whole: Tensor, points: Tensor | None = None, side: int | None = None) -> Tensor:
        """The augmented images, or their middles of that `side`.

        The argument may be changed in place, and `points` (B, N, 2) in −1..1 are.
        """
        count, (height, width), device = len(whole), whole.shape[3:], whole.device
        images = middle(whole, side := side or width).contiguous()
        if len(rows := random_rows(count, self._settings.remount, device)):
            flows = self.flows[torch.randint(MOUNTS, (len(rows),), device=device)]
            grid = middle(self.down @ flows @ self.across.T + self.grid, side)
            # Bicubic, because a blur would tell the network which images have moved.
            moved = nn.functional.grid_sample(whole[rows].flatten(1, 2), grid.movedim(1, 3), "bicubic", "border", True)
            images[rows] = moved.unflatten(1, images.shape[1:3]).clamp_(0, 1)
            if points is not None:
                points[rows] = _carried(points[rows], flows)
        if most := round(self._settings.shift * height):
            padded = nn.functional.pad(images.flatten(1, 2), [most] * 4, "replicate")
            top, left = torch.randint(2 * most + 1, (2, count), device=device)
            crops = padded.unfold(2, side, 1).unfold(3, side, 1)[torch.arange(count, device=device), :, top, left]
            images = crops.unflatten(1, images.shape[1:3])
            if points is not None:
                points += 2 * (most - torch.stack([left, top], 1))[:, None] / points.new_tensor([width - 1, height - 1])
        return images


def _carried(points: Tensor, flows: Tensor) -> Tensor:
    """Where the points end up. A flow says where a pixel comes from, so it is inverted by iteration."""
    moved = points
    for _ in range(3):
        at = moved.nan_to_num()[:, None]
        moved = points - nn.functional.grid_sample(flows, at, "bilinear", "border", True)[:, :, 0].mT
    return moved


def _flows(lens: Lens, plane: np.ndarray | None, settings: AugmentationSettings) -> np.ndarray:
    """(MOUNTS, KNOTS, KNOTS, 2) pixels, from each knot to where it is looked up."""
    rng = np.random.default_rng(0)
    sides = (np.linspace(0, side - 1, KNOTS) for side in (lens.width, lens.height))
    knots = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    rays = lens.unproject(knots)
    outside = np.isnan(rays[:, :1])
    rays = np.where(outside, (0, 0, 1.0), rays)
    if plane is None:  # A fixed camera looks down on a table.
        planes = np.column_stack([np.zeros(MOUNTS), rng.uniform(0, 1.5, MOUNTS), np.ones(MOUNTS)])
    else:
        planes = plane * rng.uniform(0.8, 1.2, (MOUNTS, 1))
    near = parallax.nearness(rays, planes, rng.uniform(1, 3, (MOUNTS, 1)))
    largest = np.repeat([np.radians(settings.remount_turn), settings.remount_travel], 3)
    motions = rng.uniform(-1, 1, (MOUNTS, 6)) * largest
    flows = np.where(outside, 0, parallax.moved(lens, rays, near, motions) - knots)
    return flows.reshape(MOUNTS, KNOTS, KNOTS, 2)
