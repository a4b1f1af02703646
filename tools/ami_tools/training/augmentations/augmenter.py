"""All the augmentations of a batch, in order, on the training device. None is part of an export."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor, nn

from ami_core.policy.monitor.parallax import gripper_plane
from ami_core.sensors.images import View, visible
from ami_tools.data.samples.cache import SampleCache
from ami_tools.training.augmentations import drip, light
from ami_tools.training.augmentations.draws import random_rows, uniform
from ami_tools.training.augmentations.mirror import mirrored
from ami_tools.training.augmentations.palette import Palette
from ami_tools.training.augmentations.patterns import Patterns
from ami_tools.training.augmentations.remount import Remount
from ami_tools.training.loop.objective import Batch
from ami_tools.training.models.images import middle, to_images, zoomed_side
from ami_tools.training.models.three_axis import SensorColumns
from ami_tools.training.settings.groups import AugmentationSettings

PALETTE_PIXELS = 2 << 20
SURFACE_STRIDE = 4


class Augmenter(nn.Module):
    """Replaces each uint8 `image_CAMERA` of a batch by `augmented_CAMERA`.

    With a palette it adds `surfaces_CAMERA`, the target of the segmentation loss. `landmarks` move with the image.
    Of the first camera's images it keeps only what a backbone with this `zoom` sees.
    """

    def __init__(self, samples: SampleCache, settings: AugmentationSettings, zoom: float = 1) -> None:
        super().__init__()
        self._zoom = zoom
        self._settings, self._names = settings, list(samples.spaces.cameras)
        patterns = Patterns() if self._names and settings.changes_appearance else None
        sensors, history = len(samples.spaces.sensors), samples.spaces.state_history
        self.project = SensorColumns("projection", sensors, history) if settings.three_axis == "projection" else None
        self.cameras = nn.ModuleList(
            CameraAugmenter(
                view, gripper_plane(samples.provenance.rig, name), _palette(samples, name, settings), patterns, settings
            )
            for name, view in samples.spaces.cameras.items()
        )

    @torch.no_grad()
    def forward(self, batch: Batch) -> Batch:
        batch = dict(batch)
        self.to(batch["state"].device)
        if "landmarks" in batch:
            lead = f"image_{self._names[0]}"
            batch |= mirrored(batch | {lead: cast(CameraAugmenter, self.cameras[0]).filled(batch[lead])}, lead)
        for name, camera in zip(self._names, self.cameras, strict=True):
            points, zoom = (batch.get("landmarks"), self._zoom) if name == self._names[0] else (None, 1)
            batch[f"augmented_{name}"], surfaces = camera(batch.pop(f"image_{name}"), points, zoom)
            if surfaces is not None:
                batch[f"surfaces_{name}"] = surfaces
        if self.project:
            batch["state"] = self.project(batch["state"])
        if self._settings.state_dropout:
            batch["kept_state"] = drip.drop_pixels(
                torch.ones_like(batch["state"])[:, None], self._settings.state_dropout
            )[:, 0]
        return batch


class CameraAugmenter(nn.Module):
    """Augments one camera's images, and returns them with their recorded surfaces if there is a palette."""

    mask: Tensor | None
    nearest_seen: Tensor
    """(2, H, W): the row and column of the nearest pixel that the mask leaves visible."""

    def __init__(
        self,
        view: View,
        plane: np.ndarray | None,
        palette: Palette | None,
        patterns: Patterns | None,
        settings: AugmentationSettings,
    ) -> None:
        super().__init__()
        self.remount, self.palette, self.patterns = Remount(view.lens, plane, settings), palette, patterns
        self._settings, seen = settings, visible(view.mask, view.lens.width, view.lens.height)[..., 0]
        self.register_buffer("mask", torch.tensor(seen).float() if view.mask else None)
        nearest = distance_transform_edt(seen == 0, return_distances=False, return_indices=True)
        self.register_buffer("nearest_seen", torch.from_numpy(nearest).long())

    def forward(self, image: Tensor, points: Tensor | None = None, zoom: float = 1) -> tuple[Tensor, Tensor | None]:
        settings = self._settings
        side = zoomed_side(image.shape[3], zoom)
        images = self.remount(to_images(self.filled(image).movedim(4, 2).contiguous().movedim(2, 4)), points, side)
        images = self._masked(images, side)
        surfaces = self.palette(images[:, :, :3]) if self.palette else None
        blind = None
        if settings.colour_dropout and images.shape[2] > 3:
            blind = random_rows(len(images), settings.colour_dropout, images.device)
            depth = images[blind, :, 3:]
        if self.patterns:
            self._change_appearance(images, surfaces, self.patterns)
        if blind is not None:  # Their depth is all that they have, so it stays uncorrupted.
            images[blind] = nn.functional.pad(depth, (0, 0, 0, 0, 3, 0))
        if settings.jitter:
            images.mul_(uniform(images, 1 - settings.jitter, 1 + settings.jitter, images.shape[2])).clamp_(max=1)
        for drop, rate in (
            (drip.drop_channels, settings.channel_dropout),
            (drip.drop_patches, settings.patch_dropout),
            (drip.drop_pixels, settings.pixel_dropout),
        ):
            images = drop(images, rate) if rate else images
        images = self._masked(images, side)
        return images, None if surfaces is None else nn.functional.avg_pool2d(surfaces.flatten(0, 1), SURFACE_STRIDE)

    def filled(self, image: Tensor) -> Tensor:
        """The mask is fixed in the image. So that its black does not move with the scene, fill it from its edge."""
        return image if self.mask is None else image[:, :, self.nearest_seen[0], self.nearest_seen[1]]

    def _masked(self, images: Tensor, side: int) -> Tensor:
        return images if self.mask is None else images.mul_(middle(self.mask, side))

    def _change_appearance(self, images: Tensor, surfaces: Tensor | None, patterns: Patterns) -> None:
        """In place. Each change gets its own share of the samples: all of them at once leave too little to learn."""
        settings, colour, depth = self._settings, images[:, :, :3], images[:, :, 3:]
        changed = torch.zeros(len(images), dtype=torch.bool, device=images.device)

        def apply(share: float, change: Callable[..., Tensor], *more: Tensor) -> None:
            if len(rows := random_rows(len(images), share, images.device)):
                colour[rows] = change(colour[rows], *(tensor[rows] for tensor in more))
                changed.index_fill_(0, rows, True)

        if self.palette and surfaces is not None:
            apply(settings.repaint, partial(self.palette.repaint, patterns=patterns), surfaces)
        apply(settings.overlay, partial(light.overlay, patterns=patterns))
        apply(settings.colour_jitter, light.colour_jitter)
        apply(settings.relight, partial(light.relight, patterns=patterns))
        if depth.numel() and changed.any():
            depth[changed] = light.corrupt_depth(depth[changed], patterns)


def _palette(samples: SampleCache, camera: str, settings: AugmentationSettings) -> Palette | None:
    if not (settings.repaint or settings.surface_loss):
        return None
    lens = samples.spaces.cameras[camera].lens
    count = min(max(PALETTE_PIXELS // (lens.width * lens.height), 64), len(samples))
    rows = np.random.default_rng(0).integers(len(samples), size=count)
    return Palette(samples.batch(rows)[f"image_{camera}"][:, -1, ..., :3])
