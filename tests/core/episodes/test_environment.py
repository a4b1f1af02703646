import math

import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.episodes.environment import Environment, run_episode
from ami_core.episodes.judge import OperatorJudge, Verdict
from ami_core.policy.interface import ActionChunk, Observation


class Line(Environment):
    """A point that must get from -seed to 0, where the condition may put a wall in its way."""

    def reset(self, seed, condition=None):
        self.time, self.position, self.wall, self.queue = 5.0, -seed, condition, []

    def observe(self):
        return None if self.queue else Observation({}, {"state": np.array([[self.position]])})

    def apply(self, chunk):
        self.queue = chunk.actions[:, 0].tolist()

    def step(self):
        self.time, self.position = self.time + 0.5, self.queue.pop(0)
        self.succeeded = self.position == 0
        self.interruption = Verdict("safety stop", "the wall") if self.position == self.wall else None


class Forward:
    def reset(self, seed):
        self.seen = []

    def infer(self, observation):
        self.seen.append(observation.state["state"].item())
        return ActionChunk(self.seen[-1] + np.arange(1, 5)[:, None])


@pytest.mark.parametrize(
    ("arguments", "result", "seen"),
    [
        ({"seed": 6}, ("success", "", 3), [-6, -2]),
        ({"seed": 50}, ("timed out", "", 5), [-50, -46, -42]),
        ({"seed": 6, "condition": -3}, ("safety stop", "the wall", 1.5), [-6]),
        ({"seed": 50, "judge": OperatorJudge()}, ("timed out", "", 5), [-50, -46, -42]),
    ],
)
def test_a_users_policy_meets_a_users_environment(arguments, result, seen):
    policy = Forward()
    assert run_episode(policy, Line(), time_limit=5, **arguments) == result and policy.seen == seen


@pytest.mark.parametrize("time_limit", [0, -1, math.inf, math.nan])
def test_a_time_limit_that_means_nothing_is_refused(time_limit):
    with pytest.raises(AmiError, match="positive, finite"):
        run_episode(Forward(), Line(), 6, time_limit)


def test_an_environment_whose_clock_stands_is_refused():
    environment = Line()
    environment.step = lambda: None
    with pytest.raises(AmiError, match="must advance"):
        run_episode(Forward(), environment, 6, 5)
