"""Reads the episodes of any dataset that ami can train on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ami_core.common.errors import AmiError, warn
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.selection import nothing_usable


def read_episodes(paths: str | Path | Sequence[str | Path], *, map_file: str | Path | None = None) -> Iterator[Episode]:
    """Open datasets, and read their episodes one at a time. Images are decoded only when they are asked for.

    Args:
        paths: One path or several: ami recordings, rosbag2 recordings, a UMI or Diffusion Policy zarr, a LeRobot v2.1
            or v3.0 folder, or a folder that holds any of these.
        map_file: A YAML file that says what a foreign dataset's streams are (docs/datasets.md).

    Returns:
        Every episode that opens, whatever its `outcome`. Each that does not is named in a warning on standard error.

    Raises:
        AmiError: A path holds no dataset or, while iterating, no episode opens.
    """
    places = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    if not places:
        raise AmiError("the list of paths is empty. Give at least one dataset.")
    return _episodes(open_datasets(places, Path(map_file) if map_file else None))


def _episodes(datasets: list[Dataset]) -> Iterator[Episode]:
    skipped, opened = list[str](), False
    for dataset in datasets:
        for episode in dataset.episodes(skipped):
            opened = True
            yield episode
        skipped += dataset.notes
    if not opened:
        raise nothing_usable(skipped)
    for reason in skipped:
        warn(reason)
