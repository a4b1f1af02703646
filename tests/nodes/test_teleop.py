import os
import signal
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool, Float64MultiArray

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle
from ami_core.robot.kinematics import Kinematics
from ami_nodes.common.graph_state import NEW_SCENE
from ami_nodes.common.service_clients import ServiceClients
from ami_sim.cell import Cell
from ami_sim.snapshot import show_snapshot
from ami_sim.tasks.expert import POINTING_DOWN
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.samples.sampling import sample_episode

DEADMAN, GRIPPER, START, DISCARD, SAVE, HOME = 9, 10, 0, 1, 2, 6


class Operator:
    """Holds a gamepad, and sees the whole scene as a person beside the table would."""

    def __init__(self, probe, robot):
        self.probe, self.axes, self.down, self.plugged = probe, [0.0] * 6, set(), True
        self._kinematics, self._states = Kinematics(robot.arm), probe.collect(Float64MultiArray, "/ami/simulator_state")
        self._cell = Cell(robot, "unplug_charger")
        self._joy = probe.node.create_publisher(Joy, "/joy", 10)
        probe.node.create_timer(0.02, self._publish)

    @property
    def tcp(self):
        return self._kinematics.forward(self._look().joints)

    @property
    def charger(self):
        x, y, z, w, *turn = self._look().data.joint("charger").qpos
        return np.array([x, y, z]), Rotation.from_quat([*turn, w]).as_matrix()

    def press(self, button):
        for change in (self.down.add, self.down.discard):
            change(button)
            self.probe.spin(0.1)

    def go_to(self, position, turn):
        def arrived():
            miss, twist = position - self.tcp[:3, 3], Rotation.from_matrix(turn @ self.tcp[:3, :3].T).as_rotvec()
            pushes = np.array([20 * miss[1], 20 * miss[0], 6 * twist[2], 20 * miss[2]])
            self.axes[:4] = np.clip(pushes + 0.05 * np.sign(pushes), -1, 1).tolist()
            self.down -= {11, 12, 13, 14}
            self.down |= {b for b, e in ((11, twist[1]), (12, -twist[1]), (14, twist[0]), (13, -twist[0])) if e > 0.06}
            return np.abs(miss).max() < 0.002 and abs(twist[2]) < 0.02

        self.probe.until(arrived)
        self.axes, self.down = [0.0] * 6, self.down - {11, 12, 13, 14}

    def _look(self):
        if not self._states:  # Discovery may take seconds.
            self.probe.until(lambda: self._states)
        show_snapshot(self._cell, np.array(self._states[-1].data))
        return self._cell

    def _publish(self):
        if self.plugged:
            self._joy.publish(Joy(axes=self.axes, buttons=[int(i in self.down) for i in range(15)]))


def end(probe, run):
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in probe.finish(run)[1]


def test_a_new_task_is_demonstrated_by_gamepad_trained_and_run(probe, robot, ami, tmp_path):
    task, out = tmp_path / "pull_plug.yaml", tmp_path / "demos"
    task.write_text("name: pull_plug\ncameras: [wrist]\ntime_limit: 2\nbundle: bundle\n")
    operator, run = Operator(probe, robot), probe.run("teleop_record", f"task:={task}", f"out:={out}")
    probe.until(lambda: probe.status["scribe"].get("message") == "ready" and probe.are_ready("teleop", "executor"))
    probe.until(lambda: probe.status["simulator"])
    before, operator.axes[1] = operator.tcp, 1.0
    probe.spin(0.5)
    np.testing.assert_allclose(operator.tcp, before, atol=1e-4)  # The dead-man is up.
    operator.axes[1] = 0.0

    operator.press(START)
    operator.down.add(DEADMAN)
    position, turn = operator.charger
    for height in (0.07, 0.004):
        operator.go_to(position + np.array([0, 0, height]), turn @ POINTING_DOWN)
    operator.press(GRIPPER)
    probe.spin(0.8)
    operator.go_to(position + np.array([0, 0, 0.1]), turn @ POINTING_DOWN)
    probe.until(lambda: probe.status["simulator"]["done"] == "True")
    operator.down.clear()
    operator.press(SAVE)
    probe.until(lambda: probe.status["simulator"].get("laid_out") == "1")
    probe.spin(0.1)
    operator.press(START)
    probe.spin(0.5)
    operator.press(DISCARD)
    probe.until(lambda: probe.status["simulator"]["laid_out"] == "2")
    operator.press(HOME)
    probe.until(lambda: probe.status["executor"]["message"] == "at home")
    end(probe, run)

    checked = ami("data", "check", out, "--json").json()
    assert checked["outcomes"] == {"success": 1, "discarded": 1} and checked["tasks"] == ["pull_plug"]
    assert {problem["kind"] for problem in checked["problems"]} <= {"idle"}
    pytest.importorskip("torch")  # A robot's computer has none.
    trained = ami("train", out, "--preset", "debug", "--out", tmp_path / "run")
    assert trained.status == 0 and "from 1 episodes" in trained.err and "'discarded'" in trained.err
    assert ami("export", tmp_path / "run", "--out", tmp_path / "bundle").status == 0
    metrics = ami("run", "policy", f"task:={task}", "episodes:=1", "--json").json()
    chunks = metrics["chunks"]  # After one demonstration, some are wild, and three in a row end the episode.
    assert metrics["episodes"] == 1 and chunks["accepted"] + chunks["rejected"] >= 3


