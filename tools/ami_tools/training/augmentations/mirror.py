"""Mirror images, from which the backbone learns to find the landmarks. The policy is not shown a mirrored scene."""

import torch

from ami_tools.training.loop.objective import Batch
from ami_tools.training.models.landmarks import MIRRORED


def mirrored(batch: Batch, image: str) -> Batch:
    """New `landmarks`, `landmark_shift` and `image`, with half of the samples that `may_mirror` mirrored.

    The shift carries the landmarks that are found back to where they were recorded, so the actions stay as they are.
    """
    recorded, images, landmarks = batch["landmarks"], batch[image].clone(), batch["landmarks"].clone()
    chosen = batch["may_mirror"] & (torch.rand(len(images), device=images.device) < 0.5)
    images[chosen] = images[chosen].flip(3)
    landmarks[chosen] = recorded[chosen][:, MIRRORED] * recorded.new_tensor([-1, 1])
    return {
        image: images,
        "landmarks": landmarks,
        "landmark_shift": batch["landmark_shift"] + (recorded - landmarks).nan_to_num(),
    }
