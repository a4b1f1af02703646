"""`ami bench environment`: demonstrations, replayed as a policy's chunks, must score as they did at first.

Then a policy's low score is the learner's, and is not caused by the control rate or the action space.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.episodes.environment import run_episode
from ami_core.policy.interface import ActionChunk, Observation, PolicySpec
from ami_core.policy.spaces import Raw
from ami_tools.common.progress import track
from ami_tools.evaluation.environments import pusht
from ami_tools.evaluation.environments.environment import GymnasiumEnvironment
from ami_tools.evaluation.environments.lookup import load_benchmark
from ami_tools.evaluation.environments.metaworld import POLICY_RATE, MetaWorld
from ami_tools.evaluation.environments.task import GymnasiumTask

HORIZON = 10
"""Of a policy that `ami train` makes by default."""
TOLERANCE = 0.1


class ReplayPolicy:
    """Gives recorded actions (N, A), one for each of the task's steps, as the chunks that training makes of them."""

    def __init__(self, task: GymnasiumTask, actions: np.ndarray, state_size: int, rate: float) -> None:
        raw, histories = (
            Raw(state_size=state_size, action_size=actions.shape[1]),
            {"image_history": 1, "state_history": 1},
        )
        self.spec = PolicySpec(cameras={}, rate=rate, horizon=HORIZON, states=("gravity",), raw=raw, **histories)
        self._task, self._actions = task, actions

    def reset(self, seed: int) -> None:
        self._step = 0

    def infer(self, observation: Observation) -> ActionChunk:
        rows = self._step + np.arange(HORIZON) * round(self._task.rate / self.spec.rate)
        self._step += self._task.steps_per_chunk
        return ActionChunk(self._actions.take(rows, axis=0, mode="clip"))


class _PushTFromRecordedStart(pusht.PushTFromState):
    def reset(self, seed: int, perturbation: np.ndarray) -> Any:
        super().reset(seed, None)
        self.place(perturbation)
        return self.env.get_obs()

    def place(self, state: np.ndarray) -> float:
        """The score of this state. gym-pusht's own reset sets the angle last, which moves the block."""
        env = self.env
        env.block.angle = state[4]
        env.agent.position, env.block.position = tuple(state[:2]), tuple(state[2:4])
        return min(env._get_coverage() / env.success_threshold, 1.0)


def bench_environment(name: str, seeds: range, source: Path | None) -> dict[str, Any]:
    """`native` and `replayed` are Meta-World's success rates, or Push-T's mean scores over its first demonstrations."""
    task = load_benchmark(name)
    if isinstance(task, MetaWorld) and source:
        raise AmiError(f"--from is for pusht, not for {name}. Leave it out.")
    pairs = _replay_expert(task, seeds) if isinstance(task, MetaWorld) else _replay_people(source, len(seeds))
    native, replayed = np.mean(pairs, axis=0).round(4).tolist()
    passed = round(abs(native - replayed), 4) <= TOLERANCE
    return {"task": name, "episodes": len(pairs), "native": native, "replayed": replayed, "passed": passed}


def _replay_expert(task: MetaWorld, seeds: range) -> list[tuple[float, float]]:
    pairs = []
    for seed in track(seeds, "Replaying", len(seeds)):
        actions, succeeded = task.run_expert(seed)
        policy = ReplayPolicy(task, actions, state_size=4, rate=POLICY_RATE)
        result = run_episode(policy, GymnasiumEnvironment(task, policy.spec), seed, task.time_limit)
        pairs.append((float(succeeded), float(result.ending == "success")))
    return pairs


def _replay_people(source: Path | None, count: int) -> list[tuple[float, float]]:
    task, episodes, pairs = _PushTFromRecordedStart(), pusht.read_demonstrations(source, count), []
    for episode in track(episodes, "Replaying", len(episodes)):
        states, actions = episode.signals["state"].rows, episode.signals["action"].rows
        policy = ReplayPolicy(task, actions, pusht.STATE_SIZE, task.rate)
        environment = GymnasiumEnvironment(task, policy.spec)
        run_episode(policy, environment, 0, (len(states) - 1) / task.rate, states[0])
        pairs.append((max(map(task.place, states)), environment.score or 0.0))
    return pairs
