"""A `GymnasiumTask` as an `Environment`."""

import math
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.episodes.environment import Environment
from ami_core.episodes.judge import Verdict
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.history import ObservationHistory
from ami_core.policy.interface import ActionChunk, Observation, PolicySpec
from ami_core.policy.outcome import OutcomeMonitor
from ami_core.robot.joint_states import interpolate
from ami_tools.evaluation.environments.task import GymnasiumTask


class GymnasiumEnvironment(Environment):
    """Follows each chunk for `task.steps_per_chunk` steps. It raises an `AmiError` if the policy does not fit the task.

    Args:
        spec: The policy's.
        depth_model: For a policy that takes estimated depth.
    """

    def __init__(self, task: GymnasiumTask, spec: PolicySpec, depth_model: DepthModel | None = None) -> None:
        _require_valid(task)
        _require_compatible(task, spec)
        self._task, self._spec, self._depth_model = task, spec, depth_model
        self._steps_per_period = round(task.rate / spec.rate)

    def reset(self, seed: int, condition: Any = None) -> None:
        task, self._history = self._task, ObservationHistory(self._spec, self._depth_model)
        self._steps, self.time, self.succeeded, self.interruption = 0, 0.0, False, None
        self.score: float | None = None
        """The highest of the task's scores so far."""
        self.actions: list[np.ndarray] = []
        """Those that the environment was given, one for each step."""
        self.outcome_monitor = OutcomeMonitor(self._spec.judge)
        """The policy's own verdict. It stops nothing here, so that the task's own protocol holds."""
        self.judged_at: float | None = None
        observation = task.reset(seed, condition)
        if (shape := np.shape(task.state(observation))) != (expected := self._spec.state_shapes["state"]):
            raise AmiError(
                f"the policy takes a state of shape {expected}, and {task.name} gives {shape}. "
                "Train on demonstrations of this task."
            )
        self._measure(observation)
        self.first_image = self._frames[self._spec.lead_camera].copy() if self._frames else None
        self.last_observation = observation

    def observe(self) -> Observation | None:
        is_over = self.succeeded or self.interruption
        return None if is_over or self._steps % self._task.steps_per_chunk else self._history.observation()

    def apply(self, chunk: ActionChunk) -> None:
        if not np.isfinite(chunk.actions).all():
            self.interruption = Verdict("safety stop", "the policy's actions hold NaN or infinity")
            return
        if chunk.judgement and self.judged_at is None:
            self.outcome_monitor.add(self.time, chunk.judgement)
            self.judged_at = self.time if self.outcome_monitor.outcome else None
        space, steps = self._task.env.action_space, np.arange(self._task.steps_per_chunk)
        actions = interpolate(steps, np.arange(len(chunk.actions)) * self._steps_per_period, chunk.actions)
        self._actions = actions.clip(space.low, space.high).astype(space.dtype)

    def step(self) -> None:
        task = self._task
        action = self._actions[self._steps % task.steps_per_chunk]
        self.actions.append(action.copy())
        observation, reward, terminated, truncated, info = task.env.step(action)
        self._steps, self.last_observation = self._steps + 1, observation
        self.time, self.succeeded = self._steps / task.rate, task.succeeded(observation, info)
        if (score := task.score(float(reward))) is not None:
            self.score = score if self.score is None else max(self.score, score)
        if terminated:
            self.interruption = Verdict("missed", "the environment ended the episode")
        elif truncated:
            self.interruption = Verdict("timed out")
        if self._steps % self._steps_per_period == 0:
            self._measure(observation)

    def _measure(self, observation: Any) -> None:
        task, spec = self._task, self._spec
        is_observed = -self._steps % task.steps_per_chunk < spec.image_history * self._steps_per_period
        if is_observed:  # Other frames are in no observation, so the last ones stand in for them.
            self._frames = {camera: task.image(observation, camera) for camera in spec.cameras}
        self._history.add(self._frames, {"state": task.state(observation)})


def _require_valid(task: GymnasiumTask) -> None:
    for name, kinds in (("rate", int | float), ("time_limit", int | float), ("steps_per_chunk", int)):
        if not (isinstance(value := getattr(task, name, None), kinds) and 0 < value < math.inf):
            raise AmiError(f"{task.name}.{name} is {value!r}. Set it to a positive {'whole ' * (kinds is int)}number.")
    if isinstance(task.cameras, str):
        raise AmiError(f"{task.name}.cameras is a string. Make it a tuple, such as ({task.cameras!r},).")
    space = getattr(task.env, "action_space", None)
    if not (space is not None and hasattr(space, "low") and len(space.shape) == 1):
        raise AmiError(
            f"the action space of {task.name} is {space}. Have `make` return an Env whose actions are a Box."
        )


def _require_compatible(task: GymnasiumTask, spec: PolicySpec) -> None:
    retrain = "Train on demonstrations of this task."
    if not spec.raw:
        raise AmiError(f"the policy drives a robot arm, and {task.name} has actions of its own. {retrain}")
    if spec.action_size != (size := task.env.action_space.shape[0]):
        raise AmiError(f"the policy's actions have {spec.action_size} numbers, and {task.name} takes {size}. {retrain}")
    if other := [camera for camera in spec.cameras if camera not in task.cameras]:
        has = ", ".join(task.cameras) or "none"
        raise AmiError(f"the policy takes the camera '{other[0]}', and {task.name} has: {has}. {retrain}")
    if spec.sensed_depth:
        raise AmiError(f"the policy takes measured depth, and {task.name} has none. Train without --depth sensor.")
    periods = [n for n in range(1, task.steps_per_chunk + 1) if task.steps_per_chunk % n == 0]
    rates = {task.rate / steps: steps for steps in (periods if task.interpolates else [1])}
    if (period := next((steps for rate, steps in rates.items() if math.isclose(rate, spec.rate)), None)) is None:
        raise AmiError(
            f"the policy runs at {spec.rate:g} Hz, and {task.name} takes {' or '.join(f'{r:g}' for r in rates)} Hz. "
            "Train with such a --set rate."
        )
    if spec.horizon < (needed := 1 + math.ceil((task.steps_per_chunk - 1) / period)):
        raise AmiError(
            f"{task.name} follows {needed} actions of each chunk, and the policy's have {spec.horizon}. "
            f"Train with --set horizon={needed} or more."
        )
