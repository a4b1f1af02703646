"""Reads frames from video files and writes H.264, through FFmpeg."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import require_content
from ami_core.sensors.image_files import require_size
from ami_core.sensors.images import NotColour

SLACK = 1e-3


@contextmanager
def _opened(path: Path, start: float) -> Iterator[tuple[Any, Any]]:
    require_content(path)
    try:
        # Only plain containers: a playlist that poses as a video could name other files, or addresses.
        with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": "mov,matroska,avi"}) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise AmiError(f"{path} holds no video in a known codec. Encode it as AV1 or H.264.")
            stream = container.streams.video[0]
            require_size(stream.codec_context.width, stream.codec_context.height, path)
            if re.match(r"gray(\d\d|f)", stream.codec_context.pix_fmt or ""):
                raise NotColour(f"{path} has one channel of over 8 bits, so it is depth, not colour.")
            if start > 0 and stream.time_base:
                container.seek(int((start + SLACK) / stream.time_base), stream=stream)
            yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise AmiError(
            f"{path} is truncated, damaged or in an unknown codec ({error.strerror}). Download it again."
        ) from None


def frame_times(path: Path, start: float, stop: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The times of the frames from `start` to before `stop`, without decoding them, and their size."""
    times = []
    with _opened(path, start) as (container, stream):
        for packet in container.demux(stream):
            if packet.pts is not None and not packet.is_corrupt:
                time = float(packet.pts * stream.time_base)
                if time > stop + 1:
                    break
                times.append(time)
        size = (stream.codec_context.width, stream.codec_context.height)
    found = np.sort([time for time in times if start - SLACK <= time < stop - SLACK])
    if not len(found):
        raise AmiError(f"{path} has no frames from {start:g} s to {stop:g} s. Is it truncated?")
    return found, size


def read_frames(path: Path, times: np.ndarray, indices: Sequence[int]) -> Iterator[np.ndarray]:
    if not len(indices):
        return
    with _opened(path, times[indices[0]]) as (container, stream):
        decoded = container.decode(stream)
        for index in indices:
            frame = next((frame for frame in decoded if frame.time >= times[index] - SLACK), None)
            if frame is None or frame.time > times[index] + SLACK:
                raise AmiError(f"{path} does not decode at {times[index]:.2f} s. Download it again.")
            if frame.is_corrupt:
                raise AmiError(f"{path} is damaged at {times[index]:.2f} s. Download it again.")
            yield frame.to_ndarray(format="rgb24")


def write_video(path: Path, images: Iterable[np.ndarray], rate: float, **options: str) -> None:
    """Write RGB images as an MP4. An odd last row or column is cropped, because 4:2:0 chroma needs even sizes."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream: Any = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        for index, image in enumerate(images):
            height, width = (side // 2 * 2 for side in image.shape[:2])
            if index == 0:
                stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image[:height, :width]), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
