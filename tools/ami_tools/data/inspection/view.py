"""`ami data view`: a page with each episode's video and plots. It is plain files, and needs no server."""

import html
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.sensors.images import to_png
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Signal, Stretch
from ami_tools.data.formats import import_optional

MAX_HEIGHT, MAX_RATE, MAX_POINTS = 360, 30, 200
COLOURS = ("#d1495b", "#2a9d5c", "#2b6cb0", "#e09f3e", "#7b5ea7", "#00798c", "#6b705c")


class Page:
    def __init__(self, folder: Path, limit: int) -> None:
        self._video, self._folder, self._limit = import_optional("storage.video"), folder, limit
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
        times = np.concatenate([timeline.grid(*run, rate) for run in episode.runs()])  # The film skips each hole.
        seconds = max((len(times) - 1) / rate, 1e-3)
        try:
            videos = self._films(Stretch(episode, times), rate)
        except AmiError:
            try:
                episode = episode.without_unreadable_frames()
                videos = self._films(Stretch(episode, times), rate)
            except AmiError as error:
                videos = _problem(str(error))
        problems = "".join(_problem(finding.detail) for finding in episode.findings)
        plots = "".join(_plot(title, signal, times) for title, signal in _plotted(episode).items())
        facts = " · ".join(
            filter(None, (episode.outcome, f"{seconds:.1f} s", f"{len(episode.times)} frames", episode.task))
        )
        self.sections.append(
            f'<section data-seconds="{seconds:.3f}"><h2>{html.escape(Path(episode.name).name)} '
            f"<small>{html.escape(facts)}</small></h2>{problems}"
            f"<div class=videos>{videos}</div><div class=plots>{plots}</div></section>"
        )

    def write(self, title: str, summary: str, missing: list[str]) -> None:
        head, tail = files(__package__).joinpath("view.html").read_text("utf-8").split("<!-- episodes -->")
        notes = "".join(map(_problem, missing[:50]))
        top = f"<h1>{html.escape(title)}</h1><pre>{html.escape(summary)}</pre>{notes}{self._sheets}"
        (self._folder / "index.html").write_text(head + top + "\n".join(self.sections) + tail, "utf-8", "replace")

    def _films(self, stretch: Stretch, rate: int) -> str:
        return "".join(self._film(stretch, camera, rate) for camera in stretch.episode.frames)

    def _film(self, stretch: Stretch, camera: str, rate: int) -> str:
        name = f"{len(self.sections):05d}_{camera}.mp4"
        lens = stretch.episode.frames[camera].view.lens
        size = (max(round(lens.width * min(1, MAX_HEIGHT / lens.height)), 2), min(lens.height, MAX_HEIGHT))
        shrunk = (cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in stretch.images(camera))
        self._video.write_video(self._folder / name, shrunk, rate, preset="veryfast", crf="23")
        video = f'<video data-src="{quote(name)}" controls muted></video>'
        return f"<figure>{video}<figcaption>{html.escape(camera)}</figcaption></figure>"


def _problem(text: str) -> str:
    return f"<p class=problem>{html.escape(text)}</p>"


def _plotted(episode: Episode) -> dict[str, Signal]:
    signals = episode.signals
    if not episode.has_arm:
        return signals
    times = signals["tcp"].times
    plotted = {
        "TCP from its start, x y z (mm)": Signal(
            times, 1000 * (signals["tcp"].rows[:, :3] - signals["tcp"].rows[0, :3])
        ),
        "width, measured and commanded (mm)": Signal(
            times, 1000 * np.hstack([signals[n].at(times) for n in ("width", "commanded_width")])
        ),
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
