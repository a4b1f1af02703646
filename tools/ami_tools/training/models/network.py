"""A policy's weights: its normalisation, its encoder and its denoiser."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from ami_core.policy.spaces import Spaces
from ami_tools.data.samples.row_file import RowFile, Spread
from ami_tools.training.models import diffusion
from ami_tools.training.models.action_prefix import rehearse
from ami_tools.training.models.denoisers import LEVEL_FEATURES, Conditioned, Denoiser, Mlp, UNet
from ami_tools.training.models.encoders import AmiEncoder, Encoder
from ami_tools.training.models.three_axis import SensorColumns
from ami_tools.training.settings import Settings

MOST_VAE_SAMPLES = 8192
ROUNDED_BELOW = 0.01
SMALLEST_HALF_RANGE = 0.01
"""A column that spans less is not stretched to −1..1: that would amplify its noise, or divide by zero."""


class Range(nn.Module):
    """Scales each entry's range in the training data to −1..1."""

    centre: Tensor
    scale: Tensor
    reach: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        for name, value in (("centre", 0.0), ("scale", 1.0), ("reach", 1.0)):
            self.register_buffer(name, torch.full(shape, value))

    def fit(self, spread: Spread, by_deviation: bool = False) -> None:
        """By deviation, two of them reach to 1: a few fast moves then do not squash all the others."""
        low, high, mean, deviation = map(torch.tensor, spread)
        self.centre.copy_(mean if by_deviation else (high + low) / 2)
        self.scale.copy_((2 * deviation if by_deviation else (high - low) / 2).clamp(min=SMALLEST_HALF_RANGE))
        self.reach.copy_(torch.maximum(high - self.centre, self.centre - low) / self.scale)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.scale

    def clip(self, normalised: Tensor) -> Tensor:
        """Into what the demonstrations span. A column that never changed stays at its constant."""
        return torch.maximum(torch.minimum(normalised, self.reach), -self.reach)

    def restore(self, normalised: Tensor) -> Tensor:
        return normalised * self.scale + self.centre


class PolicyNetwork(nn.Module):
    def __init__(self, settings: Settings, spaces: Spaces, two_encoders: bool) -> None:
        super().__init__()
        self.settings, self.latent_size = settings, settings.latent * (2 if two_encoders else 1)
        form = settings.three_axis
        self.reduce = (
            SensorColumns(form, len(spaces.sensors), spaces.state_history) if form in ("norm", "vae") else None
        )
        self.state_range = Range(spaces.state_size)
        self.action_range = Range(spaces.horizon, spaces.action_size)
        self.encoder = AmiEncoder(settings, spaces) if two_encoders else Encoder(settings, spaces)
        self.denoiser: Denoiser = {"mlp": Mlp, "unet": UNet}[settings.denoiser](
            spaces.horizon,
            spaces.action_size,
            self.latent_size + settings.prefix_steps * (spaces.action_size + 1),
            settings.denoiser_width,
            settings.denoiser_depth,
        )
        for layer in self.denoiser.modules():
            if isinstance(layer, Conditioned):  # A prefix has no say until it has been trained with.
                nn.init.zeros_(layer.weight[:, layer.lead + self.latent_size : -LEVEL_FEATURES])

    def fit(self, states: RowFile, actions: RowFile) -> None:
        """All that is set from the data before training."""
        reduce, by_deviation = self.reduce or nn.Identity(), self.settings.normalise == "deviation"
        if self.reduce and self.reduce.vae:
            some = np.random.default_rng(0).integers(len(states), size=MOST_VAE_SAMPLES)
            self.reduce.vae.fit(self.reduce.signals(torch.from_numpy(states[some])))
        self.state_range.fit(
            Spread.of(reduce(torch.from_numpy(rows)).numpy() for rows in states.pieces()), by_deviation
        )
        self.action_range.fit(actions.spread(), by_deviation)

    def take_ranges(self, other: "PolicyNetwork") -> None:
        for name in ("reduce", "state_range", "action_range"):
            setattr(self, name, copy.deepcopy(getattr(other, name)))

    def normalised(self, state: Tensor) -> Tensor:
        return self.state_range(self.reduce(state) if self.reduce else state)

    def take_denoiser(self, other: "PolicyNetwork") -> None:
        """From a network with one encoder more or less. Both begin with Ie, and NIe starts with no say."""
        weights = other.denoiser.state_dict()
        for name, layer in other.denoiser.named_modules():
            if isinstance(layer, Conditioned):
                before, latent, after = layer.weight.tensor_split([layer.lead, layer.lead + other.latent_size], dim=1)
                resized = nn.functional.pad(latent, (0, self.latent_size - other.latent_size))
                weights[f"{name}.weight"] = torch.cat([before, resized, after], dim=1)
        self.denoiser.load_state_dict(weights)

    def sample(self, latent: Tensor, noise: Tensor, prefix: Tensor | None, clipped: bool = True) -> Tensor:
        """A normalised chunk."""
        settings, clip = self.settings, self.action_range.clip if clipped else torch.clone
        return diffusion.sample(self._given(latent, prefix), noise, settings.denoising_steps, settings.prediction, clip)

    def loss(self, latent: Tensor, actions: Tensor, imitate: Tensor, prefixed: bool = True) -> Tensor:
        """The diffusion loss on the steps worth imitating. Several draws of noise share one encoding."""
        settings = self.settings
        latent, actions, imitate = (torch.cat([x] * settings.noise_draws) for x in (latent, actions, imitate))
        prefix, actions = rehearse(actions, settings.prefix_steps) if prefixed else (None, actions)
        denoise, clean = self._given(latent, prefix), self.action_range(actions)
        errors = diffusion.squared_errors(denoise, clean, settings.prediction, settings.noise_bias)
        if settings.loss == "absolute":  # Squares would spend the network on what no image can tell it.
            errors = (errors + ROUNDED_BELOW**2).sqrt() - ROUNDED_BELOW
        return (errors.mean(-1) * imitate).sum() / imitate.sum()

    def _given(self, latent: Tensor, prefix: Tensor | None) -> diffusion.Denoise:
        if not (steps := self.settings.prefix_steps):
            return self.denoiser.given(latent)
        centre, scale = self.action_range.centre[1 : steps + 1], self.action_range.scale[1 : steps + 1]
        if prefix is None:
            prefix = latent.new_zeros(len(latent), steps, centre.shape[1] + 1)
        counts = prefix[..., -1:]
        shown = torch.cat([((prefix[..., :-1] - centre) / scale).clamp(-2, 2) * counts, counts], dim=2)
        return self.denoiser.given(torch.cat([latent, shown.flatten(1)], dim=1))


def to_images(image: Tensor) -> Tensor:
    """The cast comes first, because TensorRT takes uint8 only as an input. Memory stays channels-last."""
    return image.float().div_(255).permute(0, 1, 4, 2, 3)
