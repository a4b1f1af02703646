import signal

import numpy as np
import psutil
import pytest
from sensor_msgs.msg import Image, JointState

from ami_core.common import stamps
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_core.sensors.depth import depth_images
from ami_core.sensors.sources.playback import read_frames
from ami_nodes.common import messages
from ami_nodes.common.node import sensor_qos
from ami_tools.data.formats.recordings import read_episode
from support import FEW_STEPS, robot_file


def test_the_whole_graph_opens_the_cooker_and_films_its_depth(ami, tmp_path):
    metrics = ami("run", "open_ricecooker", "episodes:=1", f"video:={tmp_path / 'run.avi'}", "--json").json()
    assert metrics["successes"] == 1 and metrics["depth_latency_ms"]["p50"] > 0
    *_, last = read_frames(tmp_path / "run.avi", 10)
    far, near = last[190, 550], last[330, 550]
    assert far.argmax() == 2 and near[0] > 3 * int(near[2])


def test_the_page_shows_depth_and_the_arm_stops_when_it_is_late(probe, page):
    states = probe.collect(JointState, "/joint_states")
    run = probe.run("open_ricecooker", "autostart:=false", "speed:=0.3", "console:=true", "console_port:=0")
    probe.until(lambda: "address" in probe.status["console"] and probe.are_ready("policy") and len(states) > 1)
    page.goto(probe.status["console"]["address"])
    probe.until(lambda: (probe.spin(0.1), "depth" in page.inner_text("#inputs"))[1])
    probe.until(lambda: probe.call("start").success)

    def joints():
        return [sorted(message.position) for message in states if len(message.name) == 6]

    probe.until(lambda: probe.state() == "running" and np.ptp(joints(), axis=0).max() > 0.01)
    node = next(child for child in psutil.Process(run.pid).children() if "ami_nodes.depth" in child.cmdline())
    node.suspend()
    try:
        probe.until(lambda: "late or missing" in probe.status["policy"]["message"] and probe.state() != "running")
        probe.spin(1.5)
    finally:
        node.resume()
    assert np.ptp(joints()[-20:], axis=0).max() < 1e-3


def test_the_node_keeps_the_stamp_and_skips_to_the_newest_image(probe, student):
    camera = probe.node.create_publisher(Image, "/ami/camera/wrist/image", sensor_qos(10))
    answers = probe.collect(Image, "/ami/camera/wrist/relative_depth")
    images = np.random.default_rng(0).integers(0, 256, (6, 48, 64, 3), np.uint8)
    node = probe.start_node("depth", model=student, operator="true")
    probe.until(lambda: (camera.publish(messages.from_image(10, "wrist", images[0])), probe.spin(0.2), answers)[2])
    probe.spin(0.3)
    node.send_signal(signal.SIGSTOP)
    for number in range(1, 6):
        camera.publish(messages.from_image(10 + number, "wrist", images[number]))
    probe.spin(0.1)
    node.send_signal(signal.SIGCONT)
    probe.until(lambda: stamps.seconds(answers[-1].header.stamp) == 15)
    assert sum(stamps.seconds(answer.header.stamp) > 10 for answer in answers) < 5
    expected = DepthModel(DepthBundle.open(student)).estimate(images[5])
    np.testing.assert_allclose(depth_images.from_message(answers[-1]), expected, atol=1e-3 * np.abs(expected).max())


def test_a_drivers_depth_is_recorded_and_reaches_a_policy(ami, probe, tmp_path):
    robot, task = robot_file(tmp_path, cameras__wrist__depth_topic="/simulator/wrist/depth"), tmp_path / "task.yaml"
    task.write_text("name: unplug_charger\ncameras: [wrist]\ntime_limit: 1\nbundle: bundle\n")
    run = probe.run("teleop_record", f"robot:={robot}", f"out:={tmp_path / 'live'}")
    probe.until(lambda: probe.status["scribe"].get("message") == "ready" and probe.status["simulator"])
    probe.spin(2)
    probe.until(lambda: probe.call("episode/start").success)
    probe.spin(1.5)
    assert probe.call("episode/save").success
    run.terminate()
    probe.finish(run)
    frames = read_episode(next((tmp_path / "live").glob("*.mcap"))).frames["wrist"]
    assert len(frames.depths) >= len(frames.times) - 2 > 5 and 0.2 < np.nanmedian(frames.depth(3)) < 0.5

    pytest.importorskip("torch")  # A robot's computer has none.
    ami("demos", "unplug_charger", "--episodes=1", "--depth", "--out", tmp_path / "demos", "--json").json()
    train = ["train", tmp_path / "demos", "--depth=sensor", "--preset=debug", "--method=dp", *FEW_STEPS]
    assert ami(*train, "--out", tmp_path / "run").status == 0
    assert ami("export", tmp_path / "run", "--out", tmp_path / "bundle").status == 0
    assert "needs measured depth" in ami("run", "policy", f"task:={task}").refusal()
    chunks = ami("run", "policy", f"task:={task}", f"robot:={robot}", "episodes:=1", "--json").json()["chunks"]
    assert chunks["accepted"] + chunks["rejected"] >= 3
