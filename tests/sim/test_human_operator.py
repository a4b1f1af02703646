import numpy as np
import pytest

from ami_core.episodes.task import load_task
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.tasks import SCENES, shipped_robot_for
from ami_sim.tasks.human_operator import HumanOperator


def operator_of(cell, seed):
    """The one that drives the episode of this seed."""
    return HumanOperator(
        cell.scene.expert, cell.start_pose, cell.robot.gripper.stroke, np.random.default_rng([seed, 2])
    )


@pytest.fixture(scope="module")
def cell(robot):
    return Cell(robot, "unplug_lifelike")


def commands(cell, seed):
    """The commanded positions and widths at 10 Hz. The charger's expert needs no physics, as it looks only once."""
    cell.reset(seed)
    operator, chunks = operator_of(cell, seed), []
    while not operator.finished:
        chunks.append(operator.act(0, cell.data))
    return np.array([chunk.poses[0, :3, 3] for chunk in chunks]), np.array([chunk.widths[0] for chunk in chunks])


@pytest.mark.parametrize("task", SCENES)
def test_it_solves_each_task_at_the_second_try_and_marks_no_flaw(task):
    cell = Cell(shipped_robot_for(load_task(task)), task)
    seed = next(seed for seed in range(100) if operator_of(cell, seed).misses)
    assert all(moment.demonstrating for moment in Lockstep(cell, seed).demonstrate(20, "human"))
    assert cell.succeeded


def test_one_episode_in_ten_misses_and_only_those_close_the_fingers_twice(cell):
    misses = [operator_of(cell, seed).misses for seed in range(500)]
    assert 0.07 < np.mean(misses) < 0.13
    for missing in (False, True):
        _, widths = commands(cell, misses.index(missing))
        assert (np.diff((widths < 0.04).astype(int)) == 1).sum() == 1 + missing


def test_it_starts_late_trembles_by_a_millimetre_and_varies_its_speed_and_approach(cell):
    speeds, bearings, tremors = [], [], []
    for seed in range(16):
        positions, _ = commands(cell, seed)
        assert np.linalg.norm(positions[2] - cell.start_pose[:3, 3]) < 0.001  # The ideal one has left.
        speeds.append(np.diff(positions[-40:, 2]).max() * 10)
        offsets = positions - cell.data.body("charger").xpos
        x, y, _ = offsets[np.argmax(offsets[:, 2] < 0.1)]
        bearings.append((x > 0, y > 0))
        tremors.append(positions[-6:, :2].var(axis=0, ddof=1).mean())
    assert 1.5 < max(speeds) / min(speeds) < 2.2
    assert len(set(bearings)) == 4
    assert 0.0007 < np.sqrt(3 * np.mean(tremors)) < 0.0015


def test_an_unknown_operator_is_refused(ami, tmp_path):
    assert "human" in ami("demos", "unplug_lifelike", "--operator=person", "--out", tmp_path).refusal()
