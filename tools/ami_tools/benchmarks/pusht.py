"""`ami bench pusht`: a bundle trained on the Push-T demonstrations, scored in gym-pusht."""

from typing import Any

import numpy as np

from ami_core.episodes.environment import run_episode
from ami_core.policy.interface import Policy
from ami_tools.common.progress import track
from ami_tools.evaluation.environments.pusht import TIME_LIMIT, PushT


def bench_pusht(policy: Policy, seeds: range) -> dict[str, Any]:
    environment, scores = PushT(policy.spec), []
    for seed in track(seeds, "Pushing", len(seeds)):
        run_episode(policy, environment, seed, TIME_LIMIT)
        scores.append(environment.score)
    error = float(np.std(scores) / np.sqrt(len(scores)))
    return {
        "episodes": len(scores),
        "score": float(np.mean(scores)),
        "standard_error": error,
        "successes": scores.count(1),
    }
