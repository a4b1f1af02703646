"""Where a policy looks: how much its chunk changes when a square of an image is hidden."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ami_core.policy.onnx_policy import OnnxPolicy
from ami_tools.data.samples.cache import SampleCache
from ami_tools.learn.assessment import evenly, observation, predict

SAMPLES, SHOWN = 40, 6
GRID, SPAN = 8, 2
"""The image is cut into GRID × GRID cells, and a square covers SPAN × SPAN of them."""
CORNERS = list(product(range(GRID - SPAN + 1), repeat=2))


class Saliency(NamedTuple):
    camera: str
    images: np.ndarray
    """(SHOWN, H, W, 3), from the start of a held-out episode to its end."""
    heat: np.ndarray
    """(SHOWN, GRID, GRID), where 1 is the hottest cell of each image."""
    hottest: float
    """The rise of the error against the demonstration when the hottest square is hidden, as a share of that error."""
    random: float
    """The same for a square at random."""


def find_saliency(policy: OnnxPolicy, samples: SampleCache, held_out_rows: np.ndarray) -> list[Saliency]:
    """The heat uses only the policy's own output, so the demonstrated actions are a fair test of it."""
    first = held_out_rows[samples.episode[held_out_rows] == samples.episode[held_out_rows[0]]]
    shown = evenly(first[: max(4 * len(first) // 5, 1)], SHOWN)
    batch = samples.batch(np.concatenate([shown, evenly(held_out_rows, SAMPLES)]))
    spread = samples.table("actions").spread()
    scale = np.maximum((spread.high - spread.low).max(axis=0) / 2, 0.01)
    return [_of_camera(policy, batch, camera, scale, len(shown)) for camera in samples.spaces.cameras]


def _of_camera(
    policy: OnnxPolicy, batch: dict[str, np.ndarray], camera: str, scale: np.ndarray, shown: int
) -> Saliency:
    heat, errors = [], []
    for row, target in enumerate(batch["actions"]):
        images, state = observation(batch, row)
        whole = predict(policy, images, state)
        hidden = np.array([predict(policy, images | {camera: _hide(images[camera], c)}, state) for c in CORNERS])
        changes = (np.abs(hidden - whole) / scale).mean(axis=(1, 2))
        misses = (np.abs(np.concatenate([whole[None], hidden]) - target) / scale).mean(axis=(1, 2))
        heat.append(_by_cell(changes))
        errors.append((misses[0], misses[1 + changes.argmax()], misses[1:].mean()))
    plain, hottest, random = np.mean(errors[shown:], axis=0)
    images_shown = batch[f"image_{camera}"][:shown, -1, ..., :3]
    return Saliency(camera, images_shown, np.array(heat[:shown]), float(hottest / plain - 1), float(random / plain - 1))


def _hide(history: np.ndarray, corner: tuple[int, ...]) -> np.ndarray:
    """Fill a square with its own mean colour, which removes what it shows and leaves the image's light as it is."""
    rows, columns = (
        slice(start * side // GRID, (start + SPAN) * side // GRID)
        for start, side in zip(corner, history.shape[1:3], strict=True)
    )
    hidden = history.copy()
    hidden[:, rows, columns] = history[:, rows, columns].mean(axis=(1, 2), keepdims=True)
    return hidden


def _by_cell(changes: np.ndarray) -> np.ndarray:
    """The mean change of the squares that cover each cell."""
    sums, counts = np.zeros((2, GRID, GRID))
    for (top, left), change in zip(CORNERS, changes, strict=True):
        sums[top : top + SPAN, left : left + SPAN] += change
        counts[top : top + SPAN, left : left + SPAN] += 1
    return sums / counts / max((sums / counts).max(), 1e-12)
