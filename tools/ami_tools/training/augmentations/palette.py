"""The `repaint` augmentation: cluster a dataset's colours into a few surfaces, without labels, and recolour them."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from ami_tools.training.augmentations.draws import uniform
from ami_tools.training.augmentations.patterns import Patterns
from ami_tools.training.models.images import LEVELS, bins_of

SURFACES, PARTS = 8, 200
"""A surface's share of a colour is one byte, in 1/`PARTS`, so that one look-up of 64 bits fetches all eight."""
RADIUS, RELATED = 0.075, 0.2
"""Colours this near in `_appearance` are one surface under more or less light. Those within `RELATED` may be."""
FLAT = 24
"""A pixel that differs by more from a neighbour lies on an edge, and holds a blend."""
BLENDS, BLEND_COST = (0.15, 0.3, 0.5, 0.7, 0.85), 0.035
DARK = 0.15
"""So dark a surface shows no shading to carry over to new paint, and it is repainted less often."""
BACKGROUND = 0.03
"""A surface that fills more than this share of the images may get a pattern. The others get plain colours."""


class Palette(nn.Module):
    colours: Tensor
    shares: Tensor
    table: Tensor
    related: Tensor

    def __init__(self, images: np.ndarray) -> None:
        """From a sample of the recordings' images, (N, H, W, 3) uint8."""
        super().__init__()
        colours = _commonest(images)
        self.register_buffer("colours", torch.tensor(colours).float())
        table = np.pad(_mixtures(colours), ((0, 0), (0, SURFACES - len(colours))))
        self.register_buffer("table", torch.tensor(PARTS * table).round().byte().view(torch.int64)[:, 0])
        looks = _appearance(colours)
        apart = np.linalg.norm(looks[:, None] - looks, axis=-1) + np.triu(np.ones(len(colours)))
        related = np.where(apart.min(1) < RELATED, apart.argmin(1), range(len(colours)))
        self.register_buffer("related", torch.tensor(related))
        counts = np.bincount(_bins(images).ravel(), minlength=LEVELS**3)
        self.register_buffer("shares", torch.tensor(counts / counts.sum() @ table[:, : len(colours)]).float())

    def forward(self, images: Tensor) -> Tensor:
        """(B, history, surfaces, H, W): how much of each pixel each surface fills."""
        bins = bins_of(images.movedim(2, -1))
        parts = self.table.index_select(0, bins.flatten()).view(torch.uint8).view(*bins.shape, SURFACES)
        return parts.float().div_(PARTS).movedim(-1, 2)[:, :, : len(self.colours)]

    def repaint(self, images: Tensor, surfaces: Tensor, patterns: Patterns) -> Tensor:
        """Give some surfaces a new colour or one of two patterns, and keep their shading."""
        count, old = len(images), self.colours

        def draw(width: int = 1) -> Tensor:
            return torch.rand(count, len(old), width, device=old.device)

        probability, first = 0.4 + 0.7 * draw()[:, :1], self.shares[:, None] == self.shares.max()
        changed = (draw() < probability * torch.where(old.amax(1, keepdim=True) < DARK, 0.1, 1)).float()
        changed *= 1 - first * (draw() < 0.25).float()
        new, tied = draw(3), draw() < 0.5
        new = torch.where(tied, new[:, self.related] * (old.sum(1) / old[self.related].sum(1))[:, None], new)
        changed = torch.where(tied, changed[:, self.related], changed)
        wants_pattern = draw() < torch.where(first, 0.7, 0.2 * (self.shares[:, None] > BACKGROUND))
        patterned = changed * wants_pattern * (0.3 + 1.4 * draw()).clamp(max=1)
        new = changed * (new * (1 - patterned) - old)
        detailed = changed * ~first * (draw()[:, :1] < 0.5) * 0.5 * draw()
        layers = [new, patterned * first, patterned * ~first, detailed, old.sum(1, True).expand(count, -1, 1)]
        mixed = (torch.cat(layers, dim=2).mT[:, None] @ surfaces.flatten(3)).unflatten(3, images.shape[3:])
        brightness, size = images.sum(2, keepdim=True), images.shape[3:]
        # Details too small to be surfaces still differ in brightness, so waves of colour along it set them apart.
        waves = (brightness * uniform(images, 2, 6) + uniform(images, 0, 2 * torch.pi, channels=3)).sin_()
        paint = mixed[:, :, :3]
        for slot, layer in enumerate((patterns.paint(count, size), patterns.paint(count, size), waves), start=3):
            paint = paint.addcmul(mixed[:, :, slot, None], layer)
        return images.addcmul(paint, (brightness + 0.05) / (mixed[:, :, 6:] + 0.05)).clamp_(0, 1)


def _bins(images: np.ndarray) -> np.ndarray:
    return bins_of(torch.from_numpy(images) / 255).numpy()


def _bin_colours() -> np.ndarray:
    return (np.indices((LEVELS,) * 3).reshape(3, -1).T + 0.5) / LEVELS


def _appearance(colours: np.ndarray) -> np.ndarray:
    """Chromaticity, and brightness with a small weight, since shading changes only the latter."""
    lifted = colours + DARK  # Near black, one level would make another hue.
    total = lifted.sum(-1, keepdims=True)
    return np.concatenate([lifted / total, 0.22 * np.log(total)], axis=-1)


def _commonest(images: np.ndarray) -> np.ndarray:
    """The surfaces' colours (surfaces, 3), by greedy clustering of the pixels that lie on no edge."""
    values = images.astype(np.int16)
    steps = [np.abs(values - np.roll(values, step, axis)).max(-1) for axis in (1, 2) for step in (-1, 1)]
    counts = np.bincount(_bins(images).ravel(), np.where(np.max(steps, 0) <= FLAT, 1, 1e-6).ravel(), LEVELS**3)
    colours, least, found = _bin_colours(), 2e-4 * counts.sum(), list[np.ndarray]()
    appearances = _appearance(colours)
    while len(found) < SURFACES and counts.sum() > least:
        near = np.linalg.norm(appearances - appearances[counts.argmax()], axis=1) < RADIUS
        found.append(np.average(colours[near], axis=0, weights=counts[near]))
        counts[near] = 0
    return np.array(found)


def _mixtures(colours: np.ndarray) -> np.ndarray:
    """(LEVELS³, surfaces): each colour bin as one surface or a blend of two, so that edges are repainted too."""
    pure = np.eye(len(colours))
    weights = np.array([*pure, *(share * a + (1 - share) * b for a, b in combinations(pure, 2) for share in BLENDS)])
    bins, mixtures = torch.tensor(_appearance(_bin_colours())), torch.tensor(_appearance(weights @ colours))
    distances = torch.cdist(bins, mixtures).numpy()
    return weights[(distances + BLEND_COST * (weights.max(1) < 1)).argmin(1)]
