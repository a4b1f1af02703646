"""Clips of failures, as VP8 in WebM: OpenCV can write it, and a browser can play it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.sensors.images import to_jpeg

MAX_HEIGHT = 720


def side_by_side(images: Sequence[np.ndarray]) -> np.ndarray:
    """RGB images in one row, each scaled to the height of the tallest, or to `MAX_HEIGHT`."""
    height = min(max(map(len, images)), MAX_HEIGHT)
    return np.hstack([cv2.resize(image, (round(image.shape[1] * height / len(image)), height)) for image in images])


def poster_path(clip: Path) -> Path:
    """Of the clip's last frame, which a page shows until the clip is played."""
    return clip.with_suffix(".jpg")


def write_clip(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    """Write one or more RGB frames, and the poster. If `frames` raises, nothing is written."""
    frames = iter(frames)
    frame = side_by_side([next(frames)])
    size = frame.shape[1], frame.shape[0]
    with replacing(path) as temporary:
        with _without_stderr():
            writer = cv2.VideoWriter(str(temporary), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"VP80"), rate, size)
        if not writer.isOpened():
            raise AmiError("this build of OpenCV cannot write WebM. Install one with FFmpeg and libvpx.")
        try:
            for frame in chain([frame], frames):  # noqa: B020
                writer.write(cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR))
        finally:
            writer.release()
        with replacing(poster_path(path)) as poster:  # OpenCV reports no failed write, but on a full disk this does.
            poster.write_bytes(to_jpeg(side_by_side([frame])).tobytes())


@contextmanager
def _without_stderr() -> Iterator[None]:
    """OpenCV always prints that WebM does not support the codec's tag. WebM has no tags, and the file is sound."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
