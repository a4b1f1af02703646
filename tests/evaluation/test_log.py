"""A folder of trials resumes, and keeps every result."""

import pytest

from ami_core.common.errors import AmiError
from ami_core.episodes.trials.log import RESULTS, Log
from ami_core.episodes.trials.study import Condition, Result, StudiedPolicy, Study, Trial, cell_fingerprint
from ami_nodes.arguments import LaunchArguments
from ami_nodes.deployment import Deployment


def study_of(policy="a", condition="none"):
    policies, conditions = [StudiedPolicy(name=policy, sha256="0")], [Condition(name=condition)]
    return Study(
        task="a", live=True, simulated=False, cell="0", policies=policies, conditions=conditions, episodes=9, seed=0
    )


def result_of(seed, note=""):
    return Result(trial=Trial(policy=0, condition=0, seed=seed), ending="missed", note=note)


@pytest.mark.parametrize(
    ("robot", "task", "released"),
    [
        ("sim", "unplug_charger", "ffa7c77b802d4b37"),
        ("sim", "open_ricecooker", "1a7b2a46f5107304"),
        ("sim", "close_box", "886ed567e0e55854"),
        ("sim", "stack_cube", "8076cb68704ea9c5"),
        ("ur5e", "unplug_charger", "8c4b7d4b3c6d32c8"),
        ("franka", "unplug_charger", "e3fadfc7308ea940"),
    ],
)
def test_a_shipped_cell_has_the_fingerprint_that_version_0_1_stored(robot, task, released):
    deployment = Deployment(LaunchArguments(robot=robot, task=task))
    assert cell_fingerprint(deployment.robot, deployment.task, deployment.speed) == released


def test_labels_that_version_0_1_respelt_resume_and_other_labels_do_not(tmp_path):
    Log.for_study(tmp_path, stored := study_of("1.1", "lux: 24, at: 750")).create()
    assert Log.for_study(tmp_path, study_of("1.10", "lux: 030, at: 12:30")).study == stored
    with pytest.raises(AmiError, match="its policies differed"):
        Log.for_study(tmp_path, study_of("1.2", "lux: 24, at: 750"))


@pytest.mark.parametrize("note", ["", "a much longer note"])
def test_results_that_are_edited_during_a_run_stay_whole(tmp_path, note):
    log = Log.for_study(tmp_path, study_of())
    log.create()
    log.append(result_of(0, "typo"))
    log.append(result_of(1))
    edited = (tmp_path / RESULTS).read_text().replace("typo", note).replace("missed", "Missed")
    (tmp_path / RESULTS).write_text(edited, encoding="utf-8-sig")
    log.append(result_of(2))
    expected = [result_of(0, note), result_of(1), result_of(2)]
    assert list(Log.open(tmp_path).results.values()) == expected == list(log.results.values())
