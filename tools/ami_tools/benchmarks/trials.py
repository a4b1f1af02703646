"""`ami bench trials`: the same episodes with one worker and with two."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from ami_core.episodes.task import load_task
from ami_core.episodes.trials.study import Trial
from ami_tools.common.progress import track
from ami_tools.common.workers import on_cores
from ami_tools.evaluation.trials.runner import Setup, play, prepare
from ami_tools.evaluation.trials.suite import Suite


def bench_trials(task: str, bundle: Path | None, episodes: int) -> dict[str, Any]:
    """The clock starts with the second answer, when the workers have loaded."""
    suite = Suite(factors=("none",), episodes=episodes + 2)
    study, job = prepare([load_task(task).bundle_folder(bundle)], suite, Setup(task))
    trials, factors = [Trial(policy=0, condition=0, seed=seed) for seed in study.seeds], []
    for workers in (1, 2):
        answers = track(on_cores(partial(play, job), trials, workers), f"{workers} worker(s)", len(trials))
        times, seconds = zip(*((time.perf_counter(), played.seconds) for played, _ in answers), strict=True)
        factors.append(sum(seconds[2:]) / (times[-1] - times[1]))
    return {"real_time_factor": factors[0], "two_workers": factors[1] / factors[0], "episodes": episodes}
