"""Denoisers: a noisy chunk (B, horizon, A), its noise level (B,) in 0..1 and a latent, to a prediction."""

from itertools import pairwise

import torch
from torch import Tensor, nn

LEVEL_FEATURES = 16


def _condition(latent: Tensor, level: Tensor) -> Tensor:
    phases = level[:, None] * torch.arange(1, LEVEL_FEATURES // 2 + 1, device=level.device) * torch.pi
    return torch.cat([latent, phases.sin(), phases.cos()], dim=1)


class Mlp(nn.Module):
    def __init__(self, horizon: int, channels: int, latent: int, width: int, depth: int) -> None:
        super().__init__()
        self.enter = nn.Linear(horizon * channels + latent + LEVEL_FEATURES, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(depth)
        )
        self.leave = nn.Linear(width, horizon * channels)

    def forward(self, noisy: Tensor, level: Tensor, latent: Tensor) -> Tensor:
        hidden = self.enter(torch.cat([noisy.flatten(1), _condition(latent, level)], dim=1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.leave(hidden).view(noisy.shape).float()


class UNet(nn.Module):
    """Convolves along time. Each of its `depth` levels is twice as wide and half as long as the last."""

    def __init__(self, horizon: int, channels: int, latent: int, width: int, depth: int) -> None:
        super().__init__()
        widths, condition = [width * 2**level for level in range(depth)], latent + LEVEL_FEATURES
        self.enter = _Film(channels, width, condition)
        self.halve = nn.ModuleList(nn.Conv1d(narrow, narrow, 4, 2, 1) for narrow in widths[:-1])
        self.down = nn.ModuleList(_Film(narrow, wide, condition) for narrow, wide in pairwise(widths))
        self.middle = _Film(widths[-1], widths[-1], condition)
        rising = list(pairwise(widths[::-1]))
        self.double_length = nn.ModuleList(nn.ConvTranspose1d(wide, narrow, 4, 2, 1) for wide, narrow in rising)
        self.up = nn.ModuleList(_Film(2 * narrow, narrow, condition) for _, narrow in rising)
        self.leave = nn.Conv1d(width, channels, 1)

    def forward(self, noisy: Tensor, level: Tensor, latent: Tensor) -> Tensor:
        condition = _condition(latent, level)
        hidden, skips = self.enter(noisy.transpose(1, 2), condition), []
        for halve, block in zip(self.halve, self.down, strict=True):
            skips.append(hidden)
            hidden = block(halve(hidden), condition)
        hidden = self.middle(hidden, condition)
        for double, block in zip(self.double_length, self.up, strict=True):
            hidden = block(torch.cat([double(hidden), skips.pop()], dim=1), condition)
        return self.leave(hidden).transpose(1, 2).float()


class _Film(nn.Module):
    """Two convolutions around a scale and shift that the condition sets, with a skip."""

    def __init__(self, before: int, after: int, condition: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.Conv1d(channels, after, 5, padding=2), nn.GroupNorm(8, after), nn.SiLU())
            for channels in (before, after)
        )
        self.modulate = nn.Linear(condition, 2 * after)
        self.skip = nn.Conv1d(before, after, 1) if before != after else nn.Identity()

    def forward(self, hidden: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.modulate(condition)[..., None].chunk(2, dim=1)
        return self.skip(hidden) + self.second(self.first(hidden) * (1 + scale) + shift)
