"""Colour images with their measured depth, from any dataset or from a folder of pairs."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import require_content
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_core.sensors.depth import depth_images
from ami_core.sensors.depth.channel import valid_area
from ami_core.sensors.images import View
from ami_core.sensors.sources.playback import read_image
from ami_tools.data.episodes.findings import report_left_out
from ami_tools.data.formats import open_datasets

DEPTH_SUFFIX, COLOUR_STEMS = ".depth.png", (".color", ".colour")
MAX_FILE_BYTES = 50 << 20


class Rgbd(NamedTuple):
    image: np.ndarray
    metres: np.ndarray | None
    """The depth (H, W), with NaN where it is unknown. Any unit will do, since the depth models are scale-invariant."""
    valid: np.ndarray

    @classmethod
    def of(cls, view: View, frame: np.ndarray, depth: np.ndarray | None) -> "Rgbd":
        return cls(view.prepare(frame), None if depth is None else view.prepare_depth(depth), valid_area(view))


def read_groups(paths: Sequence[Path], size: int, most: int, with_depth: bool, training: bool) -> Iterator[list[Rgbd]]:
    """About `most` frames, evenly spread, cropped square. A group is an episode, or one pair of files."""
    pairs = {path: _pairs_in(path) for path in paths}
    files = [pair for found in pairs.values() for pair in found]
    datasets = open_datasets(others) if (others := [path for path in paths if not pairs[path]]) else []
    skipped: list[str] = []
    chosen_pairs = files[:: math.ceil(len(files) / most) or 1]
    for colour, depth in chosen_pairs:
        try:
            yield [_read_pair(colour, depth, size)]
        except AmiError as error:
            skipped.append(str(error))
    if chosen_pairs and len(skipped) == len(chosen_pairs):
        raise AmiError(skipped[0])
    each = math.ceil(most / max(sum(map(len, datasets)), 1))
    for episode in (episode for dataset in datasets for episode in dataset.episodes(skipped)):
        if training and (episode.seed or 0) >= FIRST_REPORTING_SEED:
            skipped.append(f"{episode.name} is of a seed that is kept for reporting.")
            continue
        group = []
        for frames in episode.frames.values():
            usable = sorted(frames.depths) if with_depth else range(len(frames.times))
            chosen = [usable[i] for i in np.unique(np.linspace(0, len(usable) - 1, min(each, len(usable))).astype(int))]
            view = frames.view.at_size(size, size)
            try:
                for index, frame in zip(chosen, frames.read(chosen), strict=True):
                    group.append(Rgbd.of(view, frame, frames.depth(index) if with_depth else None))
            except AmiError as error:
                skipped.append(f"the rest of {episode.name}: {error}")
        if group:
            yield group
    report_left_out([*skipped, *(note for dataset in datasets for note in dataset.notes)])


def no_frames(paths: Sequence[Path]) -> AmiError:
    return AmiError(
        f"{', '.join(map(str, paths))}: no usable images with depth. Give recordings of a depth camera or of "
        f"'ami demos --depth', or a folder of NAME.color.png and NAME{DEPTH_SUFFIX}."
    )


def _pairs_in(folder: Path) -> list[tuple[Path, Path]]:
    files = sorted(path for path in folder.iterdir() if path.name[0] != ".") if folder.is_dir() else []
    colours = {path.stem.lower(): path for path in files}
    pairs = []
    for depth in (path for path in files if path.name.lower().endswith(DEPTH_SUFFIX)):
        name = depth.name.lower().removesuffix(DEPTH_SUFFIX)
        if not (colour := next((colours[name + stem] for stem in COLOUR_STEMS if name + stem in colours), None)):
            raise AmiError(f"{depth} has no {name}.color.png beside it. Add that, or remove it.")
        pairs.append((colour, depth))
    return pairs


def _read_pair(colour: Path, depth: Path, size: int) -> Rgbd:
    require_content(depth)
    if depth.stat().st_size > MAX_FILE_BYTES:
        raise AmiError(f"{depth} is over the limit of 50 MiB. Shrink it.")
    frame, metres = read_image(colour), depth_images.from_png(depth.read_bytes(), str(depth))
    if frame.shape[:2] != metres.shape:
        raise AmiError(f"{colour} and {depth.name} differ in size. Align the depth to the colour first.")
    return Rgbd.of(View.uncalibrated(size, size), frame, metres)
