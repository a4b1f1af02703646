"""`ami bench trials` and `seams`: how fast lockstep trials run, and what slow inference does to them."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.episodes.task import load_task
from ami_core.episodes.trials.study import Trial
from ami_tools.common.progress import track
from ami_tools.common.workers import on_cores
from ami_tools.evaluation.trials.runner import Setup, play, prepare
from ami_tools.evaluation.trials.statistics import wilson
from ami_tools.evaluation.trials.suite import Suite


def bench_trials(task: str, bundle: Path | None, episodes: int) -> dict[str, Any]:
    """The same episodes with one worker and with two. The clock starts with the second answer, after loading."""
    suite = Suite(factors=("none",), episodes=episodes + 2)
    study, job = prepare([load_task(task).bundle_folder(bundle)], suite, Setup(task))
    trials, factors = [Trial(policy=0, condition=0, seed=seed) for seed in study.seeds], []
    for workers in (1, 2):
        answers = track(on_cores(partial(play, job), trials, workers), f"{workers} worker(s)", len(trials))
        times, seconds = zip(*((time.perf_counter(), played.seconds) for played, _ in answers), strict=True)
        factors.append(sum(seconds[2:]) / (times[-1] - times[1]))
    return {"real_time_factor": factors[0], "two_workers": factors[1] / factors[0], "episodes": episodes}


def bench_seams(task: str, bundle: Path | None, suite: Suite, delay: float, workers: int) -> list[dict[str, Any]]:
    """A slowed policy with its committed prefix and without. Each seed takes the next of the suite's conditions."""
    study, job = prepare([load_task(task).bundle_folder(bundle)], suite, Setup(task))
    trials = [Trial(policy=0, condition=seed % len(study.conditions), seed=seed) for seed in study.seeds]
    rows = []
    for added, seamless in ((0, True), (delay, True), (delay, False)):
        answers = on_cores(partial(play, job, delay=added, seamless=seamless), trials, workers)
        played = [each for each, _ in track(answers, f"With {added:g} s added", len(trials))]
        successes, jumps = sum(each.ending == "success" for each in played), [j for each in played for j in each.jumps]
        counts = {"episodes": len(played), "successes": successes, "interval": wilson(successes, len(played))}
        rows.append({"delay": added, "prefix": seamless, **counts, "jump_mm": 1000 * float(np.mean(jumps or 0))})
    return rows
