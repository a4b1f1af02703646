"""What the trial runner needs of a `GymnasiumTask`."""

import hashlib
import inspect
from pathlib import Path
from typing import Any

from ami_core.common.errors import AmiError
from ami_core.episodes.environment import run_episode
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.interface import Policy
from ami_sim.perturbations import Perturbation
from ami_sim.trial import TrialRecord
from ami_tools.evaluation.environments.environment import GymnasiumEnvironment
from ami_tools.evaluation.environments.task import GymnasiumTask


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
    first_image = environment.clip[0] if environment.clip else None
    clip = [] if environment.succeeded else environment.clip
    return TrialRecord(
        result.ending, round(result.seconds, 2), result.cause, first_image, clip, score=environment.score
    )
