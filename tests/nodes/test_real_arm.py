"""The UR5e example on the wall clock, against a stand-in for its drivers."""

import json
import os
import signal
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import Marker

from ami_core.common.settings_files import read_yaml
from ami_core.recording.reader import read_messages
from ami_core.robot.captures import CapturedPoses
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.images import decompress
from ami_nodes.common.node import sensor_qos
from driver import Driver, cell_file


@pytest.fixture
def file(tmp_path):
    return cell_file(tmp_path)


@pytest.fixture
def driver(probe, file):
    return Driver(probe.node, file)


def start(probe):
    probe.until(lambda: probe.call("reset").success and probe.call("start").success)


def faults_with(probe, words):
    probe.until(lambda: probe.state() == "faulted")
    assert words in probe.status["executor"]["message"]


def test_it_waits_for_start_obeys_the_driver_and_records_the_roll_out(probe, driver, file, ami, shipped, tmp_path):
    chunks = probe.collect(JointTrajectory, "/ami/chunk")
    run = probe.run("unplug_charger", f"robot:={file}", "allow:=simulated_bundle")
    probe.until(lambda: len(chunks) > 5 and probe.state() == "idle" and probe.are_ready("executor", "recorder"))
    assert not driver.received and not driver.gripper_commands
    assert chunks[0].points[3].time_from_start.sec == 1  # At 0.3 of full speed.

    home = driver.controller.position
    driver.controller.hold(home + np.array([0.8, 0, 0, 0, 0, 0]))
    probe.spin(0.3)
    assert "allow:=far_start" in probe.call("start").message
    driver.controller.hold(home)
    start(probe)
    probe.until(lambda: int(probe.status["executor"]["accepted"]) > 8)
    assert np.abs(driver.controller.position - home).max() > 0.01 and driver.gripper_commands
    driver.controller.scaling = 0.3
    faults_with(probe, "speed scaling is 30%")
    probe.spin(0.2)
    sent = len(driver.received)
    probe.spin(1.2)
    assert len(driver.received) == sent
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in probe.finish(run)[1]

    (recording,) = (Path(os.environ["XDG_DATA_HOME"]) / "ami" / "rollouts").iterdir()
    metadata, recorded = read_messages(recording)
    assert all(recorded[topic] for topic in ("tf", "tf_static", "robot_description"))
    info, jpeg = (recorded[f"ami/camera/wrist/preview/{name}"][-1][1] for name in ("camera_info", "compressed"))
    assert decompress(jpeg.data, "").shape[:2] == (info.height, info.width)
    shown = ami("data", "view", recording, "--out", tmp_path / "view")
    if find_spec("av"):
        assert "Safety stop: " in shown.out and "speed scaling is 30%" in shown.out
    else:  # A robot's computer lacks the data extra.
        assert "pip install '.[data]'" in shown.refusal()
    assert metadata.outcome == "unjudged" and metadata.rollout.model_sha256 in (shipped / "bundle.yaml").read_text()
    result = ami("replay", shipped, recording, "--plot", tmp_path / "motion.png", "--json").json()
    assert result["chunks"] > 8 and result["max_error"] < 1e-6 and (tmp_path / "motion.png").stat().st_size > 20_000


