"""`ami data convert`: episodes on the even time grid that the foreign formats need."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.errors import AmiError
from ami_tools.data.cache import first_episode, usable_episodes
from ami_tools.data.dataset import Dataset
from ami_tools.data.episode import Episode, Stretch
from ami_tools.data.formats import load_format
from ami_tools.progress import say, track

MIN_ROWS = 4


def convert(datasets: Sequence[Dataset], target: str, out: Path) -> dict[str, Any]:
    first, skipped = first_episode(datasets), list[str]()
    episodes = frames = 0
    with new_output(out) as scratch:
        writer = load_format(f"{target}_writer").Writer(scratch, first)
        for episode in track(usable_episodes(datasets, skipped), "Converting", sum(map(len, datasets))):
            try:
                for stretch in _stretches(episode, first, writer.rate):
                    writer.add(stretch)
                    episodes, frames = episodes + 1, frames + len(stretch.times)
            except AmiError as error:
                skipped.append(str(error))
        for reason in skipped:
            say(f"Left out: {reason}")
        if not episodes:
            raise AmiError("no episode could be converted, so nothing was written.")
        writer.close()
    return {"format": writer.format, "episodes": episodes, "frames": frames, "fps": writer.rate, "missing": skipped}


@contextmanager
def new_output(out: Path) -> Iterator[Path]:
    """Yield a name to fill, which becomes `out` once the block has succeeded."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise AmiError(f"{out} exists, and is never overwritten. Choose another --out.")
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out.absolute().parent) as scratch:
        yield Path(scratch) / "out"
        if out.is_dir():
            out.rmdir()
        (Path(scratch) / "out").rename(out)


def _stretches(episode: Episode, first: Episode, rate: float) -> Iterator[Stretch]:
    """These formats cannot mark a slip or a policy's own motion, so an episode is cut around them."""
    if _layout(episode) != _layout(first):
        raise AmiError(f"{episode.name} has other cameras, signals or hardware than the first episode.")
    if not all(np.isfinite(signal.rows).all() for signal in episode.signals.values()):
        raise AmiError(f"{episode.name} holds NaN or infinity.")
    streams = [episode.lead_signal.times, *(frames.times for frames in episode.frames.values())]
    start, stop = max(times[0] for times in streams), min(times[-1] for times in streams)
    start = episode.times[min(episode.times.searchsorted(start - 1e-4), len(episode.times) - 1)]
    times = start + np.arange(int((stop - start) * rate + 0.01) + 1) / rate
    shown = episode.demonstrated_at(times)
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(shown)) + 1):
        if len(rows) >= MIN_ROWS and shown[rows[0]]:
            yield Stretch(episode, times[rows])


def _layout(episode: Episode) -> object:
    sizes = {name: episode.signals[name].rows.shape[1] for name in ("state", "action") if name in episode.signals}
    return {name: frames.view for name, frames in episode.frames.items()}, sizes, episode.rig
