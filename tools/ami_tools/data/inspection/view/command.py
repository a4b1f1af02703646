"""Reads the chosen episodes once, and hands each to the page, to Rerun's files, or to both."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_folder
from ami_core.robot import Robot
from ami_core.sensors.sources.playback import is_footage, read_frames
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import condensed, listed
from ami_tools.data.formats import find, open_datasets
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.formats.recordings import Recordings
from ami_tools.data.formats.rollouts import RolloutDataset
from ami_tools.data.inspection.info import describe_summary, summarise, warn_of_missing
from ami_tools.data.inspection.view.page import Page
from ami_tools.data.inspection.view.playback import Playback, playback_of

MAX_STOPS = 10
"""The most roll-outs whose stop is printed."""


class AugmentationPreview(NamedTuple):
    """Training's functions that draw contact sheets of augmented images, and the rate (Hz) to sample a video at."""

    of_datasets: Callable[[Sequence[Dataset]], dict[str, np.ndarray]]
    of_images: Callable[[Iterable[np.ndarray]], np.ndarray]
    rate: float


class Selection(NamedTuple):
    """The episodes to show: the first `limit` under `path`, or of those that `only` names."""

    path: Path
    map_file: Path | None
    limit: int
    only: Sequence[str] = ()
    robot: Robot | None = None
    """The one that made the demonstrations. By default, the map's."""


def view_dataset(
    selection: Selection, out: Path | None, rrd: Path | None, preview: AugmentationPreview | None = None
) -> tuple[dict[str, Any], str]:
    """Write a page to the new folder `out`, and Rerun's files to `rrd`. Return the summary as data and in words.

    With a `preview`, the path may also be a folder of images or a video.
    """
    path = selection.path
    if out and rrd and (out.resolve().is_relative_to(rrd.resolve()) or rrd.resolve().is_relative_to(out.resolve())):
        raise AmiError("--out and --rrd each need a folder of their own, with neither inside the other.")
    if path.exists() and not find(path) and is_footage(path):
        if rrd:
            raise AmiError(f"{path} holds images and no episodes, so Rerun has nothing to show. Use --augment alone.")
        return _view_footage(path, out, preview)
    datasets = _chosen(open_datasets([path], selection.map_file, rollouts=True), selection.only)
    robot = selection.robot or datasets[0].mapping.robot_config
    recordings = {str(file) for kind, file in find(path) if kind == Recordings.format}
    shown, stops = 0, list[str]()
    with ExitStack() as stack:
        page = Page(stack.enter_context(publishing_folder(out))) if out else None
        sinks: list[Callable[[Playback], None]] = [page.add] if page else []
        if rrd:
            from ami_tools.data.inspection.view.rerun_files import RerunFiles  # It needs the `viewer` extra.

            folder = stack.enter_context(
                publishing_folder(rrd, advice="It is never overwritten: choose another --rrd.")
            )
            sinks.append(RerunFiles(folder).add)
        if page and preview:
            if not (demonstrations := [each for each in datasets if not isinstance(each, RolloutDataset)]):
                raise AmiError(f"{path} holds only roll-outs, which training does not use. Leave out --augment.")
            for camera, sheet in preview.of_datasets(demonstrations).items():
                page.add_sheet(camera, sheet)

        def show(episode: Episode) -> None:
            nonlocal shown
            if shown < selection.limit:
                playback, shown = playback_of(episode, robot, episode.name in recordings), shown + 1
                for sink in sinks:
                    sink(playback)
                if playback.stop:
                    stops.append(f"{playback.title}: {playback.stop.text}")

        summary = summarise(datasets, show)
        if not shown and (rrd or any(isinstance(each, RolloutDataset) for each in datasets)):
            raise AmiError(" ".join([f"nothing in {path} can be shown.", *condensed(summary["missing"])[:MAX_STOPS]]))
        if page:
            page.write(path.resolve().name, describe_summary(summary), summary["missing"])
    warn_of_missing(summary)
    count, lines = f"{shown} episode{'s' * (shown != 1)}", stops[:MAX_STOPS]
    if len(stops) > MAX_STOPS:
        lines.append(f"The other {len(stops) - MAX_STOPS} roll-outs' stops are not printed.")
    if shown < summary["episodes"]:
        lines.append(f"There are {summary['episodes']} episodes. Choose some with --only, or more with --episodes.")
    if out:
        summary["page"] = str(out / "index.html")
        lines.append(f"Open {summary['page']}. It shows {count}.")
    if rrd:
        lines.append(f"Rerun's files hold {count}.")
    return summary, "\n".join(lines)


def _view_footage(path: Path, out: Path | None, preview: AugmentationPreview | None) -> tuple[dict[str, Any], str]:
    if not (preview and out):
        raise AmiError(f"{path} holds images and no episodes. Add --augment robust to see what training does to them.")
    summary: dict[str, Any] = {"format": "pictures", "episodes": 0, "missing": [], "page": str(out / "index.html")}
    with publishing_folder(out) as folder:
        page = Page(folder)
        page.add_sheet("photos", preview.of_images(read_frames(path, preview.rate, summary["missing"].append)))
        page.write(path.resolve().name, "Images without a calibration or a robot's state.", summary["missing"])
    warn_of_missing(summary)
    return summary, f"Open {summary['page']}. It shows what training does to the images."


class _Subset(Dataset):
    def __init__(self, whole: Dataset, indices: list[int]) -> None:
        super().__init__(whole.path, whole.mapping)
        self._whole, self._indices = whole, indices
        self.format, self.labels = whole.format, [whole.labels[index] for index in indices]
        self.findings, self.warnings = whole.findings, whole.warnings

    def read(self, index: int) -> Episode:
        return self._whole.read(self._indices[index])

    def load(self, index: int) -> Episode:
        return self._whole.load(self._indices[index])

    def files(self) -> list[Path]:
        return self._whole.files()


def _chosen(datasets: list[Dataset], only: Sequence[str]) -> list[Dataset]:
    """Only the episodes with these file names or numbers. With none, all."""
    if not only:
        return datasets
    labels = [[str(label) for label in dataset.labels] for dataset in datasets]
    known = [label for each in labels for label in each]
    if unknown := [name for name in only if name not in known]:
        raise AmiError(f"there is no episode '{unknown[0]}'. Give --only one of: {listed(known)}.")
    indices = [[index for index, label in enumerate(each) if label in only] for each in labels]
    return [_Subset(dataset, kept) for dataset, kept in zip(datasets, indices, strict=True) if kept]
