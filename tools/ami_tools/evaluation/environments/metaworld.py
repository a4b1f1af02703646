"""Meta-World's 50 tasks, with its own experts and its own test of success."""

import importlib
import sys
import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ami_core.common.errors import AmiError, UnknownName
from ami_sim.perturbations import Perturbation
from ami_tools.evaluation.environments.installation import require_installed
from ami_tools.evaluation.environments.metaworld_cameras import CAMERAS, FACTORS, Cameras
from ami_tools.evaluation.environments.task import GymnasiumTask

PREFIX = "metaworld/"
COLUMNS: dict[str, tuple[str, ...]] = {"state": ("x", "y", "z", "opening"), "action": ("x", "y", "z", "grip")}
POLICY_RATE = 20
"""The experts move at up to 0.8 m/s. Sampled at 10 Hz, their paths lose corners, and a third of their successes."""
FOLLOW_THROUGH_STEPS = 16
"""A demonstration goes on this long after its success, or a policy would learn to stop right at the threshold."""
GOAL_MARKERS = {
    **dict.fromkeys(("reach", "reach-wall", "push", "push-back", "push-wall", "stick-pull", "stick-push"), "goal"),
    **dict.fromkeys(("pick-place", "pick-place-wall", "pick-out-of-hole", "hand-insert"), "goal"),
    **dict.fromkeys(("coffee-pull", "coffee-push"), "mug_goal"),
}
"""The site that stays visible, in the tasks whose goal is drawn at random and shown by no object."""
_MOVED_BY_RESET = ("body_pos", "site_pos")


class ExpertRun(NamedTuple):
    actions: np.ndarray
    """(N, 4), one for each of the simulator's steps, as `MetaWorld` takes them."""
    succeeded: bool


class MetaWorld(GymnasiumTask):
    """The state is the hand's position in metres, and its opening from 0 to 1.

    An action is a target for the hand's position, and Meta-World's own grip effort, from -1 (open) to 1 (close).
    """

    rate, time_limit, steps_per_chunk, interpolates = 80, 6.25, 16, True
    cameras, factors = tuple(CAMERAS), FACTORS

    def __init__(self, name: str) -> None:
        self._short_name = name.removeprefix(PREFIX)
        if self._short_name not in (names := task_names()):
            raise UnknownName("Meta-World task", self._short_name, names)

    @property
    def name(self) -> str:
        return PREFIX + self._short_name

    def make(self) -> "_PositionTargets":
        return _PositionTargets(_import("env_dict").ALL_V3_ENVIRONMENTS[f"{self._short_name}-v3"]())

    def reset(self, seed: int, perturbation: Perturbation | None) -> np.ndarray:
        self._cameras.perturb(perturbation or Perturbation(), seed)
        return self.env.reset(seed)

    def state(self, observation: np.ndarray) -> np.ndarray:
        return observation[:4]  # The objects' poses and the goal follow.

    def image(self, observation: np.ndarray, camera: str) -> np.ndarray:
        return self._cameras.render(self.env.native.data, camera)

    def run_expert(self, seed: int) -> ExpertRun:
        """Let the expert drive Meta-World directly, at its own rate and with its own actions."""
        expert, native = _import("policies").ENV_POLICY_MAP[f"{self._short_name}-v3"](), self.env.native
        observation, actions, end, succeeded = self.env.reset(seed), list[np.ndarray](), native.max_path_length, False
        while len(actions) < end:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"Constant\(s\) may be too high")  # The experts saturate on purpose.
                action = expert.get_action(observation)
            observation, *_, info = native.step(action)
            actions.append(np.append(native.data.mocap_pos[0], action[3].clip(-1, 1)))
            if info["success"] and not succeeded:
                end, succeeded = min(end, len(actions) + FOLLOW_THROUGH_STEPS), True
        return ExpertRun(np.array(actions), succeeded)

    @cached_property
    def _cameras(self) -> Cameras:
        return Cameras(self.env.native.model, GOAL_MARKERS.get(self._short_name))


class _PositionTargets:
    """Meta-World's actions move the hand's set point by up to 1 cm. This takes the set point itself."""

    def __init__(self, native: Any) -> None:
        # Meta-World's benchmarks cycle through 50 stored placements. These flags draw one from each seed instead.
        native._set_task_called, native._freeze_rand_vec, native.seeded_rand_vec = True, False, True
        native._partially_observable = False  # The experts read the goal.
        del native.sawyer_observation_space  # It is cached, and would clip the goal to zero.
        self.native, self._layout = native, {name: getattr(native.model, name).copy() for name in _MOVED_BY_RESET}
        low, high = np.append(native.mocap_low, -1), np.append(native.mocap_high, 1)
        self.action_space = importlib.import_module("gymnasium.spaces").Box(low, high, dtype=np.float64)

    def reset(self, seed: int) -> np.ndarray:
        for name, values in self._layout.items():  # Some tasks place things relative to the last episode's.
            getattr(self.native.model, name)[:] = values
        self.native.seed(seed)
        return self.native.reset()[0]

    def step(self, action: np.ndarray) -> Any:
        motion = (action[:3] - self.native.data.mocap_pos[0]) / self.native.action_scale
        return self.native.step(np.append(motion.clip(-1, 1), action[3]))


def task_names() -> list[str]:
    """Without `PREFIX`."""
    return [name.removesuffix("-v3") for name in _import("env_dict").ALL_V3_ENVIRONMENTS]


def _import(module: str) -> Any:
    if sys.version_info < (3, 11):
        raise AmiError("Meta-World needs Python 3.11 or newer. Install ami in such an environment.")
    require_installed("Meta-World", "metaworld", "imageio")
    return importlib.import_module(f"metaworld.{module}")
