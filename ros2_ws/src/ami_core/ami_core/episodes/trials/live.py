"""Trials that a person runs: their log, their blind order, and the light that they run in."""

import secrets
from pathlib import Path

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.episodes.task import Task
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.plan import TrialPlan
from ami_core.episodes.trials.study import Light, StudiedPolicy, Study, Trial, cell_fingerprint
from ami_core.policy.sources import open_bundle
from ami_core.robot import Robot

LIGHT_TOLERANCE = 0.1


def open_log(folder: Path, plan: TrialPlan, robot: Robot, task: Task, speed: float) -> Log:
    bundles = {name: open_bundle(path, robot) for name, path in plan.policies.items()}
    first, *others = bundles.values()
    for other in others:
        if other.spaces.cameras != first.spaces.cameras:
            raise AmiError(
                f"{other.folder} takes other cameras, or another size of image, than {first.folder}, so the page "
                "would show which one runs. Train both on the same cameras and image_size."
            )
    study = Study(
        task=task.name,
        live=True,
        simulated=robot.simulated,
        cell=cell_fingerprint(robot, task, speed),
        policies=tuple(StudiedPolicy.of(name, bundle) for name, bundle in bundles.items()),
        conditions=plan.conditions(),
        episodes=plan.placements,
        seed=plan.seed,
    )
    return Log.for_study(folder, study)


def next_trial(log: Log) -> Trial | None:
    """All policies run on one placement before the next. Each is drawn only now, so no file can reveal the order."""
    for condition in range(len(log.study.conditions)):
        for seed in log.study.seeds:
            trials = (Trial(policy=policy, condition=condition, seed=seed) for policy in range(len(log.study.policies)))
            if waiting := [trial for trial in trials if trial not in log.results]:
                return secrets.choice(waiting)
    return None


def measure_light(image: np.ndarray) -> Light:
    """The mean light of the unmasked pixels. Automatic exposure or white balance hides much of a change."""
    lit = image[image.any(axis=-1)]
    red, green, blue = np.maximum(lit.mean(axis=0) if len(lit) else np.zeros(3), 1) / 255
    return round(0.299 * red + 0.587 * green + 0.114 * blue, 3), round(red / green, 3), round(blue / green, 3)


def light_differs(now: Light, before: Light) -> bool:
    return bool(np.abs(np.divide(now, before) - 1).max() > LIGHT_TOLERANCE)
