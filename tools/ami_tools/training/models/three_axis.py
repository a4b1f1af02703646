"""DRIP's reductions of three-axis signals: force, torque, acceleration and turn rate, as (B, 3·sensors, T)."""

from typing import Literal

import torch
from torch import Tensor, nn

VAE_STEPS, VAE_BATCH, VAE_WIDTH, KL_WEIGHT = 400, 64, 32, 0.01


def project(signals: Tensor) -> Tensor:
    """Project on a random plane, one for each sample and sensor."""
    vectors = signals.unflatten(1, (-1, 3))
    normal = nn.functional.normalize(torch.randn_like(vectors[..., :1]), dim=2)
    return (vectors - normal * (normal * vectors).sum(2, keepdim=True)).flatten(1, 2)


def norm(signals: Tensor) -> Tensor:
    """Replace each axis by its vector's length."""
    vectors = signals.unflatten(1, (-1, 3))
    return vectors.square().sum(2, keepdim=True).sqrt().expand_as(vectors).flatten(1, 2)


class Vae(nn.Module):
    """A shallow autoencoder, with two latent channels for every three. It shortens a long series fourfold."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int, length: int) -> None:
        super().__init__()
        stride, latent = 4 if length >= 16 and length % 4 == 0 else 1, 2 * channels // 3
        self.encode = nn.Sequential(
            nn.Conv1d(channels, VAE_WIDTH, stride, stride), nn.SiLU(), nn.Conv1d(VAE_WIDTH, 2 * latent, 3, padding=1)
        )
        self.decode = nn.Sequential(
            nn.Conv1d(latent, VAE_WIDTH, 3, padding=1),
            nn.SiLU(),
            nn.ConvTranspose1d(VAE_WIDTH, channels, stride, stride),
        )
        self.register_buffer("mean", torch.zeros(channels, 1))
        self.register_buffer("deviation", torch.ones(channels, 1))
        self.requires_grad_(False)

    def forward(self, signals: Tensor) -> Tensor:
        centre = self.encode((signals - self.mean) / self.deviation).chunk(2, dim=1)[0]
        return self.decode(centre).float() * self.deviation + self.mean

    def fit(self, signals: Tensor) -> "Vae":
        """Train on the signals, and freeze the weights again."""
        self.mean.copy_(signals.mean((0, 2))[:, None])
        self.deviation.copy_(signals.std((0, 2))[:, None].clamp(min=1e-3))
        optimiser = torch.optim.Adam(self.requires_grad_().parameters(), 5e-3)
        for _ in range(VAE_STEPS):
            batch = (signals[torch.randint(len(signals), (VAE_BATCH,))] - self.mean) / self.deviation
            centre, log_variance = self.encode(batch).chunk(2, dim=1)
            rebuilt = self.decode(centre + torch.randn_like(centre) * (log_variance / 2).exp())
            divergence = (centre.square() + log_variance.exp() - log_variance - 1).mean() / 2
            optimiser.zero_grad()
            ((rebuilt - batch).square().mean() + KL_WEIGHT * divergence).backward()
            optimiser.step()
        return self.requires_grad_(False)


class SensorColumns(nn.Module):
    """Applies one reduction to the end of a state vector, where the sensors' histories lie."""

    def __init__(self, form: Literal["projection", "norm", "vae"], sensors: int, history: int) -> None:
        super().__init__()
        self._form, self._shape = form, (sensors, history, 6)
        self._count = sensors * history * 6
        self.vae = Vae(6 * sensors, history) if form == "vae" else None

    def signals(self, state: Tensor) -> Tensor:
        return state[:, -self._count :].unflatten(1, self._shape).mT.flatten(1, 2)

    def forward(self, state: Tensor) -> Tensor:
        reduced = (self.vae or (norm if self._form == "norm" else project))(self.signals(state))
        return torch.cat([state[:, : -self._count], reduced.unflatten(1, (-1, 6)).mT.flatten(1)], dim=1)
