"""Diffusion on a cosine schedule: at level t, noisy = cos(πt/2)·clean + sin(πt/2)·noise."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ami_tools.training.settings.groups import Prediction

TOP_LEVEL = 0.98
"""At 1 no signal is left, and a predicted noise would say nothing of the clean chunk."""

Denoise = Callable[[Tensor, Tensor], Tensor]
"""From a noisy chunk (B, horizon, A) and its level (B,) to the prediction."""


def squared_errors(denoise: Denoise, clean: Tensor, prediction: Prediction, bias: float = 1) -> Tensor:
    """The squared error of every entry, at one random noise level a chunk. A `bias` over 1 favours high levels."""
    level = TOP_LEVEL * torch.rand(len(clean), device=clean.device) ** (1 / bias)
    angle = level[:, None, None] * torch.pi / 2
    noise = torch.randn_like(clean)
    signal, spread = angle.cos(), angle.sin()
    targets = {"sample": clean, "epsilon": noise, "v": signal * noise - spread * clean}
    return (denoise(signal * clean + spread * noise, level) - targets[prediction]).square()


def sample(
    denoise: Denoise, noise: Tensor, steps: int, prediction: Prediction, clip: Callable[[Tensor], Tensor]
) -> Tensor:
    """Deterministic DDIM sampling, as a plain loop that an export unrolls."""
    noisy = noise
    for remaining in range(steps, 0, -1):
        level = TOP_LEVEL * remaining / steps
        signal, spread = _weights(level)
        output = denoise(noisy, noisy.new_full((len(noisy),), level))
        if prediction == "v":
            output = signal * noisy - spread * output
        elif prediction == "epsilon":
            output = (noisy - spread * output) / signal
        clean = clip(output)
        next_signal, next_spread = _weights(TOP_LEVEL * (remaining - 1) / steps)
        noisy = next_signal * clean + next_spread / spread * (noisy - signal * clean)
    return clean


def _weights(level: float) -> tuple[float, float]:
    return math.cos(level * math.pi / 2), math.sin(level * math.pi / 2)
