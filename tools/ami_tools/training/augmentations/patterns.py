"""Random patterns for paint, overlays and shadows: the dead-leaves model, and coloured noise.

They share no code and no image with the simulator's test textures.
"""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor, nn

COUNT, SIDE, CROP = 384, 128, 64


class Patterns(nn.Module):
    paints: Tensor
    shades: Tensor

    def __init__(self) -> None:
        super().__init__()
        paints, shades = _drawn()
        self.register_buffer("paints", torch.from_numpy(paints).permute(0, 3, 1, 2).contiguous())
        self.register_buffer("shades", torch.from_numpy(shades)[:, None])

    def paint(self, count: int, size: tuple[int, ...]) -> Tensor:
        """(count, 1, 3, H, W) in 0..1."""
        return _crops(self.paints, count, size)

    def shade(self, count: int, size: tuple[int, ...]) -> Tensor:
        """(count, 1, 1, H, W): 1 in shadow."""
        return _crops(self.shades, count, size)


@cache
def _drawn() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    paints = np.array([(_noise if index % 3 == 0 else _leaves)(rng) for index in range(COUNT)])
    return paints, np.array([_shade(rng) for _ in range(COUNT)])


def _crops(bank: Tensor, count: int, size: tuple[int, ...]) -> Tensor:
    windows = bank.unfold(2, CROP, 1).unfold(3, CROP, 1)
    which, top, left = (torch.randint(windows.shape[axis], (count,), device=bank.device) for axis in (0, 2, 3))
    crops = windows[which, :, top, left].float().div_(255)
    return (crops if crops.shape[-2:] == size else nn.functional.interpolate(crops, size, mode="bilinear"))[:, None]


def _leaves(rng: np.random.Generator) -> np.ndarray:
    """Ellipses and bars of one rough size, dropped on each other."""
    colours = rng.integers(0, 256, (rng.choice([2, 3, 4, 32]), 3)).tolist()
    canvas = np.full((2 * SIDE, 2 * SIDE, 3), colours[0], np.uint8)
    size, stretch = np.exp(rng.uniform(np.log(2), np.log(24))), np.exp(rng.uniform(0, 3) * rng.integers(2))
    count = int(np.clip(SIDE**2 / (size**2 * stretch) * rng.uniform(0.5, 2), 12, 1500))
    angles = rng.uniform(0, 180) + rng.choice([0, 10, 180]) * rng.uniform(-1, 1, count)
    sizes = size * np.exp(rng.normal(0, rng.uniform(0, 0.5), count))
    square = rng.random() < 0.5
    for index, (x, y) in enumerate(rng.uniform(0, 2 * SIDE, (count, 2))):
        box = ((x, y), (2 * sizes[index] * stretch, 2 * sizes[index]), angles[index])
        colour = colours[index % len(colours)]
        if square:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour)
        else:
            cv2.ellipse(canvas, box, colour, -1)
    return cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _field(rng: np.random.Generator, falloff: float, channels: int) -> np.ndarray:
    """Noise whose amplitude falls with a power of the frequency, with a deviation of 1."""
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE)) + 2 / SIDE
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(channels, SIDE, SIDE))) / frequency**falloff)
    return np.moveaxis((field - field.mean()) / field.std(), 0, -1)


def _noise(rng: np.random.Generator) -> np.ndarray:
    field = _field(rng, rng.uniform(0.5, 2), 2) @ rng.normal(0, rng.uniform(10, 60), (2, 3))
    return (rng.uniform(30, 225, 3) + field).clip(0, 255).astype(np.uint8)


def _shade(rng: np.random.Generator) -> np.ndarray:
    field = _field(rng, rng.uniform(2, 3), 1)[..., 0] - rng.uniform(0.3, 1.2)
    return (255 * (field * rng.uniform(3, 20)).clip(0, 1)).astype(np.uint8)
