import json
import os
import signal

import cv2
import numpy as np
import psutil
import pytest
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import stamps
from ami_core.policy.bundle import Bundle
from ami_core.recording.inputs import parts_in
from ami_core.recording.reader import read_messages
from ami_core.sensors.sources.playback import read_frames
from ami_nodes.common import messages
from ami_nodes.common.node import LATCHED
from support import line_chunk, robot_file


def test_the_whole_graph_unplugs_the_charger(ami, tmp_path):
    video = tmp_path / "a 'run': 1.mp4"
    result = ami(
        "run", "unplug_charger", "episodes:=2", "provider:=cpu", "namespace:=left", f"video:={video}", "--json"
    )
    metrics = result.json()
    assert (metrics["episodes"], metrics["successes"], metrics["provider"]) == (2, 2, "cpu"), result.err
    assert metrics["real_time_factor"] > 0 and 0 < metrics["latency_ms"]["p50"] <= metrics["latency_ms"]["p99"]
    assert "episode 2, seed 10001: success" in result.err and "Traceback" not in result.err
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) > 60


def test_a_roll_out_that_failed_is_stored_with_its_outcome_and_seed(ami, shipped, tmp_path):
    (task := tmp_path / "task.yaml").write_text("name: rush\ncameras: [wrist]\ntime_limit: 1\n")
    arguments = (f"task:={task}", f"bundle:={shipped}", f"record:={tmp_path}", "seed:=7", "episodes:=2")
    assert ami("run", "unplug_charger", *arguments, "provider:=cpu", "--json").json()["successes"] == 0
    stored = [read_messages(path)[0] for path in sorted(tmp_path.glob("*.mcap"))]
    assert [(metadata.seed, metadata.outcome) for metadata in stored] == [(7, "failure"), (8, "failure")]
    assert ami("replay", shipped, min(tmp_path.glob("*.mcap")), "--provider=cpu", "--json").json()["chunks"] > 0


def test_services_start_stop_and_home_the_arm_and_ctrl_c_leaves_nothing(probe, robot):
    commands = probe.collect(JointTrajectory, robot.arm.trajectory_topic)
    states = probe.collect(JointState, "/joint_states")
    widths = probe.collect(JointState, "/ami/gripper_command")
    inputs = probe.collect(Float64MultiArray, "/ami/observation/inputs")
    run = probe.run("unplug_charger", "autostart:=false")
    probe.until(lambda: probe.are_ready("policy", "executor") and states and inputs)
    probe.spin(1)
    assert not commands and probe.state() == "idle"

    assert probe.call("start").success
    probe.until(lambda: len(commands) > 12)
    assert "Call 'stop' first" in probe.call("home").message
    probe.until(lambda: widths and widths[-1].position[0] < 0.06)
    assert probe.call("stop").success
    probe.until(lambda: probe.status["simulator"].get("resetting") == "True")
    inputs.clear()
    probe.until(lambda: "new scene" in probe.call("home").message)
    probe.until(lambda: probe.call("home").success)  # The new scene's gripper is open, and the executor knows it.
    probe.until(lambda: probe.status["executor"]["message"] == "at home")
    assert probe.status["simulator"]["episodes"] == "1"
    # An idle arm is committed to nothing of the chunks that it ignores, such as the last episode's grasp.
    committed = [parts["prefix"][:11] for parts in map(parts_in, inputs[3:]) if "prefix" in parts]
    assert committed and all(np.abs(step[:3]).max() < 1e-4 and step[9] > 0.08 for step in committed)
    last = next(dict(zip(m.name, m.position, strict=True)) for m in states[::-1] if len(m.name) == 6)
    np.testing.assert_allclose([last[name] for name in robot.arm.joints], robot.arm.home, atol=0.02)

    nodes = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)
    out, err = run.communicate(timeout=30)
    assert run.returncode == 130 and json.loads(out)["outcomes"][0]["outcome"] == "stopped"
    assert len(nodes) == 5 and not any(node.is_running() for node in nodes) and "Traceback" not in err


@pytest.mark.parametrize("killed", ["ami_nodes.policy", "ami_tools"])
def test_when_one_process_is_killed_the_others_end(probe, killed):
    run = probe.run("unplug_charger")
    probe.until(lambda: probe.state() == "running")
    processes = [psutil.Process(run.pid), *psutil.Process(run.pid).children()]
    next(process for process in processes if killed in process.cmdline()).kill()
    _, err = run.communicate(timeout=30)  # The pipes close only when every node has gone.
    assert killed == "ami_tools" or (run.returncode == 1 and "policy node was killed by SIGKILL" in err)
    assert "Traceback" not in err and run.returncode != 0


def test_three_wild_chunks_are_named_in_the_diagnostics_and_end_the_episode(probe, robot):
    states = probe.collect(JointState, "/joint_states")
    chunks = probe.node.create_publisher(JointTrajectory, "/ami/chunk", 1)
    probe.start_node("executor")
    probe.start_node("simulator.node", autostart="false")
    probe.until(lambda: len(states) > 100 and chunks.get_subscription_count() and probe.call("start").success)
    probe.spin(0.3)  # A chunk that is stamped before the start is only late.
    for count in range(1, 4):
        wild = line_chunk(np.eye(4), stamps.seconds(states[-1].header.stamp), velocity=(3, 0, 0))
        chunks.publish(messages.from_chunk(wild, robot.arm))
        probe.until(lambda count=count: probe.status["executor"].get("rejected") == str(count))
        assert "3.00 m/s" in probe.status["executor"]["message"]
    probe.until(lambda: probe.status["simulator"].get("episodes") == "1")


def test_the_camera_node_takes_real_wrist_images_and_umis_calibration(probe, shared, shipped, tmp_path):
    folder = shared / "umi" / "wrist_frames"
    changes = {
        "source": folder,
        "topic": None,
        "fit": "centred",
        "calibration": folder.parent / "gopro_intrinsics_2_7k.json",
    }
    file = robot_file(tmp_path, simulated=False, **{f"cameras__wrist__{key}": value for key, value in changes.items()})
    images = probe.collect(Image, "/ami/camera/wrist/image")
    infos = probe.collect(CameraInfo, "/ami/camera/wrist/camera_info", LATCHED)
    probe.start_node("camera", robot=file)
    probe.until(lambda: infos and len({bytes(image.data) for image in images}) == 9)
    view = Bundle.open(shipped).spaces.cameras["wrist"]
    assert {bytes(image.data) for image in images} == {view.prepare(f).tobytes() for f in read_frames(folder, 10)}
    assert infos[0].k[0] == pytest.approx(88.015 * view.lens.height / 224, abs=0.01)

    policy = probe.start_node("policy")
    assert "camera 'wrist' does not match" in policy.communicate(timeout=60)[1] and policy.returncode == 2
