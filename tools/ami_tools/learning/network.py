"""The whole policy as one module, from a camera's bytes to a chunk in metres. It is what gets exported."""

from functools import partial

import torch
from torch import Tensor, nn

from ami_core.spaces import Spaces
from ami_tools.data.table import Spread
from ami_tools.learning import diffusion
from ami_tools.learning.denoisers import Mlp, UNet
from ami_tools.learning.encoders import AmiEncoder, Encoder
from ami_tools.settings import Settings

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
        self.settings = settings
        self.state_range = Range(spaces.state_size)
        self.action_range = Range(spaces.horizon, spaces.action_size)
        self.encoder = AmiEncoder(settings, spaces) if two_encoders else Encoder(settings, spaces)
        self.denoiser = {"mlp": Mlp, "unet": UNet}[settings.denoiser](
            spaces.horizon,
            spaces.action_size,
            settings.latent * (2 if two_encoders else 1),
            settings.denoiser_width,
            settings.denoiser_depth,
        )

    def forward(self, *inputs: Tensor) -> Tensor:
        """Each camera's uint8 pictures (B, history, H, W, 3), the state and the noise, to actions."""
        *images, state, noise = inputs
        latent = self.encoder([to_pictures(image) for image in images], self.state_range(state))
        steps, prediction = self.settings.denoising_steps, self.settings.prediction
        clean = diffusion.sample(
            partial(self.denoiser, latent=latent), noise, steps, prediction, self.action_range.clip
        )
        return self.action_range.restore(clean)

    def loss(self, latent: Tensor, actions: Tensor, imitate: Tensor) -> Tensor:
        """The diffusion loss on the steps worth imitating. Several draws of noise share one encoding."""
        latent, actions, imitate = (torch.cat([x] * self.settings.noise_draws) for x in (latent, actions, imitate))
        denoise = partial(self.denoiser, latent=latent)
        errors = diffusion.squared_errors(denoise, self.action_range(actions), self.settings.prediction)
        return (errors.mean(-1) * imitate).sum() / imitate.sum()


def to_pictures(image: Tensor) -> Tensor:
    """The cast comes first, because TensorRT takes uint8 only as an input. Memory stays channels-last."""
    return image.float().div_(255).permute(0, 1, 4, 2, 3)
