import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from action_msgs.msg import GoalStatus
from ami_interfaces.action import RunTask
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from ami_bringup.graph import describe
from ami_core.common.errors import AmiError
from ami_core.recording.reader import read_messages
from ami_nodes.common.node import LATCHED
from ami_nodes.skills.client import run_task
from judged_bundle import with_judge
from policy_server import serving, turning_the_wrist
from support import ROOT

Code = RunTask.Result


class Application:
    def __init__(self, probe, *arguments):
        self.probe, self.launch = probe, probe.run("unplug_charger", "autostart:=false", "provider:=cpu", *arguments)
        self.client, self.feedback = ActionClient(probe.node, RunTask, "/ami/run_task"), []
        self.states = probe.collect(JointState, "/joint_states")
        probe.until(lambda: self.client.server_is_ready() and probe.are_ready("policy", "executor"))

    def send(self, until=None, **fields):
        self.feedback = heard = []
        sent = self.client.send_goal_async(RunTask.Goal(**fields), lambda message: heard.append(message.feedback))
        self.probe.until(sent.done)
        if until:
            self.probe.until(lambda: heard and heard[-1].state == until)
        return sent.result()

    def result(self, handle):
        """It also checks that the arm is at rest by then."""
        self.probe.until((ended := handle.get_result_async()).done)
        self.status = ended.result().status
        self.states.clear()
        self.probe.until(lambda: len(self.states) > 20)
        arm = [[p for _, p in sorted(zip(m.name, m.position, strict=True))] for m in self.states if len(m.name) == 6]
        assert np.ptp(arm, axis=0).max() < 0.003
        return ended.result().result

    def node(self, module):
        return next(child for child in psutil.Process(self.launch.pid).children() if module in child.cmdline())


def test_skills_judge_themselves_retry_and_always_end_at_rest(probe, older, tmp_path):
    skills = {
        "impatient": with_judge(older, tmp_path / "impatient", risk=2),
        "hasty": with_judge(older, tmp_path / "hasty", done_below=0.06, longest_stall=9),
    }
    for name, bundle in skills.items():
        (tmp_path / f"{name}.yaml").write_text(f"name: {name}\ncameras: [wrist]\nbundle: {bundle}\n")
    listed = ",".join(str(tmp_path / f"{name}.yaml") for name in skills)
    frames, estop = probe.collect(TFMessage, "/tf_static", LATCHED), probe.node.create_publisher(Bool, "/ami/estop", 1)
    app = Application(
        probe,
        f"bundle:={older}",
        f"skills:={listed},open_ricecooker",
        "judge:=policy",
        f"record:={tmp_path / 'rollouts'}",
    )

    first = app.send("running", task="open_ricecooker", speed=0.05)  # It has a depth model.
    for goal in ({"task": "hastey"}, {"speed": 1.5}, {"time_limit": float("nan")}, {"retries": 11}):
        probe.until((ended := app.send(**goal).get_result_async()).done)
        assert ended.result().result.error_code == Code.INVALID_GOAL
    second = app.send(time_limit=0.1, speed=0.2, retries=1)
    assert app.result(first).error_code == Code.PREEMPTED
    result = app.result(second)
    assert (result.outcome, result.error_code, result.attempts) == ("unknown", Code.UNKNOWN_OUTCOME, 1)

    (canceled := app.send("running", speed=0.1)).cancel_goal_async()
    assert app.result(canceled).error_code == Code.CANCELED and app.status == GoalStatus.STATUS_CANCELED

    result = app.result(app.send(task="impatient", time_limit=0.3, speed=0.5, retries=1))
    assert (result.outcome, result.error_code, result.attempts) == ("failure", Code.TIMED_OUT, 2)
    assert {(each.attempt, each.state) for each in app.feedback} >= {(1, "running"), (2, "homing"), (2, "running")}
    assert any(each.progress == 0.5 and "may fail" in "".join(each.warnings) for each in app.feedback)

    result = app.result(app.send(task="hasty"))
    assert (result.outcome, app.status) == ("success", GoalStatus.STATUS_SUCCEEDED)
    rollout, result = result.rollout, app.result(app.send(home=True))
    assert result.error_code == Code.NOT_READY and "holding something" in result.cause

    stopped = app.send("running", task="impatient", speed=0.1, retries=2)
    estop.publish(Bool(data=True))
    estop.publish(Bool(data=False))
    result = app.result(stopped)
    assert (result.error_code, result.attempts) == (Code.FAULT, 1) and "e-stop" in result.cause
    assert read_messages(tmp_path / rollout)[0].task == "hasty"
    assert {(t.header.frame_id, t.child_frame_id) for t in frames[0].transforms} == {
        ("tool0", "wrist"),
        ("tool0", "ami_tcp"),
    }

    assert probe.call("reset").success
    orphaned = app.send("running", speed=0.05).get_result_async()
    probe.spin(0.2)
    app.node("ami_nodes.policy").kill()
    probe.until(orphaned.done)
    assert orphaned.result().result.error_code == Code.NODE_LOST
    assert "Traceback" not in probe.finish(app.launch)[1]


