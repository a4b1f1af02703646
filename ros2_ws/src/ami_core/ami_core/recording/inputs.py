"""An inference's inputs besides its images, as the named parts of one std_msgs/Float64MultiArray."""

from typing import Any

import numpy as np

from ami_core.policy.runner import Inference


def parts_of(inference: Inference) -> dict[str, np.ndarray]:
    parts: dict[str, Any] = {
        "stamp": inference.chunk.stamp,
        "tcp": inference.tcp,
        "state": inference.observation.state,
        "noise": inference.noise,
        "prefix": inference.observation.prefix,
    }
    return {name: np.ravel(value).astype(float) for name, value in parts.items() if value is not None}


def parts_in(message: Any) -> dict[str, np.ndarray]:
    names, sizes = zip(*((part.label, part.size) for part in message.layout.dim), strict=True)
    return dict(zip(names, np.split(np.asarray(message.data), np.cumsum(sizes)[:-1]), strict=True))
