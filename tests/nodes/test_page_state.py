"""What the operator page shows and allows in each state of the graph."""

import pytest

from ami_core.common.errors import AmiError
from ami_core.control.chunks import BadChunk
from ami_core.control.executor import Executor, State
from ami_core.episodes.trials.log import Log
from ami_core.recording.labels import labelled
from ami_nodes.common.graph_state import STALE_PERIODS
from ami_nodes.common.states import Level, OpenEpisode
from ami_nodes.console import health
from ami_nodes.console.trial_session import LEAST_WAIT
from ami_nodes.console.wording import for_operator
from page_bench import PageBench
from support import Rig


@pytest.fixture
def trials(tmp_path):
    return PageBench("trials", tmp_path / "out")


@pytest.mark.parametrize(("moved", "faulted", "word"), [(False, False, "not moved"), (True, True, "faulted")])
def test_a_doubtful_episode_is_saved_only_after_a_question(moved, faulted, word):
    bench = PageBench("teleoperation")
    assert "Press Record first" in bench.push("episode/save")["message"]
    bench.report("scribe", episode=OpenEpisode(name="e", seconds=0.6, moved=moved, faulted=faulted))
    assert word in bench.push("episode/save")["question"] and not bench.calls
    assert bench.push("episode/save", confirmed=True)["success"]
    bench.report("scribe", episode=OpenEpisode(name="e", seconds=9, moved=True, faulted=False))
    assert bench.push("episode/save")["success"] and bench.calls == ["episode/save"] * 2


def test_home_needs_no_stop_after_steering_and_never_interrupts_a_policy():
    alone, beside = PageBench("teleoperation"), PageBench("policy")
    for bench in (alone, beside):
        bench.report("executor", state=State.HOLDING, message=Executor.LET_GO, moving=True)
    assert alone.push("home")["success"] and alone.calls == ["stop", "home"]
    assert "Press Stop first" in beside.push("home")["message"] and not beside.calls


def test_a_new_scene_is_announced_and_only_stop_works_meanwhile():
    bench = PageBench("policy")
    bench.report("simulator", resetting=True)
    assert bench.status.title == "New scene" and "new scene" in bench.push("home")["message"]
    assert [name for name, action in bench.status.actions.items() if not action.refusal] == ["stop"]


@pytest.mark.parametrize("mode", ["teleoperation", "policy", "trials"])
def test_nobody_is_asked_to_start_an_executor_without_joint_states(mode, tmp_path):
    bench = PageBench(mode, tmp_path / "out")
    bench.report("executor", ready=False)
    assert bench.status.title == "Starting" and "no joint states" in bench.status.advice
    if mode == "trials":
        assert "no joint states" in bench.push("trial/run")["message"] and not bench.calls
    bench.report("executor")
    assert bench.status.title == "Idle"


def test_nobody_is_asked_to_steer_before_the_teleop_node_is_connected():
    bench = PageBench("teleoperation")
    bench.report("teleop", ready=False, message="waiting for the recorder")
    assert (bench.status.title, bench.status.advice) == ("Starting", "Waiting for the recorder.")


def test_refusals_name_the_pages_buttons(robot):
    rig = Rig(robot, start=False)
    rig.width = 0.04
    rig.run(0.05)
    with pytest.raises(AmiError) as refusal:
        rig.executor.home(rig.now)
    assert for_operator(str(refusal.value)).endswith("Press Open gripper first.")
    assert "press Reset fault, and jog" in for_operator(Executor.AFTER_FORCE_STOP)


def test_a_held_dead_man_that_does_not_steer_has_a_reason():
    bench = PageBench("teleoperation")
    bench.report("teleop", held=True, level=Level.WARN, message="the input was silent")
    status = bench.status
    assert not status.steering and "press it again" in status.advice and status.warnings == ["The input was silent."]
    bench.report("executor", state=State.RUNNING, operator=True, held_by="the table")
    assert bench.status.steering and bench.status.warnings[0] == "A guard holds the arm back: the table."


