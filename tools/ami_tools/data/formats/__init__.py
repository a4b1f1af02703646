"""Finds the datasets that a user's paths stand for. Each format's libraries load only when it is met."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ami_core.errors import AmiError
from ami_core.files import read_yaml
from ami_tools.data.dataset import DataMap, Dataset
from ami_tools.data.formats.recordings import Recordings, is_ours
from ami_tools.data.formats.rosbag import Rosbags
from ami_tools.progress import say

KNOWN = "ami recordings, rosbag2 recordings, a UMI or Diffusion Policy zarr, or a LeRobot v2.1 or v3.0 folder"


def open_datasets(paths: Sequence[Path], map_file: Path | None = None) -> list[Dataset]:
    """One that does not open is named and passed over, unless it is the only one."""
    mapping = read_yaml(map_file, DataMap) if map_file else DataMap()
    datasets: list[Dataset] = []
    failures = []
    seen: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise AmiError(f"{path} does not exist. Check the path.")
        if not (found := find(path)):
            raise AmiError(f"{path} holds no dataset. Give {KNOWN}.")
        found = [(kind, place) for kind, place in found if place.resolve() not in seen]
        seen |= {place.resolve() for _, place in found}
        for reader, wanted in ((Recordings, "ami"), (Rosbags, "rosbag2")):
            if places := [place for kind, place in found if kind == wanted]:
                datasets.append(reader(path, mapping, places))
        for kind, place in (entry for entry in found if entry[0] in ("zarr", "lerobot")):
            try:
                datasets.append(load_format(kind).open_dataset(place, mapping))
            except AmiError as error:
                failures.append(error)
    if not datasets:
        raise failures[0]
    for failure in failures:
        say(f"warning: left out: {failure}")
    return datasets


def load_format(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"ami_tools.data.formats.{name}")
    except ModuleNotFoundError as error:
        raise AmiError(f"this format needs {error.name}. In ami's checkout, run: pip install '.[data]'") from None


def find(path: Path) -> list[tuple[str, Path]]:
    """Each dataset's kind and place, in a fixed order. A folder is searched to any depth, but for hidden names."""
    if kind := _kind(path):
        return [(kind, path)]
    inside = sorted(path.iterdir()) if path.is_dir() else []
    searched = [entry for entry in inside if entry.name[0] != "." and not (entry.is_symlink() and _loops(entry))]
    return [
        found
        for entry in searched
        if entry.suffix.lower() != ".zip" or "zarr" in entry.name.lower()
        for found in find(entry)
    ]


def _loops(link: Path) -> bool:
    target = Path(os.path.realpath(link))
    return any(parent.resolve().is_relative_to(target) for parent in link.absolute().parents)


def _kind(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if path.is_file():
        return {
            ".mcap": "ami" if suffix == ".mcap" and is_ours(path) else "rosbag2",
            ".db3": "rosbag2",
            ".zip": "zarr",
        }.get(suffix)
    markers = {
        "meta/info.json": "lerobot",
        "meta/episode_ends": "zarr",
        ".zgroup": "zarr",
        "zarr.json": "zarr",
        "metadata.yaml": "rosbag2",
    }
    return next((kind for marker, kind in markers.items() if (path / marker).exists()), None)
