"""The scene monitor: how much of an image is unlike every image of the demonstrations.

It looks at the pixels, and not at the policy's latent, which is trained to overlook the very changes it must report.
"""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from ami_core.policy.monitor.baseline import summarise
from ami_core.sensors.images import View
from ami_tools.training.models.images import LEVELS, bins_of

SLACK = 8
"""Grey levels by which a pixel may exceed its range in the demonstrations."""
EXPOSURES, NOISE = (0.9, 0.95, 1.0, 1.05, 1.1), 3.0
"""The gains, and the deviation of the noise in grey levels, that must not count as a change of the scene."""
MARGIN, LEAST_SHARES = 1.25, (0.001, 0.01)
"""The thresholds lie this far above the worst held-out image. A policy grasps a few millimetres from where its
demonstrator did, which takes up to 1% of the pixels out of their range."""


class NoveltyScorer(nn.Module):
    """Scores how far one camera's images are out of the demonstrations' distribution."""

    strange: Tensor
    """1 for each colour bin that no demonstration had. Checkpoints store it under this name."""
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
        """Two scores (N, 2) for images (N, H, W, 3) in 0..255. Above 1 is out of distribution.

        Each is a share of the pixels, divided by its threshold: those of a colour that no demonstration had, and those
        outside the range that they had in the demonstrations.
        """
        unseen = self.strange.index_select(0, bins_of(images / 255).flatten()).view(len(images), -1)
        outside = (torch.maximum(self.low - images, images - self.high).amax(3) > SLACK).float().flatten(1)
        return torch.stack([unseen.mean(1), outside.mean(1)], dim=1) / self.threshold

    def fit(self, training: Iterable[Tensor], held_out: Iterable[Tensor], starts: Iterable[Tensor]) -> None:
        """Add the training images to what is known, and set the thresholds on the held-out ones.

        Each argument yields batches of images. `starts` are episodes' first frames, for the reference image.
        """
        for images in _as_a_camera_varies(training):
            self.strange[bins_of(images / 255).flatten()] = 0
            self.low, self.high = torch.minimum(self.low, images.amin(0)), torch.maximum(self.high, images.amax(0))
        if scores := list(map(self, _as_a_camera_varies(held_out))):
            self.threshold = MARGIN * (torch.cat(scores).amax(0) * self.threshold) + torch.tensor(LEAST_SHARES)
        if not self.reference.any():
            self.reference = torch.from_numpy(summarise(torch.cat(list(starts)).numpy()))


def _as_a_camera_varies(batches: Iterable[Tensor]) -> Iterator[Tensor]:
    """Each batch as it is, and then with noise at each exposure."""
    generator = torch.Generator().manual_seed(0)
    for images in batches:
        yield images
        noise = NOISE * torch.randn(images.shape, generator=generator)
        yield from ((gain * images + noise).clamp_(0, 255).round_() for gain in EXPOSURES)
