"""Finds and opens the datasets under a user's paths.

To add a format, write one module in this folder with a subclass of `Dataset` (or of `ForeignDataset`, to get the data
map's cameras), name that class `open_dataset` too, and add one line to `FORMATS`. The module, and any library that it
needs, is imported only when a dataset of that format is found.
"""

import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ami_core.common.errors import AmiError, describe, warn
from ami_core.common.placeholders import require_content
from ami_core.common.settings_files import read_yaml
from ami_tools.data.episodes.findings import Warnings, listed
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.formats.recordings import Recordings, is_ours, is_rollout
from ami_tools.data.formats.rollouts import RolloutDataset
from ami_tools.data.formats.rosbag import Rosbags
from ami_tools.data.mapping import DataMap
from ami_tools.data.storage import bag_storage
from ami_tools.data.storage.bag_storage import Bag

KNOWN = "ami recordings, rosbag2 recordings, a UMI or Diffusion Policy zarr, or a LeRobot v2.1 or v3.0 folder"

FORMATS = {
    "lerobot": ("meta/info.json",),
    "zarr": ("meta/episode_ends", ".zgroup", "zarr.json", "*zarr*.zip"),
}
"""Each format's module, and the markers by which its datasets are recognised.

A marker is a path inside the dataset's folder or, with a *, a pattern for the lower-case name of its file. ami's
recordings and rosbags are not listed, because `_search` groups many of their files into one dataset.
"""

_UNREAD = {
    (".bag",): "ROS 1 bags are not read. Convert them with rosbags-convert",
    (".h5", ".hdf5", ".tfrecord"): "ami does not read this format",
    (".zip",): "in a folder, a zip is read only if its name holds 'zarr'. Rename it, or give its own path",
    (".7z", ".gz", ".tar", ".tgz", ".xz", ".zst"): "unpack them first",
    (".active", ".crdownload", ".part"): "their recording or download is unfinished",
    (".parquet",): "a LeRobot dataset needs its meta/info.json",
    (".avi", ".mkv", ".mov", ".mp4"): "these videos belong to no dataset",
}
"""By suffix, why files that look like data are not read."""


class Found(NamedTuple):
    kind: str
    """"ami", "rosbag2", a key of `FORMATS`, or "unread" for a file that looks like data and is not read."""
    place: Path
    bag: Bag | None = None


def open_datasets(
    paths: Sequence[Path], map_file: Path | None = None, quiet: bool = False, rollouts: bool = False
) -> list[Dataset]:
    """Open every dataset under these paths. No episode is read until it is asked for.

    Args:
        paths: Files or folders. A folder is searched to any depth, and may mix formats.
        map_file: A YAML data map that says what the streams of a foreign dataset are.
        quiet: Print no warnings about the faults that are found while episodes are read.
        rollouts: Read a policy's roll-outs as episodes too. Otherwise each is reported as not a demonstration.

    Returns:
        At least one dataset. Why any other did not open is added to the first one's `notes`.

    Raises:
        AmiError: A path does not exist or holds no dataset, or none of the datasets opens.
    """
    mapping = read_yaml(map_file, DataMap) if map_file else DataMap()
    datasets: list[Dataset] = []
    notes: list[str] = []
    seen: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise AmiError(f"{path} does not exist. Check the path.")
        found = list(_search(path))
        unread = _why_unread([each.place for each in found if each.kind == "unread"], found)
        if all(each.kind == "unread" for each in found):
            raise AmiError(" ".join([f"{path} holds no dataset. Give {KNOWN}.", *unread]))
        found = list(_not_yet_seen(found, seen))
        ours = {each.place: rollouts and is_rollout(each.place) for each in found if each.kind == "ami"}
        if files := [file for file in ours if not ours[file]]:
            datasets.append(Recordings(path, mapping, files))
        if files := [file for file in ours if ours[file]]:
            datasets.append(RolloutDataset(path, mapping, files))
        if bags := [each.bag for each in found if each.bag]:
            datasets.append(Rosbags(path, mapping, bags))
        for kind, place, _ in (each for each in found if each.kind in FORMATS):
            try:
                datasets.append(import_optional(f"formats.{kind}").open_dataset(place, mapping))
            except (AmiError, OSError) as error:
                notes.append(describe(error))
        notes += unread
    if not datasets:
        raise AmiError(notes[0])
    datasets[0].notes += dict.fromkeys(notes)
    for key in mapping.given_keys():
        if not any(key in dataset.map_keys for dataset in datasets):
            formats = " or ".join(dict.fromkeys(dataset.format for dataset in datasets))
            needs_robot = key in ("tcp_pose", "gripper_command") and "rosbag2" in formats
            until = " until the map names a robot" if needs_robot else ""
            warn(f"'{key}' in {map_file} has no effect on {formats} data{until}.")
    warnings, originals = Warnings(quiet), dict[str, str]()
    for dataset in datasets:
        dataset.warnings, dataset.originals = warnings, originals
    return datasets


