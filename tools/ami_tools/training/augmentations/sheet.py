"""Contact sheets that show what the augmentations do to a dataset's images."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import torch

from ami_core.common.errors import AmiError
from ami_core.sensors.images import View
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.augmentations.augmenter import Augmenter, CameraAugmenter
from ami_tools.training.augmentations.palette import Palette
from ami_tools.training.augmentations.patterns import Patterns
from ami_tools.training.settings import Settings

ROWS, DRAWS, SIDE = 6, 8, 128
PALETTE_PHOTOS = 256


def contact_sheets(datasets: Sequence[Dataset], settings: Settings) -> dict[str, np.ndarray]:
    """One RGB sheet for each camera. Each row is a recorded image, followed by augmented versions of it."""
    spaces = settings.data.spaces(first_episode(datasets, settings.data.failures))
    if not spaces.cameras:
        raise AmiError("this dataset has no images to augment. Leave --augment out.")
    samples = SampleCache.of(datasets, spaces, settings.data.failures)
    rows = np.linspace(0, len(samples) - 1, ROWS + 1)[:-1].astype(int)
    batch = {name: torch.from_numpy(array) for name, array in samples.batch(rows.repeat(DRAWS)).items()}
    torch.manual_seed(settings.optimiser.seed)
    changed = Augmenter(samples, settings.augmentation)(batch)
    return {camera: _sheet(batch[f"image_{camera}"], changed[f"augmented_{camera}"]) for camera in spaces.cameras}


def photo_sheet(photos: Iterable[np.ndarray], settings: Settings) -> np.ndarray:
    """A sheet for bare images, which are treated as a fixed camera's, with no calibration or mask."""
    augmentation, size = settings.augmentation, settings.data.image_size
    view = View.uncalibrated(size, size)
    prepared = np.stack([view.prepare(photo) for photo in photos])
    palette = Palette(prepared[:: len(prepared) // PALETTE_PHOTOS + 1]) if augmentation.repaint else None
    rows = np.unique(np.linspace(0, len(prepared) - 1, ROWS).round().astype(int))
    images = torch.from_numpy(prepared[rows.repeat(DRAWS), None])
    torch.manual_seed(settings.optimiser.seed)
    patterns = Patterns() if augmentation.changes_appearance else None
    augmenter = CameraAugmenter(view, None, palette, patterns, augmentation)
    with torch.no_grad():
        return _sheet(images, augmenter(images)[0])


def _sheet(images: torch.Tensor, changed: torch.Tensor) -> np.ndarray:
    """Tile the batches, in which each recorded image is repeated `DRAWS` times."""
    draws = (255 * changed[:, -1]).round().byte().permute(0, 2, 3, 1).unflatten(0, (-1, DRAWS))
    tiles = torch.cat([images[::DRAWS, -1:], draws], dim=1).numpy()
    sheet = np.vstack([np.hstack(list(row)) for row in tiles])
    return cv2.resize(sheet, ((DRAWS + 1) * SIDE, len(tiles) * SIDE), interpolation=cv2.INTER_NEAREST)
