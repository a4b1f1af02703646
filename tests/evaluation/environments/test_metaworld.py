import importlib.util
import sys

import numpy as np
import pytest

from ami_core.episodes.trials.log import Log
from ami_core.policy.bundle import Bundle
from ami_sim.perturbations import Perturbation
from ami_tools.data.formats import open_datasets
from ami_tools.evaluation.environments.lookup import load_benchmark
from ami_tools.evaluation.environments.metaworld import MetaWorld

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="Meta-World needs Python 3.11")
PEG = "metaworld/peg-unplug-side"


def first_images(task, seed, *factors):
    observation = task.reset(seed, Perturbation(factors))
    return np.stack([task.image(observation, camera) for camera in task.cameras]).astype(int)


def test_from_demonstrations_to_trials(ami, trained, tmp_path):
    demos, record = tmp_path / "demos", ["demos", "metaworld/door-close", "--episodes=1", "--workers=1", "--json"]
    assert ami(*record, "--out", demos).json()["successes"] == 1
    assert "never overwritten" in ami(*record, "--out", demos).refusal()
    episode, task = open_datasets([demos])[0].load(0), load_benchmark("metaworld/door-close")
    assert episode.signals["state"].rows.shape[1] == 4
    stored = np.stack([next(frames.all()) for frames in episode.frames.values()])
    assert np.abs(stored - first_images(task, 0)).mean() < 4

    bundle = trained(demos)
    contract = Bundle.open(bundle).contract
    assert (contract.provenance.task, contract.spaces.rate) == (task.name, 20)
    run = ["trials", "run", bundle, "--task", task.name, "--episodes=1", "--workers=1", "--out", tmp_path / "trials"]
    assert "Choose from: none, camera_pose, lighting, table_texture." in ami(*run, "--factors=floor_texture").refusal()
    (cell,) = ami(*run, "--factors=all", "--json").json()["cells"]
    assert (cell["task"], cell["episodes"]) == (task.name, 1)
    assert Log.open(tmp_path / "trials").study.conditions[0].factors == task.factors


def test_the_expert_succeeds_at_a_policys_rate(ami):
    result = ami("bench", "environment", PEG, "--episodes=3", "--seed=0", "--json").json()
    assert result["native"] == result["replayed"] == 1


def test_each_factor_changes_both_images_and_is_undone_but_leaves_the_physics():
    task = load_benchmark(PEG)
    nominal, actions = first_images(task, 1), task.run_expert(1).actions
    for factor in task.factors:
        assert (np.abs(first_images(task, 1, factor) - nominal).mean(axis=(1, 2, 3)) > 3).all(), factor
        assert np.array_equal(task.run_expert(1).actions, actions)
    assert np.array_equal(first_images(task, 1), nominal)
    assert not np.array_equal(first_images(task, 2), nominal)


@pytest.mark.parametrize(("name", "is_shown"), [(PEG, False), ("metaworld/pick-place", True)])
def test_the_goal_is_shown_only_where_nothing_else_tells_it(name, is_shown):
    task = load_benchmark(name)
    observation = task.reset(0, None)
    before = task.image(observation, "front")
    task.env.native.model.site("goal").pos += (0, 0, 0.1)
    assert np.array_equal(task.image(observation, "front"), before) != is_shown


def test_a_seed_gives_the_same_scene_whatever_came_before():
    task = MetaWorld("metaworld/basketball")
    first = task.reset(3, None)
    task.reset(4, None)
    assert np.array_equal(task.reset(3, None), first)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["metaworld/peg-unplug"], "Did you mean 'peg-unplug-side'?"),
        ([PEG, "--seed=9999", "--episodes=2"], "kept for reporting"),
        ([PEG, "--operator=human"], "ami's own simulator"),
        ([PEG, "--perturb=clutter"], "has no factor 'clutter'"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(ami, tmp_path, arguments, message):
    assert message in ami("demos", *arguments, "--out", tmp_path / "out").refusal()
    assert not (tmp_path / "out").exists()


def test_a_policy_of_a_robot_arm_is_refused(ami, shipped):
    assert "drives a robot arm" in ami("trials", "run", shipped, "--task", PEG).refusal()


def test_without_the_package_the_message_says_how_to_install_it(ami, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "metaworld" else find(name))
    assert "pip install --no-deps" in ami("demos", "metaworld/hammer", "--out", tmp_path).refusal()
