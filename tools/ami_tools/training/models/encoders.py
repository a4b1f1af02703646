"""From images and state to the latent Z that conditions the denoiser."""

import copy
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from ami_core.policy.spaces import Spaces
from ami_tools.data.samples.row_file import Spread
from ami_tools.training.models.backbones import Backbone, Dinov2, ResNet8, ResNet18, SmallCnn
from ami_tools.training.models.images import middle, zoomed_side
from ami_tools.training.models.landmarks import COUNT, Landmarks, seen_from_the_hand
from ami_tools.training.settings.groups import ExperimentSettings, ModelSettings

LOWEST_FREQUENCY = 3.0
FADE_FROM = 1.5
"""The mean square of the standardised non-invariant embedding above which `fade` weakens it. In training it is 1."""
DEVIATION_FLOOR = 0.01
"""Standardising a feature that hardly varies would amplify rounding errors."""
OPEN_ABOVE, CLOSED_BELOW = 0.7, 0.5
"""Of the normalised width, which is 1 at its widest."""


class Encoded(NamedTuple):
    latent: Tensor
    maps: list[Tensor]
    """Each camera's feature maps, for the auxiliary losses."""


class SpatialSoftmax(nn.Module):
    """Feature maps (B, channels, h, w) to keypoints (B, 2·count): where each learnt feature is, in −1..1."""

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.select = nn.Conv2d(channels, count, 1)

    def forward(self, maps: Tensor) -> Tensor:
        scores = self.select(maps).float()
        weights = scores.flatten(2).softmax(-1).view(scores.shape)
        y, x = (torch.linspace(-1, 1, side, device=maps.device) for side in scores.shape[2:])
        return torch.cat([(weights.sum(2) * x).sum(-1), (weights.sum(3) * y).sum(-1)], dim=1)


class Encoder(nn.Module):
    """Maps each camera's images (B, history, 3 or 4, H, W) in 0..1, and the normalised state, to Z (B, latent)."""

    def __init__(self, settings: ModelSettings, spaces: Spaces) -> None:
        super().__init__()
        backbones = [_backbone(settings.backbone, spaces, camera) for camera in spaces.cameras]
        self.trunks = nn.ModuleList(backbones)  # Checkpoints store the backbones' tensors under this name.
        self.widths, self._balance = [backbone.channels for backbone in backbones], settings.balance
        self.keypoints = nn.ModuleList(SpatialSoftmax(width, settings.keypoints) for width in self.widths)
        coordinates = 2 * settings.keypoints * spaces.image_history * len(spaces.cameras)
        whole = spaces.cameras[spaces.lead_camera].lens.width if backbones else 0
        self._side = zoomed_side(whole, settings.zoom)
        self.landmarks = Landmarks(self.widths[0], (whole - 1) / (self._side - 1)) if settings.landmarks else None
        self._width_column = spaces.width_column or 0
        coordinates += (2 * COUNT + 2) * settings.landmarks
        self._frequencies = [LOWEST_FREQUENCY * 2**octave for octave in range(settings.state_octaves)]
        self.fuse = nn.Sequential(
            nn.Linear(coordinates + spaces.state_size * (1 + 2 * settings.state_octaves), 2 * settings.latent),
            nn.SiLU(),
            nn.Linear(2 * settings.latent, settings.latent),
            nn.LayerNorm(settings.latent, elementwise_affine=False),
        )

    def load_pretrained(self, source: str) -> None:
        for backbone in self.trunks:
            cast(Backbone, backbone).load_pretrained(source)

    def maps(self, camera: int, frames: Tensor) -> Tensor:
        frames = frames if camera else middle(frames, self._side)
        return self.trunks[camera](_balanced(frames) if self._balance else frames)

    def features(self, camera: int, frames: Tensor) -> Tensor:
        """Keypoints (N, F) of frames (N, channels, H, W). Frames are independent, so a robot encodes each only once."""
        return self._points(camera, self.maps(camera, frames))

    def fused(self, features: list[Tensor], state: Tensor, shift: Tensor | None = None) -> Tensor:
        """The latent, from each camera's `features` and the state. In training, `shift` moves the landmarks."""
        points = [each.reshape(len(state), -1) for each in features]
        if self.landmarks:
            points = [self._guided(torch.cat(points, dim=1), state, shift)]
        waves = [wave(frequency * state) for frequency in self._frequencies for wave in (torch.sin, torch.cos)]
        return self.fuse(torch.cat([*points, state, *waves], dim=1)).float()

    def encoded(self, images: list[Tensor], state: Tensor, shift: Tensor | None = None) -> Encoded:
        maps = [self.maps(camera, frames.flatten(0, 1)) for camera, frames in enumerate(images)]
        return Encoded(self.fused([self._points(*each) for each in enumerate(maps)], state, shift), maps)

    def forward(self, images: list[Tensor], state: Tensor, shift: Tensor | None = None) -> Tensor:
        return self.encoded(images, state, shift).latent

    def doubt(self, features: list[Tensor], state: Tensor) -> Tensor | None:
        """(B, 1): the landmarks' doubt while the policy steers by them, and 0 once the fingers have closed."""
        if not self.landmarks:
            return None
        return (1 - self._closed(state)) * features[0].reshape(len(state), -1)[:, 2 * COUNT : 2 * COUNT + 1]

    def _points(self, camera: int, maps: Tensor) -> Tensor:
        """The landmarks and their doubt come first. Only their own loss trains them."""
        if camera or not self.landmarks:
            return self.keypoints[camera](maps)
        points, doubt = self.landmarks(maps)
        return torch.cat([points.flatten(1).detach(), doubt.detach(), self.keypoints[camera](maps)], dim=1)

    def _guided(self, points: Tensor, state: Tensor, shift: Tensor | None) -> Tensor:
        """Hide the free keypoints while the fingers are open. The policy would learn each demonstration by them."""
        landmarks = points[:, : 2 * COUNT].reshape(-1, COUNT, 2)
        landmarks = landmarks if shift is None else (landmarks + shift).clamp(-1, 1)
        return torch.cat([seen_from_the_hand(landmarks), self._closed(state) * points[:, 2 * COUNT + 1 :]], dim=1)

    def _closed(self, state: Tensor) -> Tensor:
        width = state[:, self._width_column : self._width_column + 1]
        return ((OPEN_ABOVE - width) / (OPEN_ABOVE - CLOSED_BELOW)).clamp(0, 1)