def import_optional(name: str) -> ModuleType:
    """Import a module of this package that needs the `data` extra, or raise AmiError that says how to install it."""
    try:
        return importlib.import_module(f"ami_tools.data.{name}")
    except ModuleNotFoundError as error:
        raise AmiError(f"this format needs {error.name}. In ami's checkout, run: pip install '.[data]'") from None


def find(path: Path) -> list[tuple[str, Path]]:
    """The kind and path of each dataset under `path`, in a fixed order. Hidden files and folders are skipped."""
    return [(kind, place) for kind, place, _ in _search(path) if kind != "unread"]


def _not_yet_seen(found: list[Found], seen: set[Path]) -> Iterator[Found]:
    """Skip what was given twice, or is also reached through a link."""
    for each in found:
        if (real := Path(os.path.realpath(each.place))) not in seen:
            seen.add(real)
            yield each


def _search(path: Path) -> Iterator[Found]:
    if not path.is_dir():
        yield from [Found("zarr", path)] if path.suffix.lower() == ".zip" else _file(path)
        return
    if kind := _format_with(lambda marker: os.path.lexists(path / marker)):
        yield Found(kind, path)
        return
    inside = [entry for entry in sorted(path.iterdir()) if entry.name[0] != "." and not _loops(entry)]
    found = [each for entry in inside for each in (_search(entry) if entry.is_dir() else _file(entry))]
    here = [each.place for each in found if each.bag and each.place.parent == path and not each.place.is_dir()]
    if (path / "index.html").exists():  # The videos of a page that `ami data view` made.
        found = [each for each in found if each.kind != "unread"]
    has_recordings = any(each.kind == "ami" and each.place.parent == path for each in found)
    bags = bag_storage.bags_in(path, here) if here or not has_recordings else []
    parts = {part for bag in bags for part in bag.parts}.union(here)
    found = [each for each in found if each.place not in parts] + [Found("rosbag2", bag.path, bag) for bag in bags]
    yield from sorted(found, key=lambda each: each.place)


def _file(path: Path) -> Iterator[Found]:
    name = path.name.lower()
    if name.endswith(".mcap") and is_ours(path):
        yield Found("ami", path)
    elif bag_storage.is_storage(path):
        yield Found("rosbag2", path, Bag(path, [path]))
    elif kind := _format_with(lambda marker: "*" in marker and fnmatch(name, marker)):
        yield Found(kind, path)
    elif any(name.endswith(suffixes) for suffixes in _UNREAD) or not path.exists():
        yield Found("unread", path)


def _format_with(matches: Callable[[str], bool]) -> str | None:
    return next((kind for kind, markers in FORMATS.items() if any(map(matches, markers))), None)


def _why_unread(files: list[Path], found: list[Found]) -> list[str]:
    """Explain why these files are not read. The videos beside a replay buffer are left to its own reader."""
    buffers = {
        each.place.parent / "videos" for each in found if each.kind == "zarr" and each.place.stem == "replay_buffer"
    }
    files, reasons = [file for file in files if buffers.isdisjoint(file.parents)], []
    for suffixes, why in _UNREAD.items():
        if alike := [file for file in files if file.name.lower().endswith(suffixes) and file.exists()]:
            reasons.append(f"Not read: {listed(alike)}: {why}.")
    for link in (file for file in files if not file.exists()):
        try:
            require_content(link)
        except AmiError as error:
            reasons.append(str(error))
    return reasons


def _loops(entry: Path) -> bool:
    target = Path(os.path.realpath(entry))
    return entry.is_symlink() and any(parent.resolve().is_relative_to(target) for parent in entry.absolute().parents)
