import importlib.util
import sys

import numpy as np
import pytest

from ami_sim.perturbations import Perturbation
from ami_tools.benchmarks.environments import ReplayPolicy
from ami_tools.data.formats import open_datasets
from ami_tools.evaluation.environments.lookup import load_benchmark
from ami_tools.evaluation.environments.metaworld import MetaWorld
from ami_tools.evaluation.environments.metaworld_cameras import CAMERAS
from ami_tools.evaluation.environments.trials import run_trial, suite_defaults
from ami_tools.evaluation.trials.suite import Suite
from ami_tools.training.checkpoint import Checkpoint

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="Meta-World needs Python 3.11")
PEG = "metaworld/peg-unplug-side"


def first_images(task, seed, *factors):
    observation = task.reset(seed, Perturbation(factors))
    return np.stack([task.image(observation, camera) for camera in task.cameras]).astype(int)


def test_training_takes_the_task_and_the_rate_from_the_demonstrations(ami, trained, tmp_path):
    demos, record = tmp_path / "demos", ["demos", "metaworld/door-close", "--episodes=1", "--workers=1", "--json"]
    assert ami(*record, "--out", demos).json()["successes"] == 1
    assert "never overwritten" in ami(*record, "--out", demos).refusal()
    episode, task = open_datasets([demos])[0].load(0), load_benchmark("metaworld/door-close")
    assert episode.signals["state"].rows.shape[1] == 4
    stored = np.stack([next(frames.all()) for frames in episode.frames.values()])
    assert np.abs(stored - first_images(task, 0)).mean() < 4

    run = Checkpoint.open(trained(demos)).run
    assert (run.provenance.task, run.spaces.rate) == (task.name, 20)


def test_a_trial_shows_the_policy_fresh_images_of_the_perturbed_scene():
    task, seen = load_benchmark(PEG), []
    conditions = Suite(**suite_defaults(task)).perturbations(task.factors)
    assert [condition.name for condition in conditions] == ["none", *task.factors, "all"]
    policy = ReplayPolicy(task, task.run_expert(0).actions, state_size=4, rate=20)
    policy.spec, infer = policy.spec.model_copy(update={"cameras": {"wrist": CAMERAS["wrist"].view}}), policy.infer
    policy.infer = lambda observation: seen.append(observation.images["wrist"][0]) or infer(observation)
    record = run_trial(policy, None, task, 0, [*conditions.values()][-1])
    assert record.ending == "success" and len(seen) == len({image.tobytes() for image in seen}) > 4
    assert np.array_equal(seen[0], first_images(task, 0, *task.factors)[0])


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


def test_trials_refuse_other_factors_and_a_robot_arms_policy(ami, shipped):
    run = ["trials", "run", shipped, "--task", PEG]
    assert "Choose from: none, camera_pose, lighting, table_texture." in ami(*run, "--factors=sensor").refusal()
    assert "drives a robot arm" in ami(*run).refusal()


def test_without_the_package_the_message_says_how_to_install_it(ami, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "metaworld" else find(name))
    assert "pip install --no-deps" in ami("demos", "metaworld/hammer", "--out", tmp_path).refusal()
