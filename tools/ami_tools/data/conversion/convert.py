"""`ami data convert`: resamples episodes onto an even time grid, and writes them in a foreign format."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.outputs import publishing_file, publishing_folder
from ami_core.robot.joint_states import SENSORS
from ami_tools.common.progress import say, track
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Segment
from ami_tools.data.episodes.findings import Finding, report_left_out
from ami_tools.data.formats import import_optional, open_datasets
from ami_tools.data.samples.selection import first_episode, usable_episodes

TARGETS = ("umi", "lerobot")
"""The modules of this folder that have a `Writer`."""
MIN_ROWS = 4
MAX_RATE = 1000
RATE_TOLERANCE = 0.1


def convert(path: Path, map_file: Path | None, out: Path, to: str | None = None) -> tuple[dict[str, Any], str]:
    """Write the episodes that training would use to `out`, and return the counts with a summary in words.

    `to` is umi or lerobot. By default, a name that ends in .zip means UMI's format.
    """
    zipped = out.suffix.lower() == ".zip"
    if (target := (to or ("umi" if zipped else "lerobot")).lower()) not in TARGETS:
        raise UnknownName("format", target, TARGETS)
    if zipped != (target == "umi"):
        raise AmiError("UMI's format is a file whose name ends in .zarr.zip, and LeRobot's a folder. Rename --out.")
    datasets, skipped, lengths = open_datasets([path], map_file), list[str](), list[int]()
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
                    _write(_like(episode, first), writer, lengths)
                except AmiError as error:
                    skipped.append(str(error))
            report_left_out(skipped)
            if not lengths:
                raise AmiError("no episode could be converted, so nothing was written.")
            writer.finish()
    lost = [name for name in SENSORS if name in first.signals]
    if lost := lost + ["depth"] * any(frames.depths for frames in first.frames.values()):
        say(f"warning: the {' and '.join(lost)} readings are not written. Keep the original recordings.")
    result = {"format": writer.format, "episodes": len(lengths), "frames": sum(lengths), "fps": writer.rate}
    result["missing"] = skipped
    text = f"Wrote {len(lengths)} episodes and {sum(lengths)} frames at {writer.rate} Hz to {out}."
    return (result | {"advice": writer.advice}, f"{text}\n{writer.advice}") if target == "umi" else (result, text)


def _write(episode: Episode, writer: Any, lengths: list[int]) -> None:
    """Write the episode's segments, and append their row counts to `lengths`. An unreadable frame costs only itself."""
    reached = -np.inf

    def write_rest(readable: Episode) -> None:
        nonlocal reached
        for segment in _segments(readable, writer.rate):
            if segment.times[-1] > reached:
                reached = segment.times[0]
                writer.add(segment)
                lengths.append(len(segment.times))

    episode.skipping_unreadable_frames(write_rest)
    if reached == -np.inf:
        raise AmiError(f"{episode.name} has no {MIN_ROWS} rows of demonstrated motion in a row.")


def _segments(episode: Episode, rate: float) -> list[Segment]:
    """These formats cannot mark a hole, a slip or a policy's own motion, so an episode is cut around them."""
    streams = [episode.lead_signal.times, *(frames.times for frames in episode.frames.values())]
    first, last = max(times[0] for times in streams), min(times[-1] for times in streams)
    found, frames = [], np.append(episode.times, np.inf)
    for start, stop in timeline.between(episode.holes(cameras=episode.frames), first, last):
        if (start := frames[frames.searchsorted(start - timeline.EPSILON)]) <= stop:
            times = timeline.grid(start, stop, rate)
            shown = episode.demonstrated_at(times)
            runs = np.split(np.arange(len(times)), np.flatnonzero(np.diff(shown)) + 1)
            found += [Segment(episode, times[rows]) for rows in runs if len(rows) >= MIN_ROWS and shown[rows[0]]]
    return found


def _like(episode: Episode, first: Episode) -> Episode:
    episode = episode.like(first)
    if _layout(episode) != _layout(first):
        raise AmiError(f"{episode.name} has other cameras, lenses or signals than the first episode.")
    return episode


def _layout(episode: Episode) -> object:
    sizes = {name: episode.signals[name].rows.shape[1] for name in ("state", "action") if name in episode.signals}
    return {name: frames.view for name, frames in episode.frames.items()}, sizes, episode.needs_joint_space