def test_each_interlock_stops_the_executor_at_the_wire(probe, driver, file):
    estop = probe.node.create_publisher(Bool, "/ami/estop", sensor_qos())
    jog = probe.node.create_publisher(Twist, "/ami/jog", 1)
    probe.start_node("executor", robot=file, allow="simulated_bundle")
    probe.until(lambda: "allow:=unrecorded" in probe.call("start").message)
    probe.children[0].terminate()
    probe.finish(probe.children[0])
    probe.start_node("executor", robot=file, operator="true")
    probe.status.clear()
    probe.until(lambda: probe.state() == "idle")

    start(probe)
    driver.force = -90.0
    faults_with(probe, "force at the wrist")
    driver.force = 0.0
    start(probe)
    probe.until(lambda: probe.state() == "holding")
    driver.program.publish(Bool(data=False))
    faults_with(probe, "External Control")
    driver.program.publish(Bool(data=True))
    start(probe)
    probe.until(lambda: probe.state() == "holding")
    estop.publish(Bool(data=True))
    faults_with(probe, "e-stop")
    assert "still set" in probe.call("reset").message
    estop.publish(Bool(data=False))
    probe.until(lambda: probe.call("reset").success)

    before = driver.controller.position
    probe.node.create_timer(0.05, lambda: jog.publish(Twist(linear=Vector3(z=0.5))))
    probe.until(lambda: np.abs(driver.controller.position - before).max() > 0.03)


def test_a_dry_run_shows_the_plan_and_commands_nothing(probe, driver, file):
    markers = probe.collect(Marker, "/ami/plan_marker")
    probe.run("unplug_charger", f"robot:={file}", "allow:=simulated_bundle", "dry_run:=true")
    probe.until(lambda: len(markers) > 3)
    assert len(markers[-1].points) > 1 and markers[-1].header.frame_id == "base_link"
    for topic in (driver.robot.arm.trajectory_topic, driver.robot.gripper.command_topic):
        assert probe.node.count_publishers(topic) == 0


def doctor(probe, file, *more):
    child = probe.start("ami_tools", "doctor", f"robot:={file}", "allow:=simulated_bundle", *more, "--json")
    checks = json.loads(probe.finish(child)[0])["checks"]
    failed = {check["name"]: check["detail"] for check in checks if not check["ok"]}
    assert child.returncode == bool(failed) and len(checks) > 14
    return failed


def test_the_doctor_passes_a_sound_cell_and_names_each_ill(probe, driver, file, tmp_path):
    assert doctor(probe, file) == {}
    driver.skew, driver.active, driver.controller.scaling = 0.1, False, 0.5
    changes = {
        "arm__tcp__quaternion": [0, 0, 0.70711, 0.70711],
        "gripper__command_topic": "/other",
        "gripper__joint": "finger",
    }
    failed = doctor(probe, cell_file(tmp_path, **changes), "provider:=tensorrt")
    expected = {
        "bundle and robot": "0 mm and 90°",
        "provider": "TensorRT 10",
        "joint names": "no joint state names finger",
        "clocks": "ahead of",
        "controller": "inactive",
        "gripper": "nothing listens on /other",
        "signals": "speed scaling is 50%",
    }
    assert {name: words for name, words in expected.items() if words not in failed.get(name, "")} == {}
    assert not driver.received


def test_poses_and_images_are_captured_at_each_enter(probe, driver, file, robot, tmp_path):
    out = tmp_path / "captures" / "mount.yaml"
    child = probe.start(
        "ami_tools", "calibrate", "hand-eye", "--robot", file, "--board", "10x7", "--square", 0.025, "--out", out
    )
    child.stdin.write("\n\n")
    child.stdin.close()
    assert "the board shows in 0 of 2 images" in probe.finish(child)[1]
    stops = read_yaml(next(out.parent.glob("*/poses.yaml")), CapturedPoses)
    tcp = Kinematics(robot.arm).forward(np.array(robot.arm.home))
    np.testing.assert_allclose(stops.flanges()[1] @ robot.arm.tcp.matrix(), tcp, atol=1e-9)
    assert not out.exists() and not driver.received


def test_a_camera_is_captured_live(probe, driver, file, tmp_path):
    child = probe.start(
        "ami_tools",
        "calibrate",
        "fisheye",
        "--robot",
        file,
        "--seconds",
        2,
        "--board",
        "10x7",
        "--square",
        0.025,
        "--out",
        tmp_path / "a.yaml",
    )
    assert "shows in 0 of 4 images" in probe.finish(child)[1]
