from contextlib import closing

import numpy as np

from ami_core.episodes.trials.log import Log
from ami_core.policy.bundle import Bundle
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.predictor import load_policy
from ami_core.robot import load_robot
from ami_sim.cell import Cell
from ami_sim.environment import CellEnvironment
from ami_sim.trial import run_trial
from ami_tools.benchmarks import slow_server
from ami_tools.benchmarks.verdicts import bench_verdicts
from ami_tools.evaluation.trials.evaluate import evaluate
from judged_bundle import with_judge
from policy_server import serving, turning_the_wrist
from support import robot_file

ONCE = {"factors": "none", "episodes": 1, "workers": 1}


def test_a_verdict_stops_the_arm_and_is_counted_against_the_physics(older, tmp_path):
    hasty = with_judge(older, tmp_path / "hasty", done_below=0.1, risk=2, ends_holding=False)
    result = evaluate(hasty, "unplug_charger", retries=2, **ONCE)
    (cell,) = result["cells"]
    assert cell["successes"] == 0 and "were retried" not in result["summary"]
    assert cell["verdicts"] == {"true_success": 0, "false_success": 1, "true_failure": 0, "false_failure": 0}
    assert cell["alarms"] == {"on_failures": 1, "on_successes": 0}


def test_the_lifelike_policy_finds_a_new_socket_and_stops_by_itself(lifelike):
    (cell,) = evaluate(lifelike, "unplug_lifelike", factors="socket", episodes=4, seed=0, workers=1)["cells"]
    assert cell["verdicts"]["true_success"] >= 3 and 0 <= cell["rested_after_median"] <= cell["rested_after_max"] < 1.5


def test_a_safety_stop_is_no_success_even_if_the_blow_does_the_task(lifelike, tmp_path, monkeypatch):
    def settle_as_done(environment):
        environment.cell.succeeded = True
        return 0.0

    monkeypatch.setattr(CellEnvironment, "come_to_rest", settle_as_done)
    policy = OnnxPolicy(Bundle.open(lifelike), "cpu", threads=1)
    with closing(Cell(load_robot(robot_file(tmp_path, limits__pull=4)), "unplug_lifelike")) as cell:
        record = run_trial(policy, CellEnvironment(cell, policy.spec), 5000, 20)
    assert (record.ending, record.verdict, record.rested_after) == ("safety stop", "failure", None)


def test_a_failure_is_retried_as_often_as_asked(older, tmp_path, monkeypatch):
    monkeypatch.setattr("ami_core.policy.outcome.STALL_MARGIN", 0.5)
    monkeypatch.setattr("ami_tools.evaluation.trials.runner.on_cores", lambda work, items, _: map(work, items))
    monkeypatch.setattr("ami_tools.evaluation.trials.runner.film_failures", lambda *_: None)
    impatient = with_judge(older, tmp_path / "impatient")
    (cell,) = evaluate(impatient, "unplug_charger", retries=1, out=tmp_path / "log", **ONCE)["cells"]
    (result,) = Log.open(tmp_path / "log").results.values()
    assert (result.attempts, result.ending, cell["verdicts"]["true_failure"]) == (2, "missed", 1)
    assert "has not advanced" in result.note


def test_retries_need_a_verdict(ami, older):
    assert "gives no verdict" in ami("trials", "run", older, "--task=unplug_charger", "--retries=1").refusal()


def test_a_policy_on_a_server_runs_in_trials_and_a_lost_one_counts_as_no_failure(ami, tmp_path):
    (task := tmp_path / "task.yaml").write_text("name: brief\ncameras: [wrist]\ntime_limit: 1\n")
    angles = []
    with serving(lambda request: angles.append(request["state"][5]) or turning_the_wrist(request), tmp_path) as path:
        (cell,) = evaluate(path, task, **ONCE)["cells"]
    assert cell["endings"] == {"missed": 1} and angles[-1] - angles[0] > 0.05
    assert "cannot be reached" in ami("trials", "run", path, "--task", task).refusal()


def test_the_benchmarks_slow_server_answers_as_its_bundle_does(shipped, tmp_path):
    images, state = {"wrist": np.full((64, 64, 3), 90, np.uint8)}, {"tcp_pose": np.eye(4), "gripper_width": 0.08}
    with slow_server.serving(tmp_path) as path:
        served = load_policy(path, robot="sim").predict(images, state)
    own = load_policy(shipped, provider="cpu").predict(images, state)
    np.testing.assert_allclose(served.poses[1:], own.poses[1:], atol=1e-5)


def test_a_slipping_grip_and_a_missing_charger_fail_and_the_policy_knows(ami, lifelike, older):
    counts = bench_verdicts(OnnxPolicy(Bundle.open(lifelike), "cpu", threads=1), range(5002, 5003))
    noticed = {"failures": 1, "safety_stops": 0, "called_success": 0, "foretold": 1}
    assert counts == {"slipping_grip": noticed, "missing_charger": noticed}
    assert "with a judge" in ami("bench", "verdicts", older).refusal()
