"""`ami data view`: a page with each episode's video and plots. It is plain files, and needs no server."""

import html
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_folder
from ami_core.sensors.images import to_png
from ami_core.sensors.sources.playback import is_footage, read_frames
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Segment, Signal
from ami_tools.data.formats import find, import_optional, open_datasets
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.inspection.info import describe_summary, summarise, warn_of_missing

MAX_HEIGHT, MAX_RATE, MAX_POINTS = 360, 30, 200
COLOURS = ("#d1495b", "#2a9d5c", "#2b6cb0", "#e09f3e", "#7b5ea7", "#00798c", "#6b705c")


class AugmentationPreview(NamedTuple):
    """Training's functions that draw contact sheets of augmented images, and the rate (Hz) to sample a video at."""

    of_datasets: Callable[[Sequence[Dataset]], dict[str, np.ndarray]]
    of_images: Callable[[Iterable[np.ndarray]], np.ndarray]
    rate: float


def view_dataset(
    path: Path, map_file: Path | None, out: Path | None, limit: int, preview: AugmentationPreview | None
) -> tuple[dict[str, Any], str]:
    """Write a page of up to `limit` episodes to the new folder `out`, and return the summary as data and in words.

    With a `preview`, `path` may also be a folder of images or a video.
    """
    name, is_bare = path.resolve().name, path.exists() and not find(path) and is_footage(path)
    if is_bare and not preview:
        raise AmiError(f"{path} holds images and no episodes. Add --augment robust to see what training does to them.")
    datasets = [] if is_bare else open_datasets([path], map_file)
    out = out or Path(f"{name.partition('.')[0]}_view")
    with publishing_folder(out) as folder:
        page = Page(folder, limit)
        if preview and is_bare:
            summary: dict[str, Any] = {"format": "pictures", "episodes": 0, "missing": []}
            page.add_sheet("photos", preview.of_images(read_frames(path, preview.rate, summary["missing"].append)))
            page.write(name, "Images without a calibration or a robot's state.", summary["missing"])
        else:
            for camera, sheet in (preview.of_datasets(datasets) if preview else {}).items():
                page.add_sheet(camera, sheet)
            summary = summarise(datasets, page.add)
            page.write(name, describe_summary(summary), summary["missing"])
    warn_of_missing(summary)
    shows = "what training does to the images" if is_bare else f"{len(page.sections)} episodes"
    return summary | {"page": str(out / "index.html")}, f"Open {out / 'index.html'}. It shows {shows}."


class Page:
    def __init__(self, folder: Path, limit: int) -> None:
        self._encoder, self._folder, self._limit = import_optional("storage.video"), folder, limit
        self.sections: list[str] = []
        self._sheets = ""

    def add_sheet(self, camera: str, sheet: np.ndarray) -> None:
        name = f"augmented_{camera}.png"
        (self._folder / name).write_bytes(to_png(sheet))
        caption = html.escape(f"{camera}: each row is a recorded image, and then what training makes of it")
        self._sheets += f'<figure><img alt="" src="{quote(name)}"><figcaption>{caption}</figcaption></figure>'

    def add(self, episode: Episode) -> None:
        if len(self.sections) >= self._limit:
            return
        rate = min(max(round(episode.rate), 1), MAX_RATE)
        times = np.concatenate([timeline.grid(*run, rate) for run in episode.runs()])  # The video skips each hole.
        seconds = max((len(times) - 1) / rate, 1e-3)

        def encode(readable: Episode) -> str:
            return "".join(self._video(Segment(readable, times), camera, rate) for camera in readable.frames)

        try:
            videos, episode = episode.skipping_unreadable_frames(encode, quiet=True)
        except AmiError as error:
            videos = _problem(str(error))
        problems = "".join(_problem(finding.detail) for finding in episode.findings)
        plots = "".join(_plot(title, signal, times) for title, signal in _plotted(episode).items())
        details = filter(None, (episode.outcome, f"{seconds:.1f} s", f"{len(episode.times)} frames", episode.task))
        self.sections.append(
            f'<section data-seconds="{seconds:.3f}"><h2>{html.escape(Path(episode.name).name)} '
            f"<small>{html.escape(' · '.join(details))}</small></h2>{problems}"
            f"<div class=videos>{videos}</div><div class=plots>{plots}</div></section>"
        )

    def write(self, title: str, summary: str, missing: list[str]) -> None:
        head, tail = files(__package__).joinpath("view.html").read_text("utf-8").split("<!-- episodes -->")
        notes = "".join(map(_problem, missing[:50]))
        top = f"<h1>{html.escape(title)}</h1><pre>{html.escape(summary)}</pre>{notes}{self._sheets}"
        (self._folder / "index.html").write_text(head + top + "\n".join(self.sections) + tail, "utf-8", "replace")

    def _video(self, segment: Segment, camera: str, rate: int) -> str:
        name = f"{len(self.sections):05d}_{camera}.mp4"
        lens = segment.episode.frames[camera].view.lens
        size = (max(round(lens.width * min(1, MAX_HEIGHT / lens.height)), 2), min(lens.height, MAX_HEIGHT))
        shrunk = (cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in segment.images(camera))
        self._encoder.write_video(self._folder / name, shrunk, rate, preset="veryfast", crf="23")
        video = f'<video data-src="{quote(name)}" controls muted></video>'
        return f"<figure>{video}<figcaption>{html.escape(camera)}</figcaption></figure>"


def _problem(text: str) -> str:
    return f"<p class=problem>{html.escape(text)}</p>"


def _plotted(episode: Episode) -> dict[str, Signal]:
    signals = episode.signals
    if not episode.has_arm:
        return signals
    times, position = signals["tcp"].times, signals["tcp"].rows[:, :3]
    widths = np.hstack([signals[name].at(times) for name in ("width", "commanded_width")])
    plotted = {
        "TCP from its start, x y z (mm)": Signal(times, 1000 * (position - position[0])),
        "width, measured and commanded (mm)": Signal(times, 1000 * widths),
    }
    if not (shown := episode.demonstrated_at(times)).all():
        plotted["worth imitating"] = Signal(times, shown[:, None].astype(float))
    return plotted


def _plot(title: str, signal: Signal, times: np.ndarray) -> str:
    x = np.linspace(0, 1, min(MAX_POINTS, len(times)))
    rows = signal.at(times[(x * (len(times) - 1)).round().astype(int)])
    y = 97 - 94 * (rows - rows.min()) / (np.ptp(rows) or 1)
    paths = [" ".join(f"{a:.0f},{b:.1f}" for a, b in zip(1000 * x, column, strict=True)) for column in y.T[:32]]
    lines = "".join(f'<polyline stroke="{c}" points="{path}"/>' for c, path in zip(cycle(COLOURS), paths, strict=False))
    caption = f"{html.escape(title)}: {rows.min():.3g} to {rows.max():.3g}"
    drawing = f'<svg viewBox="0 0 1000 100" preserveAspectRatio="none">{lines}<line y2="100"/></svg>'
    return f"<figure>{drawing}<figcaption>{caption}</figcaption></figure>"
