"""MINE, Mutual Information Neural Estimation: a lower bound on I(X; Z), from a critic that learns to raise it."""

import math

import torch
from torch import Tensor, nn

SCORE_LIMIT = 10.0
"""Any critic gives a lower bound, and a bounded one keeps a batch's estimate from running away."""


class MineCritic(nn.Module):
    """Scores a pair as f(x)·g(z), so that one pass scores every pairing in a batch."""

    def __init__(self, x_size: int, z_size: int, width: int = 128) -> None:
        super().__init__()
        self.f, self.g = (
            nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width // 2)) for size in (x_size, z_size)
        )

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        """The Donsker-Varadhan estimate in nats: E_joint[T] − log E_marginals[exp T]."""
        scores = SCORE_LIMIT * torch.tanh((self.f(x) @ self.g(z).T).float() / SCORE_LIMIT)
        paired = torch.eye(len(x), dtype=torch.bool, device=x.device)
        unpaired = scores.masked_fill(paired, -math.inf).logsumexp((0, 1)) - math.log(len(x) * (len(x) - 1))
        return scores.diagonal().mean() - unpaired

    def penalty(self, x: Tensor, z: Tensor) -> Tensor:
        """The estimate as a loss for the encoder: clamped at zero, and with no gradient to the critic."""
        held = {name: weight.detach() for name, weight in self.named_parameters()}
        return torch.func.functional_call(self, held, (x, z)).clamp(min=0)
