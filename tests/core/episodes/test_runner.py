from types import SimpleNamespace

import pytest

from ami_core.control.executor import State
from ami_core.episodes.judge import OperatorJudge, PhysicsJudge, Verdict, interruption_of
from ami_core.episodes.runner import START_SECONDS, EpisodeRunner, Phase

STOPPED, FAULT = interruption_of(State.IDLE, "stopped"), interruption_of(State.FAULTED, "too much force")


def started(judge=None):
    """A runner with a limit of 10 s that started at 100 s, and the list of its calls of stop and record."""
    calls = []
    runner = EpisodeRunner(10, judge, lambda: calls.append("stop"), calls.append)
    runner.start(100)
    return runner, calls


def test_nothing_happens_before_the_start_or_after_the_end():
    runner = EpisodeRunner(10, stop=pytest.fail, record=pytest.fail)
    assert runner.update(1e6) is None
    runner.request_start()
    assert runner.update(1e6, FAULT) is None
    runner, calls = started()
    result = runner.update(101, FAULT)
    assert runner.update(200) is None and calls == [result] == [("safety stop", "too much force", 1)]


def test_the_time_limit_stops_the_arm_before_the_result_is_recorded_in_each_episode():
    runner, calls = started()
    assert runner.update(109.9) is None and not calls
    runner.update(110)
    runner.start(200)
    assert runner.update(209.9) is None
    runner.update(210)
    assert calls == ["stop", ("timed out", "", 10)] * 2


def test_a_takeover_renews_the_time_limit():
    runner, _ = started()
    runner.renew_time_limit(108)
    assert runner.update(117) is None and runner.update(118) == ("timed out", "", 18)


@pytest.mark.parametrize(("now", "interruption", "stops"), [(101, None, 1), (110, None, 1), (101, FAULT, 0)])
def test_success_outranks_an_interruption_and_a_back_off_is_not_stopped(now, interruption, stops):
    runner, calls = started(PhysicsJudge(SimpleNamespace(succeeded=True)))
    assert runner.update(now, interruption).ending == "success" and calls.count("stop") == stops


@pytest.mark.parametrize("state", [State.IDLE, State.HOMING, State.JOGGING, None])
def test_an_old_report_is_no_stop_until_the_executor_has_been_seen_running(state):
    runner, _ = started()
    assert runner.update(100.1, interruption_of(state, "")) is None
    assert runner.update(100.2, interruption_of(State.HOLDING, "")) is None
    assert runner.update(100.3, interruption_of(state, "")).ending == "stopped"


def test_an_executor_that_never_runs_ends_the_episode():
    runner, _ = started()
    assert runner.update(100 + START_SECONDS + 0.1, STOPPED).ending == "stopped"


def test_a_lost_stop_is_repeated_and_the_clock_stands_while_the_operator_decides():
    runner, calls = started(operator := OperatorJudge())
    for now, interruption in ((110, None), (111, None), (112, STOPPED), (150, None)):
        assert runner.update(now, interruption) is None
    assert calls == ["stop"] * 2 and (runner.phase, runner.interruption.ending) == (Phase.JUDGING, "timed out")
    operator.verdict = Verdict("dropped", "it slipped")
    assert runner.update(160, STOPPED) == ("dropped", "it slipped", 12)
    runner.start(200)
    assert runner.update(201) is None


def test_a_verdict_that_cannot_be_recorded_can_be_given_again(tmp_path):
    path, operator = tmp_path / "absent" / "result", OperatorJudge()
    runner = EpisodeRunner(10, operator, record=lambda result: path.write_text(result.ending))
    runner.start(0)
    operator.verdict = Verdict("missed")
    with pytest.raises(OSError):
        runner.update(1)
    path.parent.mkdir()
    operator.verdict = Verdict("success")
    assert runner.update(2) and path.read_text() == "success"
