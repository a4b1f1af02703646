import pytest

from ami_core.policy.outcome import JudgeCalibration, Judgement, OutcomeMonitor

CALIBRATION = JudgeCalibration(episodes=10, longest_stall=0.5, ends_holding=True)
RISING = [Judgement(step / 30, 0, 0.5) for step in range(20)]
STALLED, DONE = [RISING[-1]] * 40, [Judgement(1, 0.9, 0.5)] * 10


def follow(judgements, holding=lambda _: True, calibration=CALIBRATION, speed=1.0):
    monitor = OutcomeMonitor(calibration, speed)
    for step, judgement in enumerate(judgements):
        monitor.add(step / 10, judgement, holding(step))
    return monitor


def test_one_odd_image_decides_nothing():
    monitor = follow([*RISING[:9], Judgement(1, 1, 9), *RISING[10:]])
    assert (monitor.outcome, monitor.warning) == (None, "") and monitor.progress == RISING[-2].progress


def test_the_task_is_done_only_with_something_in_the_gripper_if_the_demonstrations_end_so():
    assert follow(RISING + DONE).outcome == "success"
    assert follow(RISING + DONE, lambda _: False).outcome is None
    placing = CALIBRATION.model_copy(update={"ends_holding": False})
    assert follow(RISING + DONE, lambda _: False, placing).outcome == "success"


@pytest.mark.parametrize(
    ("holding", "outcome"),
    [
        (lambda _: False, "missed"),
        (lambda step: step < 15, "dropped"),
        (lambda _: True, "stuck"),
        (lambda _: None, "stuck"),
    ],
)
def test_a_stall_is_foretold_and_then_named_by_what_the_gripper_did(holding, outcome):
    monitor = follow(RISING + STALLED + DONE, holding)
    assert monitor.outcome == outcome and "stopped advancing" in monitor.warning


def test_a_slower_arm_may_stall_for_longer_and_must_look_done_for_longer():
    assert follow(RISING + STALLED, speed=0.3).outcome is None
    assert follow(RISING + DONE, speed=0.3).outcome is None and follow(RISING + DONE[:8]).outcome is None


def test_a_risk_warns_and_does_not_end_the_episode():
    assert not follow([judgement._replace(risk=1.1) for judgement in RISING]).warning
    monitor = follow([judgement._replace(risk=1.3) for judgement in RISING])
    assert monitor.outcome is None and monitor.warned_at == 0.2


def test_a_late_doubt_warns_and_leaves_the_outcome_unsure_and_an_early_one_does_not():
    early, late = ([each._replace(doubt=0.1 * (step < end)) for step, each in enumerate(RISING)] for end in (9, 15))
    assert (follow(early + DONE).outcome, follow(early + DONE).warning) == ("success", "")
    monitor = follow(late + DONE)
    assert monitor.outcome == "unsure" and "wrong object" in monitor.cause and "which object" in monitor.warning


def test_one_slow_demonstration_delays_the_verdict_and_not_the_warning():
    monitor = follow(
        RISING + STALLED, calibration=CALIBRATION.model_copy(update={"longest_stall": 9, "usual_stall": 1})
    )
    assert monitor.outcome is None and monitor.warned_at == pytest.approx(3.4)


def test_a_bundle_without_a_judge_says_nothing():
    monitor = follow(RISING + DONE, calibration=None)
    assert (monitor.outcome, monitor.progress) == (None, None)
