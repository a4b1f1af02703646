"""Films the failures whose clips a log keeps. That happens after the trials, so it can change no result.

Until then, a failure's `Trace` waits in the log's folder, where a resumed run finds it.
"""

import os
import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.episodes.trials.clips import write_clip
from ami_core.episodes.trials.log import CLIP_RATE, Log
from ami_core.episodes.trials.study import Result, Trial
from ami_sim.trial import Trace
from ami_tools.common.progress import say, track
from ami_tools.common.workers import on_cores

Render = Callable[[Trial, Trace], Iterable[np.ndarray]]
"""Gives a trial's RGB frames, at `CLIP_RATE`."""


def save_trace(log: Log, result: Result, trace: Mapping[str, Any]) -> None:
    """Call it before the result is appended."""
    if trace and log.keeps_clip(result):
        with replacing(_trace_path(log.clip_path(result))) as temporary:
            np.savez(temporary, **trace)


def film_failures(log: Log, render: Render, workers: int) -> None:
    """Turn each waiting trace into a clip, on this machine. 0 workers is one a core."""
    failures = [(trial, log.clip_path(result)) for trial, result in log.results.items() if not result.succeeded]
    waiting = [(trial, clip) for trial, clip in failures if _trace_path(clip).is_file()]
    film, workers = partial(_film, render), min(workers or len(os.sched_getaffinity(0)), len(waiting))
    if waiting:
        for _ in track(on_cores(film, waiting, workers) if workers > 1 else map(film, waiting), "Clips", len(waiting)):
            pass


def _film(render: Render, failure: tuple[Trial, Path]) -> None:
    trial, clip = failure
    try:
        with np.load(_trace_path(clip), allow_pickle=False) as trace:
            write_clip(clip, render(trial, dict(trace)), CLIP_RATE)
    except (AmiError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        say(f"warning: seed {trial.seed} has its result, but no clip: {error}")
    _trace_path(clip).unlink()


def _trace_path(clip: Path) -> Path:
    return clip.with_suffix(".npz")
