"""The `Environment` interface, and `run_episode`, in which a policy meets one in lockstep."""

import math
from typing import Any, Protocol

from ami_core.common.errors import AmiError
from ami_core.episodes.judge import OutcomeJudge, PhysicsJudge, Verdict
from ami_core.episodes.runner import EpisodeResult, EpisodeRunner
from ami_core.policy.interface import ActionChunk, Observation, Policy


class Environment(Protocol):
    """A simulated world that advances only in `step`. It is built for one policy's spec."""

    time: float
    """Seconds on its own clock."""
    succeeded: bool = False
    """Whether the task is done. It stays False in an environment that cannot tell."""
    interruption: Verdict | None = None
    """Set it to end an episode early as a failure, such as `Verdict("safety stop", cause)`."""

    def reset(self, seed: int, condition: Any = None) -> None:
        """Lay out the episode of this seed. What a condition is, such as a perturbation, is up to the environment."""

    def observe(self) -> Observation | None:
        """The policy's input if a new chunk is due now, or else None. It is called once after each reset and step."""

    def apply(self, chunk: ActionChunk) -> None:
        """Take the policy's answer to the last observation, to follow in the coming steps."""

    def step(self) -> None:
        """Advance `time` by one step."""


def run_episode(
    policy: Policy,
    environment: Environment,
    seed: int,
    time_limit: float,
    condition: Any = None,
    judge: OutcomeJudge | None = None,
) -> EpisodeResult:
    """Run one episode as fast as the CPU allows. The environment waits while the policy infers.

    Args:
        policy: Is reset with `seed`.
        environment: Is reset with `seed` and `condition`.
        time_limit: Seconds on the environment's clock.
        judge: By default, `environment.succeeded` decides. If a judge still has no verdict when the episode is
            interrupted, the interruption is the verdict.

    Returns:
        The ending, its cause, and the episode's seconds.
    """
    if not 0 < time_limit < math.inf:
        raise AmiError(f"time_limit is {time_limit}. Give a positive, finite number of seconds.")
    environment.reset(seed, condition)
    policy.reset(seed)
    return run_attempt(policy, environment, time_limit, judge or PhysicsJudge(environment))


def run_attempt(policy: Policy, environment: Environment, time_limit: float, judge: OutcomeJudge) -> EpisodeResult:
    """As `run_episode`, from the environment's present state."""
    runner = EpisodeRunner(time_limit, judge)
    runner.start(environment.time)
    while True:
        if (observation := environment.observe()) is not None:
            environment.apply(policy.infer(observation))
        if result := runner.update(now := environment.time, environment.interruption):
            return result
        if runner.interruption:
            return EpisodeResult(*runner.interruption, runner.seconds)
        environment.step()
        if not environment.time > now:
            raise AmiError(f"the environment's time went from {now} to {environment.time}. Its step must advance it.")
