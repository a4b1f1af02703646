"""gym-pusht as an `Environment`, under Diffusion Policy's protocol."""

import importlib

from ami_core.common.errors import AmiError
from ami_core.episodes.environment import Environment
from ami_core.policy.history import ObservationHistory
from ami_core.policy.interface import ActionChunk, Observation, PolicySpec

RATE, STEPS_PER_CHUNK, TIME_LIMIT = 10, 8, 30.0
SIDE = 512
"""An action is the pusher's target, in the pixels of a square of this side."""


class PushT(Environment):
    def __init__(self, spec: PolicySpec) -> None:
        if spec.cameras or not spec.raw or (spec.raw.state_size, spec.raw.action_size, spec.rate) != (5, 2, RATE):
            raise AmiError("this needs a policy trained on Push-T's state at 10 Hz, with --preset state.")
        self._spec, self._world = spec, importlib.import_module("gym_pusht.envs").PushTEnv(obs_type="state")

    def reset(self, seed: int, condition: None = None) -> None:
        self._steps, self.time, self.succeeded = 0, 0.0, False
        self.score = 0.0
        """The best coverage of the goal so far, as a share of the 95% that counts as success."""
        self._history = ObservationHistory(self._spec)
        self._history.add({}, {"state": self._world.reset(seed=seed)[0]})

    def observe(self) -> Observation | None:
        return self._history.observation() if self._steps % STEPS_PER_CHUNK == 0 else None

    def apply(self, chunk: ActionChunk) -> None:
        self._actions = chunk.actions.clip(0, SIDE)

    def step(self) -> None:
        state, reward, self.succeeded, *_ = self._world.step(self._actions[self._steps % STEPS_PER_CHUNK])
        self._history.add({}, {"state": state})
        self._steps += 1
        self.time, self.score = self._steps / RATE, max(self.score, float(reward))
