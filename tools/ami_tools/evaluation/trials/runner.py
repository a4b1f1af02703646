"""Runs the trials of a study in lockstep, on local cores or on Ray. Every policy meets the same seeds and scenes."""

import os
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming
from ami_core.episodes.task import Task, load_task, require_applicable
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import (
    MAX_POLICIES,
    Condition,
    Result,
    StudiedPolicy,
    Study,
    Trial,
    cell_fingerprint,
)
from ami_core.policy.bundle import Bundle, is_policy_file
from ami_core.policy.compatibility import require_compatible
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.monitor.baseline import SceneBaseline
from ami_core.policy.providers import require_available
from ami_core.policy.sources import LoadedPolicy, open_bundle, open_policy
from ami_core.robot import Robot, load_robot
from ami_sim.cell import Cell
from ami_sim.environment import CellEnvironment
from ami_sim.perturbations import Perturbation
from ami_sim.rendering import offscreen
from ami_sim.tasks import scene_for
from ami_sim.trial import Trace, TrialRecord, render_trace, run_trial
from ami_tools.common.progress import say, track
from ami_tools.common.workers import on_cores, on_ray
from ami_tools.evaluation.environments import trials as outside
from ami_tools.evaluation.environments.environment import GymnasiumEnvironment
from ami_tools.evaluation.environments.lookup import is_outside, load_outside
from ami_tools.evaluation.trials.filming import film_failures, save_trace
from ami_tools.evaluation.trials.suite import Suite


@dataclass(frozen=True)
class Setup:
    """What all trials of a run share. The task and the robot are named as on the command line."""

    task: str
    robot: str = "sim"
    provider: str = "cpu"
    realign: bool = False
    retries: int = 0

    def load(self) -> tuple[Robot, Task]:
        """The robot, with the task's home pose, and the task. Only for a task of ami's own simulator."""
        task = load_task(self.task)
        return task.applied_to(load_robot(self.robot)), task


@dataclass(frozen=True)
class Job:
    """All that a worker needs."""

    setup: Setup
    bundles: tuple[Path, ...]
    perturbations: tuple[Perturbation, ...]

    def folders(self) -> set[Path]:
        return {*self.bundles, *(change.photos for change in self.perturbations if change.photos)}


class _Checked(NamedTuple):
    task: str
    fingerprint: str
    perturbations: dict[Condition, Perturbation]


def prepare(folders: Sequence[Path], suite: Suite, setup: Setup) -> tuple[Study, Job]:
    """Everything that can be refused is refused here, before the first episode."""
    if len(folders) > MAX_POLICIES:
        raise AmiError(f"{len(folders)} bundles are over the limit of {MAX_POLICIES}. Run them in several parts.")
    require_available(setup.provider)
    bundles = [open_bundle(folder, load_robot(setup.robot)) for folder in folders]
    task, fingerprint, perturbations = (_check_outside if is_outside(setup.task) else _check_cell)(
        bundles, suite, setup
    )
    for bundle in bundles:
        if setup.retries and not bundle.contract.judge:
            raise AmiError(f"{bundle.folder} gives no verdict to retry on. Leave --retries out, or see docs/skills.md.")
        if (trained := bundle.contract.provenance.task) != task and not is_policy_file(bundle.folder):
            say(f"warning: {bundle.folder} was trained on '{trained}', not {task}.")
    study = Study(
        task=task,
        live=False,
        simulated=True,
        cell=fingerprint,
        policies=tuple(map(StudiedPolicy.of, _names(folders), bundles)),
        conditions=tuple(perturbations),
        episodes=suite.episodes,
        seed=suite.seed,
    )
    return study, Job(setup, tuple(folder.absolute() for folder in folders), tuple(perturbations.values()))


def _check_cell(bundles: list[Bundle], suite: Suite, setup: Setup) -> _Checked:
    robot, task = setup.load()
    if not robot.simulated:
        raise AmiError(f"{setup.robot} is a real robot. Its trials run from perturbation_trials.launch.py.")
    scene_for(task.scene)
    offscreen.backend()
    perturbations = suite.perturbations()
    for perturbation in perturbations.values():
        require_applicable(perturbation.factors, task.scene)
    for bundle in bundles:
        if other := [name for name in bundle.spaces.cameras if name not in task.cameras]:
            raise AmiError(
                f"{bundle.folder} was made for the camera '{other[0]}', and {task.name} has: "
                f"{', '.join(task.cameras)}. Give a bundle of this task, or its own --task."
            )
        require_compatible(bundle, robot)
        if setup.realign:
            SceneBaseline.of(bundle, bundle.spaces.lead_camera)
        open_policy(bundle, setup.provider, threads=1)
    return _Checked(task.name, cell_fingerprint(robot, task, 1.0, setup.realign, setup.retries), perturbations)


def _check_outside(bundles: list[Bundle], suite: Suite, setup: Setup) -> _Checked:
    task = load_outside(setup.task)
    if setup.realign or setup.robot != Setup.robot:
        raise AmiError(f"--robot and --realign are for ami's own simulator, not for {task.name}. Leave them out.")
    if setup.retries:
        raise AmiError(f"a retry needs an arm that can return to its start, and {task.name} has none. Leave it out.")
    perturbations = suite.perturbations(task.factors)
    for perturbation in perturbations.values():
        outside.require_factors(task, perturbation)
    for bundle in bundles:
        policy, depth_model = open_policy(bundle, setup.provider, threads=1), DepthModel.of(bundle, setup.provider, 1)
        try:
            GymnasiumEnvironment(task, policy.spec, depth_model).reset(suite.seed, Perturbation())
        except AmiError as error:
            raise AmiError(f"{bundle.folder} cannot run: {error}") from None
    return _Checked(task.name, outside.fingerprint(task), perturbations)


