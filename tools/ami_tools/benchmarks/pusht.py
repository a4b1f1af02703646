"""`ami bench pusht`: a bundle trained on the Push-T demonstrations, scored in gym-pusht."""

from typing import Any

from ami_core.episodes.environment import run_episode
from ami_core.policy.interface import Policy
from ami_tools.common.progress import track
from ami_tools.evaluation.environments.environment import GymnasiumEnvironment
from ami_tools.evaluation.environments.pusht import STATE_SIZE, PushT, PushTFromState
from ami_tools.evaluation.trials.statistics import mean_score


def bench_pusht(policy: Policy, seeds: range) -> dict[str, Any]:
    """For a policy that takes the full state, or one that takes images."""
    task = PushTFromState() if policy.spec.state_shapes.get("state") == (STATE_SIZE,) else PushT()
    environment, scores = GymnasiumEnvironment(task, policy.spec), []
    for seed in track(seeds, "Pushing", len(seeds)):
        run_episode(policy, environment, seed, task.time_limit)
        scores.append(environment.score or 0.0)
    return {"episodes": len(scores), **mean_score(scores), "successes": scores.count(1)}
