"""The executor's services at their first call, its gripper and its rivals, against the stand-in drivers."""

import numpy as np
import pytest
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.robot.kinematics import Kinematics
from ami_nodes.common import messages
from driver import Driver, cell_file
from support import line_chunk


@pytest.fixture
def file(tmp_path):
    return cell_file(tmp_path, gripper__action="/gripper/gripper_cmd", gripper__command_topic=None)


def launch(probe, file, ready=True):
    probe.start_node("executor", robot=file, operator="true")
    probe.until(lambda: probe.state() == "idle" and probe.status["executor"]["ready"] == str(ready))


def grip(probe, driver, chunks, tcp, width, until):
    """Send chunks that hold the arm still and ask for a width."""

    def send():
        chunk = line_chunk(tcp, probe.node.get_clock().now().nanoseconds / 1e9, width=width)
        chunks.publish(messages.from_chunk(chunk, driver.robot.arm))

    timer = probe.node.create_timer(0.1, send)
    probe.until(until)
    probe.node.destroy_timer(timer)


def test_each_service_works_at_its_first_call_and_says_what_is_missing(probe, file):
    driver = Driver(probe.node, file, program_has_run=False)
    driver.fingers.width = driver.fingers.object_width = 0.03
    driver.controller.hold(np.add(driver.robot.arm.home, (0.05, 0, 0, 0, 0, 0)))
    driver.timer.cancel()
    launch(probe, file, ready=False)
    driver.timer.reset()
    probe.until(lambda: probe.are_ready("executor"))
    probe.until(lambda: "gripper_cmd has no server" in probe.call("release").message)
    driver.fingers.serve()
    probe.spin(1)
    answer = probe.call("release")
    assert answer.success and driver.fingers.width > 0.03, answer.message
    probe.until(lambda: driver.fingers.width == driver.robot.gripper.stroke)
    assert "Start the program on the pendant" in probe.call("start").message and not driver.received
    driver.program.publish(Bool(data=True))
    probe.spin(0.3)
    for service in ("zero", "start", "stop", "home"):
        answer = probe.call(service)
        assert answer.success, answer.message
        probe.spin(0.3)
    probe.until(lambda: probe.state() != "homing")
    assert probe.status["executor"]["message"] == "at home" and not driver.rejections


def test_a_gripper_that_does_not_follow_is_a_fault_and_one_that_holds_an_object_is_not(probe, file, robot):
    home = Kinematics(robot.arm).forward(np.array(robot.arm.home))
    driver = Driver(probe.node, file)
    fingers, chunks = driver.fingers, probe.node.create_publisher(JointTrajectory, topics.CHUNK, 1)
    fingers.serve()
    launch(probe, file)
    fingers.mode = "inactive"
    probe.until(lambda: "may be inactive" in probe.call("start").message)
    fingers.mode = "rejecting"
    assert "rejected a goal" in probe.call("release").message and not driver.received

    fingers.mode, fingers.object_width = "active", 0.05
    probe.until(lambda: probe.call("start").success)
    grip(probe, driver, chunks, home, 0.0, until=lambda: int(probe.status["executor"]["accepted"]) > 20)
    assert fingers.width == pytest.approx(0.05) and probe.state() != "faulted"
    fingers.mode = "unpowered"
    grip(probe, driver, chunks, home, 0.085, until=lambda: probe.state() == "faulted")
    assert "the gripper does not follow: it stays at 50 mm" in probe.status["executor"]["message"]


def test_rivals_and_an_inactive_controller_are_named(probe, tmp_path):
    file = cell_file(tmp_path)
    driver = Driver(probe.node, file)
    launch(probe, file)
    probe.until(lambda: probe.call("start").success)
    rival = probe.node.create_publisher(JointTrajectory, driver.robot.arm.trajectory_topic, 1)
    probe.until(lambda: "/executor and /probe publish on /scaled_joint" in probe.status["executor"]["message"])
    assert probe.state() == "faulted"
    probe.node.destroy_publisher(rival)

    def refused_with(words):
        probe.until(lambda: probe.call("stop") and probe.call("reset") and words in probe.call("start").message)

    sources = [probe.node.create_publisher(JointTrajectory, topics.CHUNK, 1) for _ in range(2)]
    refused_with("only one source of chunks")
    probe.node.destroy_publisher(sources.pop())
    driver.active = False
    refused_with("may be inactive")
    driver.active = True

    probe.start_node("executor", robot=file, operator="true")
    probe.until(lambda: probe.node.count_publishers(driver.robot.arm.trajectory_topic) == 2)
    probe.spin(1)
    refused_with("/executor and /executor publish on")
    sent = len(driver.received)
    assert not probe.call("start").success
    probe.spin(0.5)
    assert len(driver.received) == sent


def test_on_a_real_robot_each_start_ends_at_the_time_limit(probe, tmp_path, shipped):
    (task := tmp_path / "task.yaml").write_text("name: rush\ncameras: [wrist]\ntime_limit: 0.3\n")
    Driver(probe.node, file := cell_file(tmp_path))
    probe.start_node("executor", robot=file, task=task, bundle=shipped, allow="simulated_bundle,unrecorded")
    probe.until(lambda: probe.state() == "idle")
    for _ in range(2):
        probe.until(lambda: probe.call("start").success)
        probe.until(lambda: probe.state() == "holding")
        probe.until(lambda: probe.state() != "holding")
        assert (probe.state(), probe.status["executor"]["message"]) == ("idle", "the task's time limit is up")
