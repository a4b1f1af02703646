"""Scores the scene once before a run, to say whether the monitor would warn, and why."""

from collections.abc import Mapping

import numpy as np

from ami_core.policy.monitor.baseline import SceneBaseline
from ami_core.policy.onnx_policy import OnnxPolicy


def inspect(policy: OnnxPolicy, frames: Mapping[str, np.ndarray]) -> tuple[float, list[str]]:
    """The highest score of the cameras' whole frames, and what has changed for those that score over 1."""
    bundle, feed = policy.bundle, policy.check_input()
    images = {camera: view.prepare(frames[camera]) for camera, view in bundle.spaces.cameras.items()}
    for camera, image in images.items():
        feed[f"image_{camera}"][..., :3] = image
    scores = policy.outputs(feed)["novelty"][0].max(axis=1)
    changes = [
        f"for camera '{camera}', {' and '.join(SceneBaseline.of(bundle, camera).changes(image))}"
        for (camera, image), score in zip(images.items(), scores, strict=True)
        if score > 1
    ]
    return float(scores.max()), changes
