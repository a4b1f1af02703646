"""Push-T in gym-pusht, under Diffusion Policy's protocol, and its authors' human demonstrations."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.formats import open_datasets
from ami_tools.evaluation.environments.installation import require_installed
from ami_tools.evaluation.environments.task import GymnasiumTask

NAME, CAMERA, STATE_SIZE = "pusht", "image", 5
FIELD_SIDE = 512
DEMONSTRATIONS = "Diffusion Policy's pusht_cchi_v7_replay.zarr, or a zip of it"


class PushT(GymnasiumTask):
    """The policy gets a 96×96 image and the pusher's position. An action is the pusher's target.

    Positions are in pixels of a 512×512 field.
    """

    name = NAME
    rate, time_limit, steps_per_chunk = 10, 30.0, 8
    cameras: tuple[str, ...] = (CAMERA,)
    suite_defaults = {"seed": 100_000, "episodes": 50}  # noqa: RUF012
    observation_type = "pixels_agent_pos"

    def make(self) -> Any:
        require_installed("Push-T", "gym_pusht", "pygame", "pymunk", "shapely")
        with redirect_stdout(sys.stderr):  # pygame prints a greeting.
            env = importlib.import_module("gym_pusht.envs").PushTEnv(obs_type=self.observation_type)
        # Rounding the targets to its float32 would change the scores of stored bundles, since pushing is chaotic.
        env.action_space = type(env.action_space)(0, FIELD_SIDE, (2,), np.float64)
        return env

    def state(self, observation: Any) -> np.ndarray:
        return observation["agent_pos"]

    def image(self, observation: Any, camera: str) -> np.ndarray:
        return observation["pixels"]

    def score(self, reward: float) -> float:
        """The block's coverage of the goal, as a share of the 95% that counts as success."""
        return reward


class PushTFromState(PushT):
    """The policy gets no image, but the pusher's position and the block's position and angle."""

    cameras, observation_type = (), "state"

    def state(self, observation: Any) -> np.ndarray:
        return observation


def read_demonstrations(path: Path | None, count: int) -> list[Episode]:
    """The first `count`, with the five numbers of `PushTFromState`. Their images are decoded on demand."""
    if path is None:
        raise AmiError(f"Push-T's demonstrations are people's, and ami has no copy. Give --from with {DEMONSTRATIONS}.")
    every = (dataset.load(index) for dataset in open_datasets([path]) for index in range(len(dataset)))
    episodes = list(islice(every, count))
    for episode in episodes:
        sizes = {name: signal.rows.shape[1] for name, signal in episode.signals.items()}
        if sizes != {"state": STATE_SIZE, "action": 2} or len(episode.frames) != 1 or round(episode.rate) != PushT.rate:
            raise AmiError(f"{episode.name} does not hold Push-T's images, states and actions. Give {DEMONSTRATIONS}.")
    return episodes


def without_block_pose(episodes: list[Episode]) -> Iterator[Episode]:
    """The demonstrations as `PushT` shows them to a policy."""
    for episode in episodes:
        state, (frames,) = episode.signals["state"], episode.frames.values()
        signals = episode.signals | {"state": replace(state, rows=state.rows[:, :2])}
        yield Episode(episode.name, {CAMERA: frames}, signals, NAME, columns=dict.fromkeys(signals, ("x", "y")))
