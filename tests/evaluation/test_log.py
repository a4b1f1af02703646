"""A folder of trials resumes, and keeps every result."""

import numpy as np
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


def test_more_episodes_extend_a_study_and_fewer_are_refused(tmp_path):
    Log.for_study(tmp_path, study := study_of()).create()
    Log.open(tmp_path).append(result_of(0))
    Log.for_study(tmp_path, larger := study.model_copy(update={"episodes": 12})).create()
    assert (Log.open(tmp_path).study, len(Log.open(tmp_path).results)) == (larger, 1)
    with pytest.raises(AmiError, match="Set 'placements' to 12"):
        Log.for_study(tmp_path, study)
    with pytest.raises(AmiError, match="its seed differed"):
        Log.for_study(tmp_path, study.model_copy(update={"episodes": 20, "seed": 1}))


def test_a_void_is_no_outcome_and_takes_only_its_own_images_along(tmp_path):
    (log := Log.for_study(tmp_path, study_of())).create()
    for seed in (0, 1):
        log.save_image("placement", seed, np.zeros((8, 8, 3), np.uint8))
        log.save_image("condition", 0, np.zeros((8, 8, 3), np.uint8))
        log.append(result_of(seed))
    log.append(void := Result(trial=result_of(1).trial, ending="void", note="bumped"))
    log.withdraw_images(void.trial)
    reopened = Log.open(tmp_path)
    assert (list(reopened.results.values()), reopened.voids) == ([result_of(0)], [void])
    assert sorted(path.stem for path in (tmp_path / "pictures").iterdir()) == ["condition_0", "placement_0"]


def test_a_changed_verdict_leaves_its_kind_of_failure_to_the_next_clip(tmp_path):
    (log := Log.for_study(tmp_path, study_of())).append(result_of(0))
    assert not log.keeps_clip(result_of(1))
    log.append(Result(trial=result_of(0).trial, ending="success"))
    assert log.keeps_clip(result_of(1)) and len(log.results) == 1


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
