"""`ami bench pusht`: a bundle trained on the Push-T demonstrations, scored in gym-pusht."""

import importlib
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.policy.history import ObservationHistory
from ami_core.policy.interface import Policy
from ami_tools.common.progress import track

MAX_STEPS, STEPS_PER_CHUNK = 300, 8
"""Diffusion Policy's protocol."""


def bench_pusht(policy: Policy, seeds: range) -> dict[str, Any]:
    """An episode's score is its best coverage of the goal, as a share of the 95% that counts as success."""
    spaces, scores = policy.spec, []
    if spaces.cameras or not spaces.raw or (spaces.raw.state_size, spaces.raw.action_size, spaces.rate) != (5, 2, 10):
        raise AmiError("this needs a policy trained on Push-T's state at 10 Hz, with --preset state.")
    world = importlib.import_module("gym_pusht.envs").PushTEnv(obs_type="state")
    for seed in track(seeds, "Pushing", len(seeds)):
        history, best, done = ObservationHistory(spaces), 0.0, False
        policy.reset(seed)
        history.add({}, {"state": world.reset(seed=seed)[0]})
        for step in range(MAX_STEPS):
            if step % STEPS_PER_CHUNK == 0:
                chunk = policy.infer(history.observation()).actions
            state, reward, done, *_ = world.step(chunk[step % STEPS_PER_CHUNK].clip(0, 512))
            history.add({}, {"state": state})
            best = max(best, float(reward))
            if done:
                break
        scores.append(best)
    error = float(np.std(scores) / np.sqrt(len(scores)))
    return {
        "episodes": len(scores),
        "score": float(np.mean(scores)),
        "standard_error": error,
        "successes": scores.count(1),
    }
