"""How well a bundle predicts the episodes that it has not seen, beside those that it learnt from."""

from typing import NamedTuple

import numpy as np

from ami_core.policy.onnx_policy import OnnxPolicy
from ami_tools.data.samples.cache import SampleCache
from ami_tools.evaluation.scoring import Scores

MOST_EPISODES, MOST_ROWS = 10, 300
OVERFITTED = 1.3
"""The ratio of the held-out error to the training episodes' above which more demonstrations are advised."""


class Assessment(NamedTuple):
    held_out: Scores
    trained_on: Scores
    held_out_rows: np.ndarray

    @property
    def gap(self) -> float:
        """The held-out error of the first measure, which is the position's, as a multiple of the training error."""
        unseen, seen = (next(iter(scores.summary().values()))["policy"] for scores in (self.held_out, self.trained_on))
        return unseen / max(seen, 1e-9)

    @property
    def more_data_helps(self) -> bool:
        return self.gap > OVERFITTED


def assess(policy: OnnxPolicy, samples: SampleCache) -> Assessment:
    is_held_out = np.isin(samples.keys, policy.bundle.contract.provenance.held_out)
    scores, rows = [Scores(samples.spaces), Scores(samples.spaces)], list[np.ndarray]()
    for each, episodes in zip(scores, map(np.flatnonzero, (is_held_out, ~is_held_out)), strict=True):
        for episode in evenly(episodes if len(episodes) else np.arange(len(samples.keys)), MOST_EPISODES):
            rows.append(evenly(np.flatnonzero(samples.episode == episode), MOST_ROWS))
            batch = samples.batch(rows[-1])
            predicted = [predict(policy, *observation(batch, row)) for row in range(len(rows[-1]))]
            each.add(np.array(predicted), batch["actions"], batch["imitate"])
    return Assessment(scores[0], scores[1], np.concatenate(rows[: scores[0].episodes]))


def observation(batch: dict[str, np.ndarray], row: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The images by camera, and the state, of one sample."""
    images = {name.removeprefix("image_"): rows[row] for name, rows in batch.items() if name.startswith("image_")}
    return images, batch["state"][row]


def predict(policy: OnnxPolicy, images: dict[str, np.ndarray], state: np.ndarray) -> np.ndarray:
    """With the same noise every time, so that two chunks differ only by their inputs."""
    policy.reset(0)
    return policy.predict(images, state).actions


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))]
