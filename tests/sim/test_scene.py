"""The shipped bundle's monitor and reference, against the simulator's own changes."""

import numpy as np
import pytest

from ami_core.policy.bundle import Bundle
from ami_core.policy.monitor.baseline import Realigner
from ami_core.policy.monitor.inspection import inspect
from ami_core.policy.monitor.scene_monitor import SceneMonitor
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_sim.cell import Cell
from ami_sim.environment import CellEnvironment
from ami_sim.perturbations import Perturbation
from ami_sim.trial import run_trial

SEEDS = range(9000, 9006)


@pytest.fixture(scope="module")
def network(shipped):
    return OnnxPolicy(Bundle.open(shipped), "cpu")


@pytest.fixture(scope="module")
def frame(robot):
    cell = Cell(robot, "unplug_charger")

    def render(seed, *factors):
        cell.perturbation = Perturbation(factors)
        cell.reset(seed)
        return cell.render("wrist")

    yield render
    cell.close()


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        ("lighting", "the light has changed"),
        ("camera_pose", "the camera has moved"),
        ("table_texture", "looks different"),
        ("object_appearance", "looks different"),
    ],
)
def test_one_look_says_what_has_changed(network, frame, factor, words):
    for seed in SEEDS:
        score, (change,) = inspect(network, {"wrist": frame(seed, factor)})
        assert score > 1 and words in change and " and " not in change


def test_the_recorded_scene_is_no_change(network, frame):
    assert [inspect(network, {"wrist": frame(seed)})[1] for seed in SEEDS] == [[]] * len(SEEDS)


def test_realigning_puts_the_fingers_back_and_leaves_a_sound_mount_alone(network, frame):
    view = network.bundle.spaces.cameras["wrist"]
    for seed in SEEDS:
        sound, bumped = (view.prepare(frame(seed, *factors)) for factors in ((), ("camera_pose",)))
        assert Realigner(network.bundle, "wrist")(sound) is sound
        undone = Realigner(network.bundle, "wrist")(bumped)
        before, after = (((image.max(2) < 45) != (sound.max(2) < 45))[:-8].mean() for image in (bumped, undone))
        assert after < 0.5 * before


@pytest.mark.parametrize("seed", [5004, 5040, 5055])
def test_a_grasp_a_little_off_centre_raises_no_warning(robot, network, seed):
    cell = Cell(robot, "unplug_charger")
    record = run_trial(network, CellEnvironment(cell, network.spec), seed, 20)
    cell.close()
    assert (record.ending, record.flagged_at) == ("success", None)


def test_a_warning_takes_three_scores_to_raise_and_ten_to_clear():
    watch, raised = SceneMonitor(["wrist", "side"]), []
    for score in [5, 5, 0, 5, 5, 5] + [0] * 10:
        watch.add(np.array([[0, 0], [0, score]]))
        raised.append(watch.warning and "'side'" in watch.warning)
    assert raised == [None] * 5 + [True] * 10 + [None]
