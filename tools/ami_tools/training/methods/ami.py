"""AMI, Adaptive Mixing of non-Invariant information.

After the Normal and the Invariant Net, a denoiser trains on the invariant embedding and the non-invariant one. The
latter is mixed between samples, so that the denoiser cannot rely on what is peculiar to the recorded scene.
"""

import torch
from torch import Tensor

from ami_tools.training.batches.latents import cached_latents
from ami_tools.training.loop.objective import Batch
from ami_tools.training.methods.base import StagePlan
from ami_tools.training.methods.dp import ImitationLoss
from ami_tools.training.methods.invariant import Invariant
from ami_tools.training.models.encoders import AmiEncoder, Encoded
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings import Settings


class Ami(Invariant):
    def plan(self, stage: str) -> StagePlan:
        if stage != "mixing":
            return super().plan(stage)
        settings, network = self.settings, PolicyNetwork(self.settings, self.spaces, two_encoders=True)
        warm, normal, invariant = map(self.checkpoint.network, ("warm", "normal", "invariant"))
        encoder, frozen = network.encoder, settings.experiments.freeze_encoders
        assert isinstance(encoder, AmiEncoder)
        encoder.subtract(warm.encoder, normal.encoder, invariant.encoder)
        network.copy_normalisation(invariant)
        if settings.ami.inherit_denoiser:
            network.copy_denoiser(invariant)
        latents = cached_latents(network, settings, self.batches, self.accelerator)
        encoder.fit(latents.spread())
        encoder.requires_grad_(not frozen)
        batches = self.latent_batches(latents) if frozen else self.image_batches(stage)
        return StagePlan(MixingLoss(network, settings), batches, settings.ami.mixing_steps)


class MixingLoss(ImitationLoss):
    """The diffusion loss on [invariant ‖ mixed non-invariant]. The batch holds images, or their cached latents."""

    def __init__(self, network: PolicyNetwork, settings: Settings) -> None:
        super().__init__(network, settings.loss)
        self._ami, self._soft = settings.ami, settings.stages.method == "ami-soft"

    def encoded(self, batch: Batch) -> Encoded:
        encoder = self.network.encoder
        assert isinstance(encoder, AmiEncoder)
        latent, maps = (
            Encoded(encoder.standardised(batch["latent"]), []) if "latent" in batch else super().encoded(batch)
        )
        if not self.training:
            return Encoded(latent, maps)
        partners = encoder.standardised(batch["other_latent"]).chunk(2, dim=1)[1] if "other_latent" in batch else None
        invariant, non_invariant = latent.chunk(2, dim=1)
        mixed = mix(non_invariant, self._soft, self._ami.alpha, self._ami.mix_probability, partners)
        return Encoded(torch.cat([invariant, mixed], dim=1), maps)


def mix(embeddings: Tensor, soft: bool, alpha: float, probability: float, partners: Tensor | None = None) -> Tensor:
    """Mix each of the embeddings (B, features), with `probability`, with its partner, by a weight λ ~ Beta(α, α).

    Without `partners`, each one's partner is another row of the batch.
    """
    count, device = len(embeddings), embeddings.device
    if partners is None:
        partners = embeddings[(torch.arange(count) + torch.randint(1, count, (count,))) % count]
    share = torch.distributions.Beta(alpha, alpha).sample((count, 1)).to(device)
    mixed = (soft_mix if soft else hard_mix)(embeddings, partners, share)
    return torch.where(torch.rand(count, 1, device=device) < probability, mixed, embeddings)


def hard_mix(own: Tensor, partner: Tensor, share: Tensor) -> Tensor:
    return share * own + (1 - share) * partner


def soft_mix(own: Tensor, partner: Tensor, share: Tensor) -> Tensor:
    """Keep each embedding's pattern, and mix only its mean and deviation along the features."""
    (mean, deviation), (their_mean, their_deviation) = _moments(own), _moments(partner)
    return (own - mean) / deviation * hard_mix(deviation, their_deviation, share) + hard_mix(mean, their_mean, share)


def _moments(embeddings: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(embeddings, dim=1, correction=0, keepdim=True)
    return mean, (variance + 1e-8).sqrt()
