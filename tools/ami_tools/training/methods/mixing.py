"""AMI's second stage: mix each non-invariant embedding with that of another sample, or of another scene."""

import torch
from torch import Tensor


def mix(embeddings: Tensor, soft: bool, alpha: float, probability: float, partners: Tensor | None = None) -> Tensor:
    """Embeddings are (B, features). Each is replaced with the given probability, by λ ~ Beta(α, α)."""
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
