"""The page of `ami data view`. It is plain files, and needs no server."""

import html
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.policy.spaces import nearest
from ami_core.sensors.images import to_png
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Segment
from ami_tools.data.formats import import_optional
from ami_tools.data.inspection.view.playback import CHUNK_COLOUR, Playback
from ami_tools.data.inspection.view.svg import plot_html

MAX_HEIGHT, MAX_RATE = 480, 30
DRAWN_HEIGHT = 240
"""A smaller image is enlarged to this before a chunk is drawn on it."""
MAX_EVENTS, MAX_NOTES = 200, 50


class Page:
    def __init__(self, folder: Path) -> None:
        self._encoder, self._folder = import_optional("storage.video"), folder
        self._sections: list[str] = []
        self._sheets = ""

    def add_sheet(self, camera: str, sheet: np.ndarray) -> None:
        name = f"augmented_{camera}.png"
        (self._folder / name).write_bytes(to_png(sheet))
        caption = html.escape(f"{camera}: each row is a recorded image, and then what training makes of it")
        self._sheets += f'<figure><img alt="" src="{quote(name)}"><figcaption>{caption}</figcaption></figure>'

    def add(self, playback: Playback) -> None:
        episode = playback.episode
        rate = min(max(round(episode.rate), 1), MAX_RATE)
        times = np.concatenate([timeline.grid(*span, rate) for span in playback.spans])  # The video skips each hole.
        page_time: Callable[..., Any] = partial(np.interp, xp=times, fp=np.arange(len(times)) / rate)
        seconds = max((len(times) - 1) / rate, 1e-3)

        def encode(readable: Episode) -> str:
            shown = replace(playback, episode=readable)
            return "".join(self._video(shown, camera, times, rate) for camera in readable.frames)

        def seek(time: float, text: str) -> str:
            at = page_time(time)
            return f'<button data-seek="{at:.3f}">{at:.1f} s</button> <span>{html.escape(text)}</span>'

        try:
            videos, episode = episode.skipping_unreadable_frames(encode, quiet=True)
        except AmiError as error:
            videos = _problem(str(error))
        notes = "".join(_problem(finding.detail) for finding in episode.findings)
        if stop := playback.stop:
            notes += f'<p class="stop {stop.level}">{seek(stop.time, stop.text)}</p>'
        events = playback.events[-MAX_EVENTS:]
        log = "".join(f"<li class={event.level}>{seek(event.time, event.text)}" for event in events)
        if len(playback.events) > len(events):
            log = f"<li>{len(playback.events) - len(events)} earlier events are shown only in Rerun.{log}"
        marked = [event for event in events if event.level != "info"] + ([stop] if stop else [])
        plots = "".join(plot_html(plot, page_time, seconds, marked) for plot in playback.plots)
        label = html.escape(f"{playback.title} · {episode.outcome}")
        self._sections.append(
            f'<section hidden data-seconds="{seconds:.3f}" data-rate="{rate}" data-label="{label}">'
            f"<header><p class=details>{html.escape(playback.details)}</p>{notes}</header>"
            f"<div class=videos>{videos}</div><div class=plots>{plots}</div><ol class=events>{log}</ol></section>"
        )

    def write(self, title: str, summary: str, missing: list[str]) -> None:
        head, middle, tail = files(__package__).joinpath("page.html").read_text("utf-8").split("<!-- content -->")
        notes = "".join(map(_problem, missing[:MAX_NOTES]))
        top = f"<h1>{html.escape(title)}</h1><pre>{html.escape(summary)}</pre>{notes}{self._sheets}"
        text = head + top + middle + "\n".join(self._sections) + tail
        (self._folder / "index.html").write_text(text, "utf-8", "replace")

    def _video(self, playback: Playback, camera: str, times: np.ndarray, rate: int) -> str:
        name = f"{len(self._sections):05d}_{camera}.mp4"
        self._encoder.write_video(
            self._folder / name, _drawn(playback, camera, times), rate, preset="veryfast", crf="23"
        )
        video = f'<video data-src="{quote(name)}" muted playsinline></video>'
        return f"<figure>{video}<figcaption>{html.escape(playback.caption(camera))}</figcaption></figure>"


def _drawn(playback: Playback, camera: str, times: np.ndarray) -> Iterator[np.ndarray]:
    """The nearest frame to each time, with the chunk drawn on it."""
    frames = playback.episode.frames[camera]
    lens, least = frames.view.lens, 0 if playback.camera_in_tcp(camera) is None else DRAWN_HEIGHT
    height = min(max(lens.height, least), MAX_HEIGHT)
    size = (max(round(lens.width * height / lens.height), 2), height)
    captured = frames.times[nearest(frames.times, times)]
    for time, frame in zip(captured, Segment(playback.episode, times).images(camera), strict=True):
        image = cv2.resize(frame, size, interpolation=cv2.INTER_AREA if height < lens.height else cv2.INTER_LINEAR)
        for path in playback.chunk_pixels(camera, time, height):
            points = path.astype(np.int32)
            cv2.polylines(image, [points], False, CHUNK_COLOUR, 2, cv2.LINE_AA)
            cv2.circle(image, tuple(points[-1].tolist()), 4, CHUNK_COLOUR, cv2.FILLED, cv2.LINE_AA)
        yield image


def _problem(text: str) -> str:
    return f"<p class=problem>{html.escape(text)}</p>"
