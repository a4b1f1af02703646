"""Denoisers: from a noisy chunk (B, horizon, A), its noise level (B,) in 0..1 and a latent, to a prediction.

`given` does all the work on the latent, once for all the denoising steps of a chunk. In an export the levels are
constants, so the work on them is folded away.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from ami_tools.training.models.diffusion import Denoise

LEVEL_FEATURES = 16
KERNEL = 5


class ConditionedLinear(nn.Linear):
    """A linear layer on [`lead` other inputs ‖ latent ‖ noise level], whose three parts are computed separately."""

    def __init__(self, lead: int, latent: int, outputs: int) -> None:
        super().__init__(lead + latent + LEVEL_FEATURES, outputs)
        self.lead = lead

    def given(self, latent: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from the noise level to the latent's and the level's part of the output."""
        fixed = nn.functional.linear(latent, self.weight[:, self.lead : -LEVEL_FEATURES], self.bias)

        def at(level: Tensor) -> Tensor:
            phases = level[:, None] * torch.arange(1, LEVEL_FEATURES // 2 + 1, device=level.device) * torch.pi
            return fixed + torch.cat([phases.sin(), phases.cos()], dim=1) @ self.weight[:, -LEVEL_FEATURES:].T

        return at


class Denoiser(nn.Module):
    def given(self, latent: Tensor) -> Denoise:
        raise NotImplementedError


class Mlp(Denoiser):
    def __init__(self, horizon: int, channels: int, latent: int, width: int, depth: int) -> None:
        super().__init__()
        self.enter = ConditionedLinear(horizon * channels, latent, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(depth)
        )
        self.leave = nn.Linear(width, horizon * channels)

    def given(self, latent: Tensor) -> Denoise:
        condition, lead = self.enter.given(latent), self.enter.weight[:, : self.enter.lead]

        def denoise(noisy: Tensor, level: Tensor) -> Tensor:
            hidden = nn.functional.linear(noisy.flatten(1), lead) + condition(level)
            for block in self.blocks:
                hidden = hidden + block(hidden)
            return self.leave(hidden).view(noisy.shape).float()

        return denoise


class UNet(Denoiser):
    """Diffusion Policy's layout: two blocks a level, each level twice as wide and half as long as the last."""

    def __init__(self, horizon: int, channels: int, latent: int, width: int, depth: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(depth)]
        down, up = list(pairwise([channels, *widths])), [(2 * a, b) for a, b in pairwise(widths[::-1])]
        sizes = [*down, (widths[-1], widths[-1]), *up]
        self.blocks = nn.ModuleList(
            _Block(*size) for before, after in sizes for size in ((before, after), (after, after))
        )
        self._modulated = [2 * after for _, after in sizes for _ in range(2)]
        self.modulate = ConditionedLinear(0, latent, sum(self._modulated))
        self.halve = nn.ModuleList(_TemporalConv(narrow, narrow, 3, stride=2) for narrow in widths[:-1])
        self.stretch = nn.ModuleList(_Upsample(narrow) for _, narrow in up)
        self.leave = nn.Sequential(_Layer(width, width), nn.Linear(width, channels))

    def given(self, latent: Tensor) -> Denoise:
        condition = self.modulate.given(latent)

        def denoise(noisy: Tensor, level: Tensor) -> Tensor:
            blocks = zip(self.blocks, condition(level)[:, None].split(self._modulated, dim=2), strict=True)

            def two_blocks(hidden: Tensor) -> Tensor:
                for block, modulation in (next(blocks), next(blocks)):
                    hidden = block(hidden, modulation)
                return hidden

            skips = [two_blocks(noisy)]
            for halve in self.halve:
                skips.append(two_blocks(halve(skips[-1])))
            hidden = two_blocks(skips[-1])
            for stretch in self.stretch:
                hidden = stretch(two_blocks(torch.cat([hidden, skips.pop()], dim=2)))
            return self.leave(hidden).float()

        return denoise


class _TemporalConv(nn.Linear):
    """A convolution of (B, T, channels) as one matrix product, which ONNX Runtime packs once and can quantise."""

    def __init__(self, before: int, after: int, kernel: int, stride: int = 1) -> None:
        super().__init__(kernel * before, after)
        self._kernel, self._stride = kernel, stride

    def forward(self, hidden: Tensor) -> Tensor:
        padded = nn.functional.pad(hidden, (0, 0, self._kernel // 2, self._kernel // 2))
        # The indices are made on the device: a copy from the host would wait for the GPU in every layer.
        starts = torch.arange(0, hidden.shape[1], self._stride, device=hidden.device)
        windows = starts[:, None] + torch.arange(self._kernel, device=hidden.device)
        return super().forward(padded.index_select(1, windows.flatten()).view(len(hidden), len(windows), -1))


class _Upsample(nn.Module):
    """Doubles the length: a transposed convolution of kernel 4, as one linear layer each for even and odd steps."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.even, self.odd = nn.Linear(2 * channels, channels), nn.Linear(2 * channels, channels)

    def forward(self, hidden: Tensor) -> Tensor:
        padded = nn.functional.pad(hidden, (0, 0, 1, 1))
        pairs = torch.cat([padded[:, :-1], padded[:, 1:]], dim=2)
        return torch.stack([self.even(pairs[:, :-1]), self.odd(pairs[:, 1:])], dim=2).flatten(1, 2)


class _Layer(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.convolve, self.normalise = _TemporalConv(before, after, KERNEL), nn.GroupNorm(8, after)

    def forward(self, hidden: Tensor) -> Tensor:
        return nn.functional.silu(self.normalise(self.convolve(hidden).mT).mT)


class _Block(nn.Module):
    """A residual block of two layers, with FiLM conditioning (a scale and a shift) between them."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first, self.second = _Layer(before, after), _Layer(after, after)
        self.skip = nn.Linear(before, after) if before != after else nn.Identity()

    def forward(self, hidden: Tensor, modulation: Tensor) -> Tensor:
        scale, shift = modulation.chunk(2, dim=2)
        return self.skip(hidden) + self.second(self.first(hidden) * (1 + scale) + shift)
