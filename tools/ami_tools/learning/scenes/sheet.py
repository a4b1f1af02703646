"""What training does to a dataset's pictures, as one picture for each camera."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from ami_core.errors import AmiError
from ami_tools.data.cache import SampleCache, first_episode
from ami_tools.data.dataset import Dataset
from ami_tools.learning.augment import Augmenter
from ami_tools.settings import Settings

ROWS, DRAWS, SIDE = 6, 8, 128


def contact_sheets(datasets: Sequence[Dataset], settings: Settings) -> dict[str, np.ndarray]:
    """Each row is one recorded picture, and then draws of it."""
    spaces = settings.spaces(first_episode(datasets, settings.failures))
    if not spaces.cameras:
        raise AmiError("this dataset has no pictures to augment. Leave --augment out.")
    samples = SampleCache.of(datasets, spaces, settings.failures)
    rows = np.linspace(0, len(samples) - 1, ROWS + 1)[:-1].astype(int)
    batch = {name: torch.from_numpy(array) for name, array in samples.batch(rows.repeat(DRAWS)).items()}
    torch.manual_seed(settings.seed)
    changed, sheets = Augmenter(samples, settings)(batch), {}
    for camera in spaces.cameras:
        draws = (255 * changed[f"pictures_{camera}"][:, -1]).round().byte().permute(0, 2, 3, 1).unflatten(0, (ROWS, -1))
        tiles = torch.cat([batch[f"image_{camera}"][::DRAWS, -1:], draws], dim=1).numpy()
        sheet = np.vstack([np.hstack(list(row)) for row in tiles])
        sheets[camera] = cv2.resize(sheet, ((DRAWS + 1) * SIDE, ROWS * SIDE), interpolation=cv2.INTER_NEAREST)
    return sheets
