"""What the trial runner needs of a `GymnasiumTask`."""

import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.episodes.environment import run_episode
from ami_core.episodes.trials.clips import side_by_side
from ami_core.episodes.trials.log import CLIP_RATE, MAX_CLIP_FRAMES
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.interface import Policy
from ami_sim.perturbations import Perturbation
from ami_sim.trial import Trace, TrialRecord
from ami_tools.evaluation.environments.environment import GymnasiumEnvironment
from ami_tools.evaluation.environments.task import GymnasiumTask

NOTICING, BRAKING = 1.5, 0.2
"""Seconds after a success, and before it, within which the policy's claim of it counts as right."""


def require_factors(task: GymnasiumTask, perturbation: Perturbation) -> None:
    if other := [factor for factor in perturbation.factors if factor not in task.factors]:
        raise AmiError(f"{task.name} has no factor '{other[0]}'. Choose from: {', '.join(('none', *task.factors))}.")


def suite_defaults(task: GymnasiumTask) -> dict[str, Any]:
    return {"factors": ("none", *task.factors, *["all"] * (len(task.factors) > 1)), **task.suite_defaults}


def fingerprint(task: GymnasiumTask) -> str:
    """Of what a trial's outcome depends on. For a user's task, that includes the file that defines it."""
    digest = hashlib.sha256(repr((task.name, task.rate, task.time_limit, task.steps_per_chunk)).encode())
    if not type(task).__module__.startswith(f"{__package__}."):
        digest.update(Path(inspect.getfile(type(task))).read_bytes())
    return digest.hexdigest()[:16]


def run_trial(
    policy: Policy, depth_model: DepthModel | None, task: GymnasiumTask, seed: int, perturbation: Perturbation
) -> TrialRecord:
    environment = GymnasiumEnvironment(task, policy.spec, depth_model)
    result = run_episode(policy, environment, seed, task.time_limit, perturbation)
    trace: Trace = {}
    if task.cameras and not environment.succeeded:
        trace = {"actions": np.array(environment.actions), "end": np.array(task.state(environment.last_observation))}
    record = TrialRecord(
        result.ending, round(result.seconds, 2), result.cause, environment.first_image, trace, score=environment.score
    )
    return _with_own_verdict(record, policy, environment) if policy.spec.judge else record


def _with_own_verdict(record: TrialRecord, policy: Policy, environment: GymnasiumEnvironment) -> TrialRecord:
    """After a success the policy runs on for a moment, since it needs a few observations to see that it is done."""
    monitor, ended_at, succeeded = environment.outcome_monitor, environment.time, environment.succeeded
    warned_before = None if monitor.warned_at is None else round(ended_at - monitor.warned_at, 2)
    while succeeded and not (monitor.outcome or environment.interruption) and environment.time < ended_at + NOTICING:
        environment.succeeded = False
        if observation := environment.observe():
            environment.apply(policy.infer(observation))
        environment.step()
    record = record._replace(verdict="failure", warned_before=warned_before)
    if monitor.outcome != "success" or environment.judged_at is None:
        return record
    return record._replace(verdict="premature" if environment.judged_at < ended_at - BRAKING else "success")


def render_trace(task: GymnasiumTask, seed: int, perturbation: Perturbation, trace: Trace) -> Iterator[np.ndarray]:
    """Repeat a trial's actions, and yield all of the task's cameras side by side, at `CLIP_RATE`."""
    actions, observation = trace["actions"], task.reset(seed, perturbation)
    shown = [*np.arange(0, len(actions), task.rate / CLIP_RATE).astype(int).tolist(), len(actions)][-MAX_CLIP_FRAMES:]
    for step in range(len(actions) + 1):
        if step:
            observation = task.env.step(actions[step - 1])[0]
        for _ in range(shown.count(step)):
            yield side_by_side([task.image(observation, camera) for camera in task.cameras])
    if not np.allclose(task.state(observation), trace["end"], atol=1e-4, equal_nan=True):
        raise AmiError(f"{task.name} ended elsewhere on the same seed and actions. Seed all that is random in it.")
