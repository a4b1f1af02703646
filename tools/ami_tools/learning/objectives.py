"""What each stage of training minimises. They all plug into the one loop."""

import torch
from torch import Tensor, nn

from ami_core.spaces import Spaces
from ami_tools.learning.augment import augment
from ami_tools.learning.encoders import AmiEncoder
from ami_tools.learning.mine import Critic
from ami_tools.learning.mixing import mix
from ami_tools.learning.network import PolicyNetwork, to_pictures

THUMBNAIL = 16
"""The critic sees each picture at this size."""

Batch = dict[str, Tensor]
Losses = dict[str, Tensor]
"""`total` is minimised. `loss` is the diffusion loss, and it is logged with the rest."""


def observe(network: PolicyNetwork, batch: Batch, augmented: bool) -> tuple[list[Tensor], Tensor]:
    """What the encoder takes."""
    images = [value for name, value in batch.items() if name.startswith("image_")]
    pictures = [augment(image, network.settings) if augmented else to_pictures(image) for image in images]
    return pictures, network.state_range(batch["state"])


class Objective(nn.Module):
    """From a batch to `Losses`. `network` is what is kept of it."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


class Imitation(Objective):
    """The diffusion loss alone: the warm start, and the Normal Net."""

    network: PolicyNetwork

    def forward(self, batch: Batch) -> Losses:
        loss = self.network.loss(self.latent(batch), batch["actions"], batch["imitate"])
        return {"total": loss, "loss": loss}

    def latent(self, batch: Batch) -> Tensor:
        return self.network.encoder(*observe(self.network, batch, self.training))


class Bottleneck(Imitation):
    """The Invariant Net: the diffusion loss plus β·Î(X; Z), while the critic learns to raise Î."""

    def __init__(self, network: PolicyNetwork, spaces: Spaces) -> None:
        super().__init__(network)
        seen = sum(map(spaces.channels, spaces.cameras)) * spaces.image_history * THUMBNAIL**2
        self.critic = Critic(seen + spaces.state_size, network.settings.latent)

    def forward(self, batch: Batch) -> Losses:
        pictures, state = observe(self.network, batch, self.training)
        latent = self.network.encoder(pictures, state)
        loss = self.network.loss(latent, batch["actions"], batch["imitate"])
        small = [nn.functional.adaptive_avg_pool2d(frames.flatten(0, 1), THUMBNAIL) for frames in pictures]
        seen = torch.cat([*(2 * frames.reshape(len(state), -1) - 1 for frames in small), state], dim=1)
        information = self.critic(seen, latent.detach())
        total = loss + self.network.settings.beta * self.critic.penalty(seen, latent) - information
        return {"total": total, "loss": loss, "information": information.clamp(min=0)}


class Mixing(Imitation):
    """Stage 2: a denoiser on [Ie ‖ mixed NIe]. Frozen encoders' latents come ready in the batch."""

    def latent(self, batch: Batch) -> Tensor:
        encoder = self.network.encoder
        assert isinstance(encoder, AmiEncoder)
        latent = encoder.standardised(batch["latent"]) if "latent" in batch else super().latent(batch)
        if not self.training:
            return latent
        settings = self.network.settings
        invariant, non_invariant = latent.chunk(2, dim=1)
        mixed = mix(non_invariant, settings.method == "ami-soft", settings.alpha, settings.mix_probability)
        return torch.cat([invariant, mixed], dim=1)
