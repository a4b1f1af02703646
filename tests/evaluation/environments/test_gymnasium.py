"""The `adapter` under test is the one in docs/environments.md."""

import importlib
import re

import numpy as np
import pytest

import ami as api
from ami_core.policy.spaces import Raw
from ami_core.sensors.images import View
from support import ROOT

PUSHING = """
import ami, gymnasium

class Pushing(ami.GymnasiumTask):
    rate, time_limit, cameras = 10, 1.0, ("image",)

    def make(self):
        return gymnasium.make("gym_pusht:gym_pusht/PushT-v0")

    def state(self, observation):
        return observation[:2]
"""


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/environments.md").read_text(), re.DOTALL)[1]
    (tmp_path / "my_tasks.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_NO_SIGNAL_HANDLERS", "1")  # Or its renderer would make pytest ignore SIGTERM.
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.reload(importlib.import_module("my_tasks")).MountainCar


class Scripted:
    """Pushes the way that the car is moving, with `force`."""

    def __init__(self, force=1.0, state_size=2, action_size=1, **changes):
        spaces = {"cameras": {}, "rate": 10, "horizon": 8, "image_history": 1, "state_history": 2} | changes
        raw = Raw(state_size=state_size, action_size=action_size)
        self.spec, self.force, self.seen = api.PolicySpec(states=("gravity",), raw=raw, **spaces), force, []

    def reset(self, seed):
        self.seen.clear()

    def infer(self, observation):
        self.seen.append(observation)
        return api.ActionChunk(np.full((8, 1), self.force * np.sign(observation.state["state"][-1, 1] + 1e-9)))


def run(task, policy):
    return api.run_episode(policy, api.GymnasiumEnvironment(task, policy.spec), 0, task.time_limit)


def test_episodes_end_by_the_adapters_own_test(adapter):
    assert run(adapter(), Scripted()).ending == "success"
    assert run(adapter(), Scripted(force=0)) == ("timed out", "", adapter.time_limit)
    assert run(adapter(), Scripted(force=np.nan)).ending == "safety stop"


def test_an_episode_that_the_environment_ends_is_no_success(adapter):
    (task := adapter()).succeeded = lambda observation, info: False
    assert run(task, Scripted())[:2] == ("missed", "the environment ended the episode")


def test_the_policy_gets_prepared_images_and_a_history_once_a_chunk(adapter):
    (task := adapter()).time_limit = 0.7
    run(task, policy := Scripted(cameras={"side": View.uncalibrated(32, 32)}))
    first, second = policy.seen
    assert second.images["side"].shape == (1, 32, 32, 3) and second.images["side"].std() > 5
    (old_position, _), (position, velocity) = second.state["state"]
    assert position - old_position == pytest.approx(velocity, abs=1e-6) and velocity != 0
    assert np.array_equal(*first.state["state"])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Scripted(state_size=3), r"state of shape \(3,\)"),
        (Scripted(action_size=2), "2 numbers"),
        (Scripted(rate=5), "takes 10 Hz"),
        (Scripted(cameras={"wrist": View.uncalibrated(32, 32)}), "has: side"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(adapter, policy, message):
    with pytest.raises(api.AmiError, match=message):
        run(adapter(), policy)


def test_a_chunk_must_be_long_enough(adapter):
    (task := adapter()).steps_per_chunk = 9
    with pytest.raises(api.AmiError, match="horizon=9"):
        run(task, Scripted())


def test_the_command_and_the_api_share_one_log(ami, pusht_bundle, tmp_path, monkeypatch):
    (file := tmp_path / "pushing.py").write_text(PUSHING)
    monkeypatch.syspath_prepend(tmp_path)
    run = ["trials", "run", pusht_bundle, f"--task={file}:Pushing", "--episodes=2", "--out", tmp_path / "trials"]
    (cell,) = ami(*run, "--workers=1", "--json").json()["cells"]
    assert (cell["task"], cell["factor"], cell["endings"]) == ("Pushing", "none", {"timed out": 2})
    task = importlib.import_module("pushing").Pushing
    resumed = api.evaluate(pusht_bundle, task, episodes=2, out=tmp_path / "trials")
    assert (resumed["cells"], resumed["real_time_factor"]) == ([cell], None)
    file.write_text(PUSHING + "Pushing.succeeded = lambda *_: True\n")
    assert "another plan" in ami(*run).refusal()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--task=my_tasks.py", "my_tasks.py:CLASS"),
        ("--task=my_tasks.py:MountainCart", "Did you mean 'MountainCar'?"),
        ("--task=missing.py:MountainCar", "does not exist"),
        ("--task=missing:MountainCar", "cannot be imported"),
        ("--suite=suite.yaml", "never runs code"),
    ],
)
def test_a_task_that_cannot_be_loaded_is_refused(ami, adapter, shipped, tmp_path, option, message):
    (tmp_path / "suite.yaml").write_text("task: my_tasks.py:MountainCar\n")
    assert message in ami("trials", "run", shipped, option).refusal()
