"""`ami data convert`: episodes on the even time grid that the foreign formats need."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError, warn
from ami_core.common.outputs import publishing_file, publishing_folder
from ami_core.robot.joint_states import SENSORS
from ami_tools.common.progress import say, track
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Stretch
from ami_tools.data.episodes.findings import Finding, condensed
from ami_tools.data.formats import import_optional
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.selection import first_episode, usable_episodes

MIN_ROWS = 4
MAX_RATE = 1000
RATE_TOLERANCE = 0.1


def convert(datasets: Sequence[Dataset], target: str, out: Path) -> dict[str, Any]:
    skipped, lengths = list[str](), list[int]()
    if target == "umi" and out.is_dir() and not any(out.iterdir()):
        out.rmdir()
    with (publishing_file if target == "umi" else publishing_folder)(out) as scratch:
        first = first_episode(datasets)
        if not 0 < first.rate <= MAX_RATE:
            raise AmiError(f"{first.name} runs at {first.rate:.4g} Hz, and 1 to {MAX_RATE} is needed. Remove it.")
        with closing(import_optional(f"conversion.{target}").Writer(scratch, first)) as writer:
            for episode in track(usable_episodes(datasets, skipped), "Converting", sum(map(len, datasets))):
                if abs(episode.rate / writer.rate - 1) > RATE_TOLERANCE:
                    detail = f"its {episode.rate:.4g} Hz become {writer.rate:g} Hz, so frames are repeated or dropped."
                    datasets[0].warnings.add(episode.name, Finding("rate", detail))
                try:
                    lengths.extend(_write(_like(episode, first), writer))
                except AmiError as error:
                    skipped.append(str(error))
            for reason in condensed(skipped):
                say(f"Left out: {reason}")
            if not lengths:
                raise AmiError("no episode could be converted, so nothing was written.")
            writer.finish()
    lost = [name for name in SENSORS if name in first.signals]
    if lost := lost + ["depth"] * any(frames.depths for frames in first.frames.values()):
        say(f"warning: the {' and '.join(lost)} readings are not written. Keep the original recordings.")
    counts = {"format": writer.format, "episodes": len(lengths), "frames": sum(lengths), "fps": writer.rate}
    return counts | {"missing": skipped} | ({"advice": writer.advice} if target == "umi" else {})


def _write(episode: Episode, writer: Any) -> Iterator[int]:
    """Yield the length of each stretch once it is written. An unreadable frame costs only itself."""
    waiting = _stretches(episode, writer.rate)
    if not waiting:
        raise AmiError(f"{episode.name} has no {MIN_ROWS} rows of demonstrated motion in a row.")
    while waiting:
        stretch = waiting.pop(0)
        try:
            writer.add(stretch)
        except AmiError:
            if not (episode := replace(episode, findings=()).without_unreadable_frames()).findings:
                raise
            for finding in episode.findings:
                warn(finding.detail)
            waiting = [each for each in _stretches(episode, writer.rate) if each.times[-1] > stretch.times[0]]
        else:
            yield len(stretch.times)


def _stretches(episode: Episode, rate: float) -> list[Stretch]:
    """These formats cannot mark a hole, a slip or a policy's own motion, so an episode is cut around them."""
    streams = [episode.lead_signal.times, *(frames.times for frames in episode.frames.values())]
    first, last = max(times[0] for times in streams), min(times[-1] for times in streams)
    found, frames = [], np.append(episode.times, np.inf)
    for start, stop in timeline.between(episode.holes(cameras=episode.frames), first, last):
        if (start := frames[frames.searchsorted(start - timeline.EPSILON)]) <= stop:
            times = timeline.grid(start, stop, rate)
            shown = episode.demonstrated_at(times)
            runs = np.split(np.arange(len(times)), np.flatnonzero(np.diff(shown)) + 1)
            found += [Stretch(episode, times[rows]) for rows in runs if len(rows) >= MIN_ROWS and shown[rows[0]]]
    return found


def _like(episode: Episode, first: Episode) -> Episode:
    episode = episode.like(first)
    if _layout(episode) != _layout(first):
        raise AmiError(f"{episode.name} has other cameras, lenses or signals than the first episode.")
    return episode


def _layout(episode: Episode) -> object:
    sizes = {name: episode.signals[name].rows.shape[1] for name in ("state", "action") if name in episode.signals}
    return {name: frames.view for name, frames in episode.frames.items()}, sizes
