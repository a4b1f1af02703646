"""`ami data info`: counts what can be read of a dataset."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ami_tools.common.progress import say, track
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import condensed
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.dataset import Dataset

MAX_LINES = 40
"""The most problems that a command prints. Its JSON output lists them all."""


def dataset_info(path: Path, map_file: Path | None) -> tuple[dict[str, Any], str]:
    """The summary of the datasets at `path`, as data and in words."""
    summary = summarise(open_datasets([path], map_file))
    warn_of_missing(summary)
    return summary, describe_summary(summary)


def summarise(datasets: Sequence[Dataset], visit: Callable[[Episode], None] = lambda _: None) -> dict[str, Any]:
    """Read every episode, pass it to `visit`, and return the totals. `missing` lists what does not open."""
    missing: list[str] = []
    outcomes: Counter[str] = Counter()
    frames, seconds, rates, tasks = 0, 0.0, [], set()
    cameras: dict[str, tuple[int, int]] = {}
    signals: dict[str, int] = {}
    for dataset in datasets:
        for episode in track(dataset.episodes(missing), f"Reading {dataset.path.name}", len(dataset)):
            outcomes[episode.outcome] += 1
            frames, seconds = frames + len(episode.times), seconds + float(np.diff(episode.runs()).sum())
            rates.append(episode.rate)
            tasks.add(episode.task)
            cameras |= {name: (each.view.lens.width, each.view.lens.height) for name, each in episode.frames.items()}
            signals |= {name: signal.rows.shape[1] for name, signal in episode.signals.items()}
            visit(episode)
        missing += dataset.notes
    return {
        "format": "+".join(dict.fromkeys(dataset.format for dataset in datasets)),
        "episodes": outcomes.total(),
        "frames": frames,
        "fps": round(float(np.median(rates)), 2) if rates else datasets[0].declared_rate,
        "seconds": round(seconds, 1),
        "cameras": cameras,
        "signals": signals,
        "outcomes": dict(outcomes),
        "tasks": sorted(tasks - {""}),
        "missing": list(dict.fromkeys(missing)),
    }


def describe_summary(summary: dict[str, Any]) -> str:
    lines = ["{format}: {episodes} episodes, {frames} frames at {fps} Hz, {seconds} s".format(**summary)]
    listed = {
        "cameras": [f"{name} {width}×{height}" for name, (width, height) in summary["cameras"].items()],
        "signals": [f"{name} ({size})" for name, size in summary["signals"].items()],
        "outcomes": [f"{count} {outcome}" for outcome, count in summary["outcomes"].items()],
        "tasks": [repr(task) for task in summary["tasks"][:5]],
    }
    return "\n".join(lines + [f"{title}: {', '.join(items)}" for title, items in listed.items() if items])


def warn_of_missing(summary: dict[str, Any]) -> None:
    for note in condensed(summary["missing"])[:MAX_LINES]:
        say(f"warning: {note}")
