"""Frames from a video file or a folder of pictures."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ami_core.errors import AmiError
from ami_core.pictures import decompress
from ami_core.sources.source import Capture, Source

PICTURE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
MAX_PICTURE_BYTES = 64 << 20

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # We name a damaged file ourselves.


def picture_files(path: Path) -> list[Path]:
    """The pictures in a folder, frame2 before frame10, or the one that the path names."""
    files = path.iterdir() if path.is_dir() else [path]
    pictures = [file for file in files if file.suffix.lower() in PICTURE_SUFFIXES and file.name[0] != "."]
    return sorted(pictures, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name.lower()))


def read_picture(path: Path) -> np.ndarray:
    if path.stat().st_size > MAX_PICTURE_BYTES:
        raise AmiError(f"{path} is over the limit of 64 MiB for one picture. Shrink or remove it.")
    return decompress(path.read_bytes(), str(path))


def read_frames(path: Path, rate: float) -> Iterator[np.ndarray]:
    """Every picture of a folder, or a video's frames thinned to about `rate`. There is at least one."""
    if not path.exists():
        raise AmiError(f"{path} does not exist. Check the path.")
    if files := picture_files(path):
        yield from map(read_picture, files)
    elif path.is_dir():
        raise AmiError(f"{path} holds no pictures. Give a folder with {', '.join(PICTURE_SUFFIXES)} files.")
    else:
        yield from _video_frames(path, rate)


def _video_frames(path: Path, rate: float) -> Iterator[np.ndarray]:
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    stride, index = max(round(video.get(cv2.CAP_PROP_FPS) / rate), 1), 0
    try:
        while video.grab():
            if index % stride == 0:
                yield cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB)
            index += 1
    finally:
        video.release()
    if index == 0:
        raise AmiError(f"{path} is not a readable video or picture. Is it damaged, or the wrong file?")


class Playback(Source):
    """Plays over and over at the camera's rate."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._frames: Iterator[np.ndarray] = iter(())
        self._due = time.monotonic()

    def read(self) -> Capture:
        picture = next(self._frames, None)
        if picture is None:
            self._frames = read_frames(self._path, self._rate)
            picture = next(self._frames)
        self._due = max(self._due + 1 / self._rate, time.monotonic())
        time.sleep(max(self._due - time.monotonic(), 0))
        return Capture(picture, time.monotonic())

    def close(self) -> None:
        self._frames = iter(())
