"""An inference's inputs besides its images, as the named parts of one std_msgs/Float64MultiArray."""

from typing import Any, NamedTuple

import numpy as np

from ami_core.control.chunks import Chunk
from ami_core.policy.runner import Inference


class RecordedInference(NamedTuple):
    """A chunk from a roll-out, the TCP pose (4, 4) that it began at, and the arguments of `OnnxPolicy.predict`."""

    chunk: Chunk
    tcp: np.ndarray
    images: dict[str, np.ndarray]
    state: np.ndarray
    noise: np.ndarray
    prefix: np.ndarray | None


def parts_of(inference: Inference) -> dict[str, np.ndarray]:
    parts = {"stamp": np.array(inference.chunk.stamp), "tcp": inference.tcp, **inference.output.inputs}
    return {name: value.ravel().astype(float) for name, value in parts.items()}


def parts_in(message: Any) -> dict[str, np.ndarray]:
    names, sizes = zip(*((part.label, part.size) for part in message.layout.dim), strict=True)
    return dict(zip(names, np.split(np.asarray(message.data), np.cumsum(sizes)[:-1]), strict=True))
