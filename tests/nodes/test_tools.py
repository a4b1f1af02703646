import io
import json

import pytest

from ami_bringup.graph import describe
from ami_bringup.supervisor import Supervisor
from ami_core.common.errors import AmiError
from ami_sim.world.ur5e import SERVO_LAG
from ami_tools.benchmarks import faults
from driver import cell_file


def test_latency_calibration_recovers_injected_delays(ami):
    result = ami("calibrate", "latency", "--robot", "sim", "--delays", "0.17,0.1,0.06", "--yes", "--json")
    found = result.json()["robot_file"]
    assert found["cameras"]["wrist"]["latency"] == pytest.approx(0.17, abs=0.01)
    assert found["arm"]["latency"] == pytest.approx(0.1 + SERVO_LAG, abs=0.01)
    # The fingers' own lag and the command's way to them come on top, and the second depends on the machine's load.
    assert 0.06 < found["gripper"]["latency"] < 0.13


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_latency_calibration_asks_before_it_moves(ami, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    monkeypatch.delattr(Supervisor, "start")
    assert "nothing was moved" in ami("calibrate", "latency", "--robot", "sim").refusal()


def test_the_faults_benchmark_kills_a_node_and_sees_the_arm_stop(ami):
    ended = ami("bench", "faults", "--only", "executor_killed,frozen_frames,second_executor", "--runs", 1, "--json")
    assert ended.status in (0, 1), ended.err  # Whether it met its times is the benchmark's business.
    result = json.loads(ended.out)
    killed, frozen, rival = result["faults"]
    assert result["runs"] == 3 and 0 < killed["rest"] < 1.5 and killed["speed"][0] > 0.15
    assert "camera 'wrist' is frozen" in frozen["said"]["policy"]
    assert "/executor and /second_executor publish" in rival["said"]["executor"]


def test_the_faults_benchmark_reports_the_runs_of_a_graph_that_aborts(monkeypatch):
    def run_once_and_abort(graph, saboteur):
        run = {"fault": saboteur.parameters["fault"], "speed": 0.2, "rest": 0.3, "backed_off": False, "violations": []}
        run |= {"unavoidable_step": 0, "policy": "", "executor": ""}
        miss = run | {"violations": ["jerk"]}
        (graph.arguments.report / "simulator.json").write_text(json.dumps({"runs": [run], "misses": [miss]}))
        raise AmiError("the simulator node ended early")

    monkeypatch.setattr(faults, "run_with", run_once_and_abort)
    result = faults.bench_faults(["estop", "clock_jump"], runs=5, sequences=1, seed=0)
    assert (result["runs"], result["violations"], list(result["aborted"])) == (2, 2, ["estop", "clock_jump"])
    assert result["sequences"]["sequences"] == 1
    assert "estop was cut short: the simulator node ended early" in faults.table(result)


def test_a_graph_splits_between_two_hosts(tmp_path):
    arguments = {"robot": str(cell_file(tmp_path, discovery="subnet")), "allow": "simulated_bundle"}

    def names(nodes):
        return [process.name for process in describe("unplug_charger", arguments | {"nodes": nodes}).processes]

    assert names("executor") == ["executor", "task_server"]
    assert names("executor") + names("policy,camera,recorder") == names("")
    with pytest.raises(AmiError, match="nothing to start"):
        names("simulator")


def test_a_split_simulation_runs_as_one(probe):
    probe.run("unplug_charger", "nodes:=policy,camera")
    probe.run("unplug_charger", "nodes:=executor,simulator")
    probe.until(lambda: probe.state() == "running")


def test_the_shipped_examples_refuse_the_simulated_bundle(ami):
    for name in ("ur5e", "franka"):
        assert "trained in simulation" in ami("run", "unplug_charger", f"robot:={name}").refusal()


def test_warming_without_tensorrt_says_so(ami, shipped):
    provider = ami("export", shipped, "--warm", "--json").json()["provider"]
    assert ("No engine was built" in ami("export", shipped, "--warm").out) == (provider != "tensorrt")
