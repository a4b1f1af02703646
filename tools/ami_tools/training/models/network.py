"""A policy's weights: its normalisation, its encoder and its denoiser."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from ami_core.policy.spaces import Spaces
from ami_tools.data.samples.row_file import RowFile, Spread
from ami_tools.training.models import diffusion
from ami_tools.training.models.denoisers import LEVEL_FEATURES, ConditionedLinear, Denoiser, Mlp, UNet
from ami_tools.training.models.encoders import AmiEncoder, Encoder
from ami_tools.training.models.three_axis import SensorColumns
from ami_tools.training.settings import Settings

MOST_VAE_SAMPLES = 8192
SMALLEST_HALF_RANGE = 0.01
"""A column that spans less is not stretched to −1..1: that would amplify its noise, or divide by zero."""


class Normaliser(nn.Module):
    """Scales each entry's range in the training data to −1..1."""

    centre: Tensor
    scale: Tensor
    reach: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        for name, value in (("centre", 0.0), ("scale", 1.0), ("reach", 1.0)):
            self.register_buffer(name, torch.full(shape, value))

    def fit(self, spread: Spread, by_deviation: bool = False) -> None:
        """With `by_deviation`, two standard deviations map to 1, so that a few fast moves do not squash the rest."""
        low, high, mean, deviation = map(torch.tensor, spread)
        self.centre.copy_(mean if by_deviation else (high + low) / 2)
        self.scale.copy_((2 * deviation if by_deviation else (high - low) / 2).clamp(min=SMALLEST_HALF_RANGE))
        self.reach.copy_(torch.maximum(high - self.centre, self.centre - low) / self.scale)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.scale

    def clip(self, normalised: Tensor) -> Tensor:
        """Clip to the range of the demonstrations. A column that never changed stays at its constant."""
        return torch.maximum(torch.minimum(normalised, self.reach), -self.reach)

    def restore(self, normalised: Tensor) -> Tensor:
        return normalised * self.scale + self.centre


class PolicyNetwork(nn.Module):
    def __init__(self, settings: Settings, spaces: Spaces, two_encoders: bool) -> None:
        super().__init__()
        self.settings = model = settings.model
        self.latent_size, form = model.latent * (2 if two_encoders else 1), settings.augmentation.three_axis
        self.reduce = (
            SensorColumns(form, len(spaces.sensors), spaces.state_history) if form in ("norm", "vae") else None
        )
        self.state_range = Normaliser(spaces.state_size)
        self.action_range = Normaliser(spaces.horizon, spaces.action_size)
        self.encoder = AmiEncoder(model, spaces, settings.experiments) if two_encoders else Encoder(model, spaces)
        kind, chunk = {"mlp": Mlp, "unet": UNet}[model.denoiser], (spaces.horizon, spaces.action_size)
        condition_size = self.latent_size + model.prefix_steps * (spaces.action_size + 1)
        self.denoiser: Denoiser = kind(*chunk, condition_size, model.denoiser_width, model.denoiser_depth)
        for layer in self.denoiser.modules():
            if isinstance(layer, ConditionedLinear):  # The prefix has no effect until it has been trained with.
                nn.init.zeros_(layer.weight[:, layer.lead + self.latent_size : -LEVEL_FEATURES])

    def fit_normalisation(self, states: RowFile, actions: RowFile) -> None:
        """Fit the normalisers, and the three-axis VAE if there is one, to the training data."""
        reduce, by_deviation = self.reduce or nn.Identity(), self.settings.normalise == "deviation"
        if self.reduce and self.reduce.vae:
            some = np.random.default_rng(0).integers(len(states), size=MOST_VAE_SAMPLES)
            self.reduce.vae.fit(self.reduce.signals(torch.from_numpy(states[some])))
        reduced = (reduce(torch.from_numpy(rows)).numpy() for rows in states.pieces())
        self.state_range.fit(Spread.of(reduced), by_deviation)
        self.action_range.fit(actions.spread(), by_deviation)

    def copy_normalisation(self, other: "PolicyNetwork") -> None:
        for name in ("reduce", "state_range", "action_range"):
            setattr(self, name, copy.deepcopy(getattr(other, name)))

    def normalised(self, state: Tensor) -> Tensor:
        return self.state_range(self.reduce(state) if self.reduce else state)

    def copy_denoiser(self, other: "PolicyNetwork") -> None:
        """Copy a denoiser whose network may have one encoder more or fewer.

        The weights on the non-invariant embedding are dropped, or begin at zero.
        """
        weights = other.denoiser.state_dict()
        for name, layer in other.denoiser.named_modules():
            if isinstance(layer, ConditionedLinear):
                before, latent, after = layer.weight.tensor_split([layer.lead, layer.lead + other.latent_size], dim=1)
                resized = nn.functional.pad(latent, (0, self.latent_size - other.latent_size))
                weights[f"{name}.weight"] = torch.cat([before, resized, after], dim=1)
        self.denoiser.load_state_dict(weights)

    def sample(self, latent: Tensor, noise: Tensor, prefix: Tensor | None, clipped: bool = True) -> Tensor:
        """Denoise `noise` (B, horizon, A) into a normalised chunk. `prefix` is as `draw_prefix` gives it."""
        denoise, clip = self.conditioned(latent, prefix), self.action_range.clip if clipped else torch.clone
        return diffusion.sample(denoise, noise, self.settings.denoising_steps, self.settings.prediction, clip)

    def conditioned(self, latent: Tensor, prefix: Tensor | None) -> diffusion.Denoise:
        """The denoiser, conditioned on the latent and on the action prefix, which is not yet normalised."""
        if not (steps := self.settings.prefix_steps):
            return self.denoiser.given(latent)
        centre, scale = self.action_range.centre[1 : steps + 1], self.action_range.scale[1 : steps + 1]
        if prefix is None:
            prefix = latent.new_zeros(len(latent), steps, centre.shape[1] + 1)
        valid = prefix[..., -1:]
        shown = torch.cat([((prefix[..., :-1] - centre) / scale).clamp(-2, 2) * valid, valid], dim=2)
        return self.denoiser.given(torch.cat([latent, shown.flatten(1)], dim=1))