def test_the_example_runs_by_the_physics_and_a_lost_server_is_reported(probe):
    app = Application(probe, "episodes:=0")
    environment = os.environ | {"ROS_DOMAIN_ID": str(probe.domain)}
    example = [sys.executable, ROOT / "examples" / "run_skills.py"]
    ran = subprocess.run(example, env=environment, stdout=subprocess.PIPE, text=True)
    assert "success after 1" in ran.stdout and ran.returncode == 0

    server = app.node("ami_nodes.skills.server")
    with pytest.raises(AmiError, match="has been silent"):
        run_task(domain=probe.domain, on_feedback=lambda _: server.send_signal(signal.SIGSTOP))
    server.resume()


def test_a_slow_server_moves_the_arm_and_a_lost_one_stops_it_with_the_cause(probe, tmp_path):
    is_lost = []

    def slowly(request):
        time.sleep(0.3)
        return None if is_lost else turning_the_wrist(request)

    with serving(slowly, tmp_path) as path:
        app = Application(probe, f"policy:={path}", "judge:=none")
        goal = app.send("running")
        probe.until(lambda: int(probe.status["executor"]["accepted"]) > 2)
        is_lost.append(True)
        result = app.result(goal)
    assert result.error_code == Code.FAULT and "closed the connection" in result.cause


def test_a_parameter_file_sets_what_is_not_typed(tmp_path):
    (tmp_path / "task.yaml").write_text(
        "name: mine\ncameras: [wrist]\nbundle: package://ami_bringup/models/unplug_charger\n"
    )
    ours = "ami:\n  ros__parameters:\n    task: task.yaml\n    speed: 0.5\n    seed: 4\n    record: out\n"
    (path := tmp_path / "params.yaml").write_text(f"planner:\n  ros__parameters: {{rate: 5}}\n{ours}")
    arguments = describe("policy", {"params_file": str(path), "seed": "7"}).arguments
    assert (arguments.speed, arguments.seed, arguments.record) == (0.5, 7, tmp_path / "out")
    path.write_text(ours.replace("speed", "sped"))
    with pytest.raises(AmiError, match=r"line 4: .*Did you mean 'speed'"):
        describe("policy", {"params_file": str(path)})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["skills:=open_ricecooker"], "autostart:=false"),
        (["skills:=unplug_charger", "autostart:=false"], "two tasks are named"),
        (["robot:=ur5e", "judge:=physics"], "is for simulation"),
        (["bundle:=a", "policy:=b.yaml"], "Leave one out"),
    ],
)
def test_a_launch_that_cannot_serve_its_skills_is_refused(ami, arguments, cause):
    assert cause in ami("run", "unplug_charger", *arguments).refusal()


def test_the_command_says_when_nothing_serves_it(ami, probe):
    assert (
        "nothing serves /left/ami/run_task"
        in ami("task", "run", "any", f"--domain={probe.domain}", "--namespace=left", "--wait=0").refusal()
    )
