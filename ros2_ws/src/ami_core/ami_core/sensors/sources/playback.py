"""Frames from a video file or a folder of images."""

import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import require_content
from ami_core.sensors.image_files import require_size
from ami_core.sensors.images import decompress
from ami_core.sensors.sources.source import Capture, Source

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
UNREAD_SUFFIXES = (".avi", ".avif", ".dng", ".gif", ".heic", ".heif", ".jxl", ".mkv", ".mov", ".mp4")
"""Images and videos that are not taken from a folder."""
MAX_IMAGE_BYTES = 64 << 20

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # We name a damaged file ourselves.


def natural_order(path: Path) -> str:
    """A key that sorts frame2 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower())


def image_files(path: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The images in a folder, in natural order, or the one that the path names."""
    files = path.iterdir() if path.is_dir() else [path]
    images = [file for file in files if file.suffix.lower() in suffixes and file.name[0] != "."]
    return sorted(images, key=natural_order)


def is_footage(path: Path) -> bool:
    """Whether it is an image, a video or a folder with images."""
    return bool(image_files(path) or (path.is_file() and image_files(path, UNREAD_SUFFIXES)))


def read_image(path: Path) -> np.ndarray:
    require_content(path)
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise AmiError(f"{path} is over the limit of 64 MiB for one image. Shrink or remove it.")
    return decompress(path.read_bytes(), str(path))


def read_frames(path: Path, rate: float, skip: Callable[[str], None] | None = None) -> Iterator[np.ndarray]:
    """Every image of a folder, or a video's frames thinned to about `rate`. There is at least one.

    `skip` is told of each file that is left out. Without it, an unreadable image is an error.
    """
    if not path.exists():
        raise AmiError(f"{path} does not exist. Check the path.")
    unread = image_files(path, UNREAD_SUFFIXES) if path.is_dir() else []
    advice = f"Give a folder with {', '.join(IMAGE_SUFFIXES)} files, or one video."
    if files := image_files(path):
        if unread and skip:
            skip(f"{len(unread)} files in {path} are left out, such as {unread[0].name}. {advice}")
        yield from _readable(files, skip) if skip else map(read_image, files)
    elif path.is_dir():
        such_as = f" that ami reads, only files such as {unread[0].name}" if unread else ""
        raise AmiError(f"{path} holds no images{such_as}. {advice}")
    else:
        yield from _video_frames(path, rate, skip)


def _readable(files: list[Path], skip: Callable[[str], None]) -> Iterator[np.ndarray]:
    errors = []
    for file in files:
        try:
            yield read_image(file)
        except AmiError as error:
            errors.append(error)
    if len(errors) == len(files):
        raise errors[0]
    for unreadable in errors:
        skip(str(unreadable))


def _video_frames(path: Path, rate: float, skip: Callable[[str], None] | None) -> Iterator[np.ndarray]:
    require_content(path)
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    stride, index = max(round(video.get(cv2.CAP_PROP_FPS) / rate), 1), 0
    listed = video.get(cv2.CAP_PROP_FRAME_COUNT)
    try:
        require_size(video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT), path)
        while video.grab():
            if index % stride == 0:
                yield cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB)
            index += 1
    finally:
        video.release()
    if index == 0:
        raise AmiError(f"{path} is not a readable video or image. Is it damaged, or the wrong file?")
    if skip and index < 0.9 * listed:  # Some containers only estimate the count.
        skip(f"{path} lists {listed:.0f} frames, and only {index} could be read. Is it truncated?")


class Playback(Source):
    """Plays a video or a folder of images in a loop, at the camera's rate."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._frames: Iterator[np.ndarray] = iter(())
        self._due = time.monotonic()

    def read(self) -> Capture:
        image = next(self._frames, None)
        if image is None:
            self._frames = read_frames(self._path, self._rate)
            image = next(self._frames)
        self._due = max(self._due + 1 / self._rate, time.monotonic())
        time.sleep(max(self._due - time.monotonic(), 0))
        return Capture(image, time.monotonic())

    def close(self) -> None:
        self._frames = iter(())
