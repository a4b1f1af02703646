"""The scene monitor: how much of an image is unlike every image of the demonstrations.

It looks at the pixels, and not at the policy's latent, which is trained to overlook the very changes it must report.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ami_core.policy.monitor.baseline import summarise
from ami_core.sensors.images import View
from ami_tools.training.augmentations.palette import LEVELS, bins_of
from ami_tools.training.batches import Batches

SLACK = 8
"""Levels by which a pixel may pass its range in the demonstrations."""
MARGIN, LEAST_SHARES = 1.25, (0.001, 0.01)
"""The thresholds lie this far above the worst held-out image. A policy grasps a few millimetres from where its
demonstrator did, which takes up to 1% of the pixels out of their range."""
MOST_STARTS = 200


class Monitor(nn.Module):
    """Of one camera."""

    strange: Tensor
    low: Tensor
    high: Tensor
    threshold: Tensor
    reference: Tensor

    def __init__(self, view: View) -> None:
        super().__init__()
        size = (view.lens.height, view.lens.width)
        self.register_buffer("strange", torch.ones(LEVELS**3))
        self.register_buffer("low", torch.full((*size, 3), 255.0))
        self.register_buffer("high", torch.zeros(*size, 3))
        self.register_buffer("threshold", torch.tensor(LEAST_SHARES))
        self.register_buffer("reference", torch.zeros(*size, 6))

    def forward(self, images: Tensor) -> Tensor:
        """(N, 2) from images (N, H, W, 3) in 0..255, over their thresholds: the share of the pixels whose colour no
        demonstration had, and of those that left their own range."""
        strange = self.strange.index_select(0, bins_of(images / 255).flatten()).view(len(images), -1)
        astray = (torch.maximum(self.low - images, images - self.high).amax(3) > SLACK).float().flatten(1)
        return torch.stack([strange.mean(1), astray.mean(1)], dim=1) / self.threshold

    def learn(self, batches: Batches, camera: str) -> None:
        """Take in the training images, beside any that it knows, and set the threshold on the held-out ones."""

        def images(rows: np.ndarray) -> Tensor:
            return torch.from_numpy(batches.samples.batch(rows)[f"image_{camera}"][:, -1, ..., :3]).float()

        seen = torch.zeros(LEVELS**3)
        for piece in map(images, batches.pieces(batches.training_rows)):
            seen[bins_of(piece / 255).flatten()] = 1
            self.low, self.high = torch.minimum(self.low, piece.amin(0)), torch.maximum(self.high, piece.amax(0))
        self.strange *= 1 - seen
        held_out = np.setdiff1d(np.arange(len(batches.samples)), batches.training_rows)
        if len(held_out):
            worst = torch.cat([self(images(rows)) for rows in batches.pieces(held_out)]).amax(0) * self.threshold
            self.threshold = MARGIN * worst + torch.tensor(LEAST_SHARES)
        if not self.reference.any():
            starts = np.unique(batches.samples.episode, return_index=True)[1][:MOST_STARTS]
            self.reference = torch.from_numpy(summarise(images(starts).numpy()))
