"""A failure in a Gymnasium environment is filmed afterwards, from its actions."""

from functools import partial

import cv2
import numpy as np
import pytest

import ami as api
from ami_core.episodes.trials.clips import poster_path
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, Result, StudiedPolicy, Study, Trial
from ami_core.policy.spaces import Raw
from ami_tools.evaluation.environments.trials import render_trace, run_trial
from ami_tools.evaluation.trials.filming import film_failures, save_trace

gymnasium = pytest.importorskip("gymnasium")


class Car(api.GymnasiumTask):
    """Its cameras' grey level is the car's position."""

    rate, time_limit, cameras = 10, 2, ("left", "right")

    def make(self):
        return gymnasium.make("MountainCarContinuous-v0")

    def state(self, observation):
        return observation

    def image(self, observation, camera):
        return np.full((32, 32, 3), 128 + 100 * observation[0], np.uint8)

    def succeeded(self, observation, info):
        return False


class Push:
    raw = Raw(state_size=2, action_size=1)
    spec = api.PolicySpec(
        states=("gravity",), raw=raw, cameras={}, rate=10, horizon=8, image_history=1, state_history=1
    )

    def reset(self, seed):
        pass

    def infer(self, observation):
        return api.ActionChunk(np.ones((8, 1)))


def render(task, trial, trace):
    return render_trace(task, trial.seed, None, trace)


@pytest.fixture
def interrupted(tmp_path):
    """A log whose run ended before its one failure was filmed, that failure, and where the car stopped."""
    names = {"policies": [StudiedPolicy(name="a", sha256="")], "conditions": [Condition(name="none")]}
    log = Log(tmp_path, Study(task="Car", live=False, simulated=True, cell="", episodes=1, seed=3, **names))
    log.create()
    record = run_trial(Push(), None, Car(), 3, None)
    save_trace(log, result := Result(trial=Trial(policy=0, condition=0, seed=3), ending=record.ending), record.trace)
    log.append(result)
    return Log.open(tmp_path), result, record.trace["end"][0]


def test_the_clip_shows_every_camera_up_to_the_end(interrupted, capfd):
    log, result, position = interrupted
    film_failures(log, partial(render, Car()), 1)
    clip = log.find_clip(result)
    assert cv2.VideoCapture(str(clip)).get(cv2.CAP_PROP_FRAME_COUNT) == 11
    last = cv2.imread(str(poster_path(clip)))
    assert last.shape == (32, 64, 3) and last.mean() == pytest.approx(128 + 100 * position, abs=1.5)
    assert capfd.readouterr().err == ""


def test_an_environment_that_does_not_repeat_itself_gets_a_warning_and_no_clip(interrupted, capfd):
    log, _, _ = interrupted
    (task := Car()).reset = lambda seed, perturbation: task.env.reset(seed=seed + 1)[0]
    film_failures(log, partial(render, task), 1)
    assert "Seed all that is random" in capfd.readouterr().err and not any((log.folder / "clips").iterdir())