def test_nothing_of_a_silent_node_is_shown_as_current(robot):
    bench = PageBench("teleoperation")
    bench.report("executor", state=State.RUNNING, operator=True, loads={"force": 30.0})
    bench.report("scribe", episode=OpenEpisode(name="e", seconds=1, moved=True, faulted=False))
    assert health.load_gauges(bench.graph, robot)[0] == {"name": "force", "value": 30, "limit": 120, "unit": "N"}
    for _ in range(STALE_PERIODS + 1):
        bench.graph.count_period()
    assert (bench.status.title, bench.status.steering) == ("No executor", False)
    assert {row.message for row in health.node_rows(bench.graph, blind=False)} == {"silent"}
    assert health.load_gauges(bench.graph, robot)[0]["value"] is None and not bench.push("episode/save")["success"]


def test_a_void_keeps_its_note_and_takes_back_its_guide_image(trials):
    assert trials.push("trial/run")["success"] and trials.session.log.image("placement", 7) is not None
    trials.push("trial/void", note="the cable was in the way")
    log = Log.open(trials.session.log.folder)
    assert [void.note for void in log.voids] == ["the cable was in the way"] and not log.results
    assert trials.session.page_state()["guide"] is None
    trials.image[:] = 200
    trials.wait(LEAST_WAIT)
    trials.push("trial/run")
    trials.push("trial/success")
    assert trials.session.page_state()["guide"] and log.image("placement", 7).min() > 190


def test_a_verdict_labels_its_roll_out_and_can_be_changed(trials, tmp_path):
    (rollout := tmp_path / "rollout.mcap").touch()
    trials.push("trial/run")
    trials.report("recorder", path=str(rollout))
    trials.report("executor", state=State.RUNNING, peak_force=12.34)
    trials.wait(1)
    trials.push("trial/success", note="slow")
    assert labelled(rollout, "unjudged") == "success"
    assert not trials.push("trial/run")["success"]  # As from a second press of Enter.
    trials.push("trial/amend/dropped")
    (result,) = Log.open(trials.session.log.folder).results.values()
    assert (result.ending, result.note, result.seconds, result.rollout) == ("dropped", "slow", 1, "rollout.mcap")
    assert result.peak_force == 12.3
    assert labelled(rollout, "unjudged") == "failure" and trials.session.page_state()["last"] == "dropped"


def test_only_a_trial_starts_the_arm_in_trials(trials):
    assert not trials.push("start")["success"] and not trials.calls


def test_waiting_looks_the_same_for_every_policy(trials):
    trials.push("trial/run")
    trials.push("trial/success")
    trials.wait(LEAST_WAIT / 2)
    trials.report("depth_wrist")
    ready = trials.page_state()
    for cause in ("the depth of camera 'wrist' is late or missing.", "no imu readings have arrived."):
        trials.report("policy", ready=False, level=Level.WARN, message=cause, latency_p99_ms=80.0)
        trials.report("depth_wrist", level=Level.WARN, message="no images arrive", latency_p99_ms=70.0)
        assert trials.page_state() == ready
    assert not health.driver_rows(trials.graph, {"depth_front": {"level": "1", "message": "late"}})


def test_running_and_faults_look_the_same_for_every_policy(trials, robot):
    def shown(executor):
        level = Level.ERROR if executor.state is State.FAULTED else Level(executor.state is State.HOLDING)
        trials.report("executor", state=executor.state, message=executor.detail, level=level)
        trials.wait(0)
        return trials.page_state()

    trials.push("trial/run")
    slow, wild = Rig(robot), Rig(robot)
    slow.stream((0, 0, 0), 0.1)
    running = shown(slow.executor)
    slow.run(0.4)
    wild.executor.reject(BadChunk("step 14 cannot be reached"))
    assert slow.executor.state is State.HOLDING and shown(slow.executor) == shown(wild.executor) == running
    slow.run(2.1)
    for _ in range(2):
        wild.executor.reject(BadChunk("step 14 cannot be reached"))
    assert shown(wild.executor) == shown(slow.executor) and trials.status.title == "Fault"
    trials.push("trial/unsafe")
    assert "step 14" in next(iter(trials.session.log.results.values())).note
