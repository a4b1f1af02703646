"""One look at the scene before a run: whether the monitor would warn, and why."""

from collections.abc import Mapping

import numpy as np

from ami_core.inference import Network
from ami_core.scene.reference import Reference


def inspect(network: Network, frames: Mapping[str, np.ndarray]) -> tuple[float, list[str]]:
    """The highest score of the cameras' whole frames, and what has changed for those that score over 1."""
    bundle, feed = network.bundle, network.check_input()
    pictures = {camera: view.prepare(frames[camera]) for camera, view in bundle.spaces.cameras.items()}
    for camera, picture in pictures.items():
        feed[f"image_{camera}"][..., :3] = picture
    scores = network.outputs(feed)["novelty"][0].max(axis=1)
    changes = [
        f"for camera '{camera}', {' and '.join(Reference.of(bundle, camera).changes(picture))}"
        for (camera, picture), score in zip(pictures.items(), scores, strict=True)
        if score > 1
    ]
    return float(scores.max()), changes