def run_trials(
    study: Study, job: Job, out: Path, workers: int, ray_address: str | None, film: bool
) -> tuple[Log, float | None]:
    """The log, and how many times faster than real time one worker ran. Each seed is finished before the next.

    With `film`, the first failure of each kind gets a clip, once all trials have run.
    """
    with claiming(out):
        log = Log.for_study(out, study)
        log.create()
        trials = [
            trial
            for seed in study.seeds
            for condition in range(len(study.conditions))
            for policy in range(len(study.policies))
            if (trial := Trial(policy=policy, condition=condition, seed=seed)) not in log.results
        ]
        answers = _answers(job, trials, workers, ray_address) if trials else iter(())
        simulated = worked = 0.0
        for trial, (record, took) in zip(trials, track(answers, "Trials", study.size, len(log.results)), strict=True):
            result = Result(
                trial=trial,
                ending=record.ending,
                seconds=record.seconds,
                peak_force=record.peak_force,
                note=record.note,
                flagged_at=record.flagged_at,
                novelty=record.novelty,
                score=record.score,
                verdict=record.verdict,
                warned_before=record.warned_before,
                attempts=record.attempts,
                rested_after=record.rested_after,
            )
            if record.first_image is not None:
                log.save_image("condition", trial.condition, record.first_image)
            if film:
                save_trace(log, result, record.trace)
            log.append(result)
            simulated, worked = simulated + record.seconds, worked + took
        film_failures(log, partial(_render, job), workers)
    return log, round(simulated / worked, 2) if trials else None


def play(job: Job, trial: Trial, delay: float = 0.0, seamless: bool = True) -> tuple[TrialRecord, float]:
    """Run one trial, and time it in seconds. The cell and the models are kept for this process's next trial."""
    policy, depth_model = _models(job.bundles[trial.policy], job.setup.robot, job.setup.provider)
    perturbation = job.perturbations[trial.condition]
    if is_outside(job.setup.task):
        task, began = load_outside(job.setup.task), time.perf_counter()
        return outside.run_trial(policy, depth_model, task, trial.seed, perturbation), time.perf_counter() - began
    cell, time_limit = _cell(job.setup)
    began, realign_to = time.perf_counter(), policy.bundle if job.setup.realign else None
    environment = CellEnvironment(cell, policy.spec, depth_model, realign_to, delay, seamless)
    record = run_trial(policy, environment, trial.seed, time_limit, perturbation, job.setup.retries)
    return record, time.perf_counter() - began


def _render(job: Job, trial: Trial, trace: Trace) -> Iterator[np.ndarray]:
    perturbation = job.perturbations[trial.condition]
    if is_outside(job.setup.task):
        yield from outside.render_trace(load_outside(job.setup.task), trial.seed, perturbation, trace)
        return
    robot, task = job.setup.load()
    with closing(Cell(robot, task.scene, perturbation)) as cell:
        yield from render_trace(cell, trace, task.cameras)


def _answers(
    job: Job, trials: list[Trial], workers: int, ray_address: str | None
) -> Iterator[tuple[TrialRecord, float]]:
    if ray_address is None:
        return on_cores(partial(play, job), trials, workers)
    if any(map(is_policy_file, job.bundles)):
        raise AmiError("a policy on a server does not run on a Ray cluster. Leave --ray-address out.")
    files = {
        folder: {path.relative_to(folder): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
        for folder in job.folders()
    }
    key = uuid.uuid4().hex
    return on_ray(_play_elsewhere, (key, job, files), trials, ray_address)


_unpacked: dict[str, tuple[Job, tempfile.TemporaryDirectory[str]]] = {}


def _play_elsewhere(parcel: tuple[str, Job, dict[Path, dict[Path, bytes]]], trial: Trial) -> tuple[TrialRecord, float]:
    """A cluster's machines share no disk, so the bundles and the photos come along."""
    key, job, files = parcel
    if key not in _unpacked:
        scratch = tempfile.TemporaryDirectory(prefix="ami-trials-")
        here = {folder: Path(scratch.name, str(number)) for number, folder in enumerate(files)}
        for folder, contents in files.items():
            for name, data in contents.items():
                (here[folder] / name).parent.mkdir(parents=True, exist_ok=True)
                (here[folder] / name).write_bytes(data)
        changes = (replace(change, photos=change.photos and here[change.photos]) for change in job.perturbations)
        _unpacked[key] = Job(job.setup, tuple(here[folder] for folder in job.bundles), tuple(changes)), scratch
    return play(_unpacked[key][0], trial)


@cache
def _cell(setup: Setup) -> tuple[Cell, float]:
    robot, task = setup.load()
    return Cell(robot, task.scene), task.time_limit


@cache
def _models(folder: Path, robot: str, provider: str) -> tuple[LoadedPolicy, DepthModel | None]:
    bundle = open_bundle(folder, load_robot(robot))
    return open_policy(bundle, provider, threads=1), DepthModel.of(bundle, provider, threads=1)


def _names(folders: Sequence[Path]) -> list[str]:
    """The folders' own names, with as much of their paths as tells them apart."""
    typed = [os.path.abspath(folder) for folder in folders]  # noqa: PTH100
    paths = [Path(os.fsencode(path).decode(errors="replace")).parts for path in typed]
    for length in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(parts[-length:])[-200:] for parts in paths])) == len(names):
            return names
    return [f"{parts[-1][-190:]} ({number})" for number, parts in enumerate(paths, 1)]