class AmiEncoder(nn.Module):
    """Gives [invariant ‖ non-invariant], (B, 2·latent): the two nets' embeddings, the second standardised."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: ModelSettings, spaces: Spaces, experiments: ExperimentSettings) -> None:
        super().__init__()
        self._subtraction, self._fade = experiments.subtraction, experiments.fade
        self.invariant = Encoder(settings, spaces)
        self.non_invariant = copy.deepcopy(self.invariant)
        self.register_buffer("mean", torch.zeros(settings.latent))
        self.register_buffer("deviation", torch.ones(settings.latent))

    @torch.no_grad()
    def subtract(self, warm: nn.Module, normal: nn.Module, invariant: nn.Module) -> None:
        """Copy the Invariant Net, and make the Non-Invariant Net as the `subtraction` setting says."""
        self.invariant.load_state_dict(invariant.state_dict())
        self.non_invariant.load_state_dict(normal.state_dict())
        if self._subtraction == "outputs":
            return
        parameters = (net.parameters() for net in (self.non_invariant, warm, invariant))
        for own, start, weight in zip(*parameters, strict=True):
            own.sub_(weight).add_(start if self._subtraction == "warm_start" else 0)

    def fit(self, latents: Spread) -> None:
        """Set the mean and deviation from `raw` latents."""
        self.mean.copy_(torch.tensor(latents.mean).chunk(2)[1])
        self.deviation.copy_(torch.tensor(latents.deviation).chunk(2)[1].clamp(min=DEVIATION_FLOOR))

    def features(self, camera: int, frames: Tensor) -> Tensor:
        return torch.cat([net.features(camera, frames) for net in (self.invariant, self.non_invariant)], dim=1)

    def fused(self, features: list[Tensor], state: Tensor) -> Tensor:
        own, other = ([each.chunk(2, dim=-1)[half] for each in features] for half in (0, 1))
        return self.standardised(self._joined(self.invariant.fused(own, state), self.non_invariant.fused(other, state)))

    def raw(self, images: list[Tensor], state: Tensor, shift: Tensor | None = None) -> Tensor:
        """Both embeddings, before standardisation. The Non-Invariant Net finds no landmarks, so it gets no shift."""
        return self._joined(self.invariant(images, state, shift), self.non_invariant(images, state))

    def encoded(self, images: list[Tensor], state: Tensor, shift: Tensor | None = None) -> Encoded:
        latent, maps = self.invariant.encoded(images, state, shift)
        return Encoded(self.standardised(self._joined(latent, self.non_invariant(images, state))), maps)

    def doubt(self, features: list[Tensor], state: Tensor) -> Tensor | None:
        return self.invariant.doubt(features, state)  # Its features come first.

    @property
    def landmarks(self) -> Landmarks | None:
        return self.invariant.landmarks

    def standardised(self, latents: Tensor) -> Tensor:
        invariant, raw = latents.chunk(2, dim=1)
        scores = (raw - self.mean) / self.deviation
        if self._fade:
            scores = scores / (scores.square().mean(1, keepdim=True) / FADE_FROM).clamp(min=1)
        return torch.cat([invariant, scores], dim=1)

    def forward(self, images: list[Tensor], state: Tensor) -> Tensor:
        return self.standardised(self.raw(images, state))

    def _joined(self, invariant: Tensor, other: Tensor) -> Tensor:
        return torch.cat([invariant, other - invariant if self._subtraction == "outputs" else other], dim=1)


def _balanced(frames: Tensor) -> Tensor:
    """Give every channel of every image the same mean and deviation, which removes the light's strength and colour."""
    centred = frames - frames.mean((2, 3), keepdim=True)
    return centred * (0.2 * (centred.square().mean((2, 3), keepdim=True) + 1e-4).rsqrt()) + 0.45


def _backbone(name: str, spaces: Spaces, camera: str) -> Backbone:
    if name == "dinov2":
        return Dinov2(spaces.cameras[camera].lens.width, spaces.channels(camera))
    return {"cnn": SmallCnn, "resnet8": ResNet8, "resnet18": ResNet18}[name](spaces.channels(camera))