def test_a_takeover_is_recorded_as_a_correction_and_an_unplugged_pad_stops_the_run(probe, robot, shipped, tmp_path):
    operator, estop = Operator(probe, robot), probe.node.create_publisher(Bool, "/ami/estop", 1)
    run = probe.run("unplug_charger", "input:=gamepad", f"out:={tmp_path}", "seed:=7", "speed:=0.5", "autostart:=false")
    probe.until(lambda: probe.status["scribe"].get("message") == "ready" and probe.are_ready("teleop", "policy"))
    probe.until(lambda: probe.status["simulator"].get("resetting") == "False")
    probe.spin(1)
    operator.press(START)
    probe.until(lambda: probe.state() == "running")
    probe.spin(0.5)
    height, operator.axes[3] = operator.tcp[2, 3], 1.0
    operator.down.add(DEADMAN)
    probe.until(lambda: operator.tcp[2, 3] > height + 0.06)
    operator.down.clear()
    probe.until(lambda: operator.tcp[2, 3] < height)  # The policy has it again.
    operator.down.add(DEADMAN)
    probe.until(lambda: probe.status["executor"]["operator"] == "True")
    operator.plugged = False
    probe.until(lambda: probe.state() == "idle" and probe.status["scribe"]["saved"] == "1")
    assert "silent for 0.15 s" in probe.status["teleop"]["message"]
    operator.plugged, operator.axes[3] = True, 0.0
    probe.until(lambda: probe.status["simulator"]["seed"] == "8" and probe.call("start").success)
    probe.until(lambda: probe.status["executor"]["operator"] == "True" and probe.state() == "running")
    probe.spin(0.5)
    estop.publish(Bool(data=True))
    probe.until(lambda: probe.status["scribe"]["next"] == "2")
    end(probe, run)

    episode, faulted = map(read_episode, sorted(tmp_path.glob("*.mcap")))
    assert faulted.outcome == "failure"
    samples = sample_episode(episode, Bundle.open(shipped).spaces)
    assert (episode.outcome, episode.seed) == ("corrected", 7) and 4 < len(samples.times) < 0.7 * len(episode.times)
    assert np.median(samples.actions[samples.imitate[:, 3], 3, 2]) < -0.015  # Up, as the operator went, and not down.


def test_no_kill_costs_a_saved_episode(ami):
    result = ami("bench", "recording", "--minutes", 0.03, "--kills", 1, "--json").json()
    assert result["frames"] > 30 and result["worst_loss_s"] < 1.5


@pytest.mark.parametrize(
    ("graph", "argument", "message"),
    [
        ("policy", "episodes:=1", "needs task:=FILE"),
        ("teleop_record", "input:=gampad", "Did you mean 'gamepad'"),
        ("teleop_record", "dry_run:=true", "has no policy"),
        ("teleop_record", "console_host:=everywhere", "IPv4"),
    ],
)
def test_a_bad_argument_is_refused(ami, graph, argument, message):
    assert message in ami("run", graph, argument).refusal()


def test_a_required_service_is_asked_again_only_while_a_scene_is_laid_out():
    clients = ServiceClients(Mock(finished=False))
    answers = iter([(False, NEW_SCENE), (False, NEW_SCENE), (True, ""), (False, "the arm is faulted.")])
    clients.call = lambda _, on_answer: on_answer(*next(answers))
    clients.require("episode/start")
    with pytest.raises(AmiError, match="start was refused: the arm is faulted"):
        clients.require("start")
