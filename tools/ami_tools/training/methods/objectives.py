"""What each stage of training minimises. They all plug into the one loop."""

import copy

import torch
from torch import Tensor, nn

from ami_core.policy.spaces import Spaces
from ami_tools.training.augmentations.palette import SURFACES
from ami_tools.training.methods.mine import Critic
from ami_tools.training.methods.mixing import mix
from ami_tools.training.models.action_prefix import rehearse
from ami_tools.training.models.encoders import AmiEncoder, Encoder
from ami_tools.training.models.network import PolicyNetwork, to_images

THUMBNAIL = 16
"""The critic sees each image at this size."""

Batch = dict[str, Tensor]
Losses = dict[str, Tensor]
"""`total` is minimised. `loss` is the diffusion loss, and it is logged with the rest."""


def observe(network: PolicyNetwork, batch: Batch) -> tuple[list[Tensor], Tensor]:
    """What the encoder takes, from a batch as it was recorded or as it was augmented."""
    images = [to_images(image) for image in _named(batch, "image_")] or _named(batch, "pictures_")
    return images, network.normalised(batch["state"]) * batch.get("kept_state", 1)


def _named(batch: Batch, kind: str) -> list[Tensor]:
    return [value for name, value in batch.items() if name.startswith(kind)]


class Objective(nn.Module):
    """From a batch to `Losses`. `network` is what is kept of it."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


class Imitation(Objective):
    """The diffusion loss alone: the Normal Net."""

    network: PolicyNetwork

    def forward(self, batch: Batch) -> Losses:
        loss = self.network.loss(self.latent(batch), batch["actions"], batch["imitate"])
        return {"total": loss, "loss": loss}

    def latent(self, batch: Batch) -> Tensor:
        return self.network.encoder(*observe(self.network, batch))


class WarmStart(Imitation):
    """The trunks also say which of the palette's surfaces each part of a changed image was recorded as.

    That is a lesson at every pixel, where the actions give one an image. No prefix is shown: it would let the
    denoiser do without the encoder before that has learnt to see.
    """

    def __init__(self, network: PolicyNetwork) -> None:
        super().__init__(network)
        assert isinstance(network.encoder, Encoder)
        widths = network.encoder.widths if network.settings.surface_loss else []
        self.heads = nn.ModuleList(nn.Sequential(nn.Conv2d(n, 4 * SURFACES, 1), nn.PixelShuffle(2)) for n in widths)

    def forward(self, batch: Batch) -> Losses:
        network, (images, state) = self.network, observe(self.network, batch)
        assert isinstance(network.encoder, Encoder)
        maps = [network.encoder.maps(camera, frames.flatten(0, 1)) for camera, frames in enumerate(images)]
        latent = network.encoder.fused([network.encoder.keypoints[i](each) for i, each in enumerate(maps)], state)
        loss = network.loss(latent, batch["actions"], batch["imitate"], prefixed=False)
        if not (self.heads and (surfaces := _named(batch, "surfaces_"))):
            return {"total": loss, "loss": loss}
        naming = torch.stack([_naming_loss(h(m), s) for h, m, s in zip(self.heads, maps, surfaces, strict=True)]).mean()
        return {"total": loss + network.settings.surface_loss * naming, "loss": loss, "surfaces": naming}


def _naming_loss(scores: Tensor, surfaces: Tensor) -> Tensor:
    """Cross-entropy, with more weight on the rare surfaces: they are the objects."""
    truth = nn.functional.adaptive_avg_pool2d(surfaces, (scores.shape[2], scores.shape[3]))
    weighted = truth * (truth.mean((0, 2, 3), keepdim=True) + 0.005).rsqrt()
    return -(weighted * scores[:, : truth.shape[1]].float().log_softmax(1)).sum() / weighted.sum()


class Bottleneck(Imitation):
    """The Invariant Net: the diffusion loss plus β·Î(X; Z), while the critic learns to raise Î."""

    def __init__(self, network: PolicyNetwork, spaces: Spaces) -> None:
        super().__init__(network)
        seen = sum(map(spaces.channels, spaces.cameras)) * spaces.image_history * THUMBNAIL**2
        self.critic = Critic(seen + spaces.state_size, network.settings.latent)

    def forward(self, batch: Batch) -> Losses:
        images, state = observe(self.network, batch)
        latent = self.network.encoder(images, state)
        loss = self.network.loss(latent, batch["actions"], batch["imitate"])
        small = [nn.functional.adaptive_avg_pool2d(frames.flatten(0, 1), THUMBNAIL) for frames in images]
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
        settings, partners = self.network.settings, None
        if settings.mix_across == "scenes":
            partners = encoder.standardised(batch["other_latent"]).chunk(2, dim=1)[1]
        invariant, non_invariant = latent.chunk(2, dim=1)
        mixed = mix(non_invariant, settings.method == "ami-soft", settings.alpha, settings.mix_probability, partners)
        return torch.cat([invariant, mixed], dim=1)


class Distillation(Objective):
    """From the same noise, the student's few steps must end where the teacher's many do.

    Each draw of noise keeps its own chunk, so several ways of doing a task stay apart.
    """

    network: PolicyNetwork

    def __init__(self, student: PolicyNetwork, teacher: PolicyNetwork) -> None:
        super().__init__(student)
        self.teacher = copy.deepcopy(teacher).requires_grad_(False)
        student.encoder.requires_grad_(False)

    def forward(self, batch: Batch) -> Losses:
        student, teacher, latent = self.network, self.teacher, batch["latent"]
        if isinstance(teacher.encoder, AmiEncoder):
            latent = teacher.encoder.standardised(latent)
        noise, prefix = torch.randn_like(batch["actions"]), rehearse(batch["actions"], student.settings.prefix_steps)[0]
        with torch.no_grad(), torch.autocast(latent.device.type, enabled=False):
            wanted = teacher.sample(latent, noise, prefix)
        drawn = student.sample(latent[:, : student.latent_size], noise, prefix, clipped=False)
        # The norm, not its square: where the teacher is torn between two chunks, their mean must not win.
        loss = ((drawn - wanted).square().mean((1, 2)) + 1e-5).sqrt().mean()
        return {"total": loss, "loss": loss}
