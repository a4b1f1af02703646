"""From pictures and state to the latent Z that conditions the denoiser."""

import copy
from typing import cast

import torch
from torch import Tensor, nn

from ami_core.spaces import Spaces
from ami_tools.data.table import Spread
from ami_tools.learning.trunks import Dinov2, ResNet18, SmallCnn, Trunk
from ami_tools.settings import Settings

LOWEST_FREQUENCY = 3.0
DEVIATION_FLOOR = 0.01
"""Standardising a feature that hardly varies would amplify rounding errors."""


class Keypoints(nn.Module):
    """A spatial softmax: where in the picture each learnt feature is, as x and y in −1..1."""

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.select = nn.Conv2d(channels, count, 1)

    def forward(self, maps: Tensor) -> Tensor:
        scores = self.select(maps).float()
        weights = scores.flatten(2).softmax(-1).view(scores.shape)
        y, x = (torch.linspace(-1, 1, side, device=maps.device) for side in scores.shape[2:])
        return torch.cat([(weights.sum(2) * x).sum(-1), (weights.sum(3) * y).sum(-1)], dim=1)


class Encoder(nn.Module):
    """Pictures are (B, history, 3 or 4, H, W) in 0..1, one tensor a camera; the state is normalised."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__()
        trunks = [_trunk(settings, spaces.channels(camera)) for camera in spaces.cameras]
        self.trunks = nn.ModuleList(trunks)
        self.keypoints = nn.ModuleList(Keypoints(trunk.channels, settings.keypoints) for trunk in trunks)
        seen = 2 * settings.keypoints * spaces.image_history * len(spaces.cameras)
        self._frequencies = [LOWEST_FREQUENCY * 2**octave for octave in range(settings.state_octaves)]
        self.fuse = nn.Sequential(
            nn.Linear(seen + spaces.state_size * (1 + 2 * settings.state_octaves), 2 * settings.latent),
            nn.SiLU(),
            nn.Linear(2 * settings.latent, settings.latent),
            nn.LayerNorm(settings.latent, elementwise_affine=False),
        )

    def load_pretrained(self, source: str) -> None:
        for trunk in self.trunks:
            cast(Trunk, trunk).load_pretrained(source)

    def forward(self, pictures: list[Tensor], state: Tensor) -> Tensor:
        points = [
            keypoints(trunk(frames.flatten(0, 1))).reshape(len(state), -1)
            for trunk, keypoints, frames in zip(self.trunks, self.keypoints, pictures, strict=True)
        ]
        waves = [wave(frequency * state) for frequency in self._frequencies for wave in (torch.sin, torch.cos)]
        return self.fuse(torch.cat([*points, state, *waves], dim=1)).float()


class AmiEncoder(nn.Module):
    """[Ie ‖ NIe]: the Invariant Net's embedding, and the Non-Invariant Net's, standardised."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__()
        self.invariant = Encoder(settings, spaces)
        self.non_invariant = copy.deepcopy(self.invariant)
        self.register_buffer("mean", torch.zeros(settings.latent))
        self.register_buffer("deviation", torch.ones(settings.latent))

    @torch.no_grad()
    def subtract(self, normal: nn.Module, invariant: nn.Module) -> None:
        """Take the Invariant Net as it is, and W_normal − W_invariant as the Non-Invariant Net."""
        self.invariant.load_state_dict(invariant.state_dict())
        self.non_invariant.load_state_dict(normal.state_dict())
        for difference, weight in zip(self.non_invariant.parameters(), invariant.parameters(), strict=True):
            difference.sub_(weight)

    def fit(self, latents: Spread) -> None:
        """Set the mean and deviation from latents that were made without them."""
        self.mean.copy_(torch.tensor(latents.mean).chunk(2)[1])
        self.deviation.copy_(torch.tensor(latents.deviation).chunk(2)[1].clamp(min=DEVIATION_FLOOR))

    def standardised(self, latents: Tensor) -> Tensor:
        invariant, raw = latents.chunk(2, dim=1)
        return torch.cat([invariant, (raw - self.mean) / self.deviation], dim=1)

    def forward(self, pictures: list[Tensor], state: Tensor) -> Tensor:
        return self.standardised(
            torch.cat([self.invariant(pictures, state), self.non_invariant(pictures, state)], dim=1)
        )


def _trunk(settings: Settings, inputs: int) -> Trunk:
    if settings.trunk == "cnn":
        return SmallCnn(inputs)
    return Dinov2(settings.image_size, inputs) if settings.trunk == "dinov2" else ResNet18(inputs)
