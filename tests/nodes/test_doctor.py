"""The doctor's live checks, against stand-ins for the drivers' nodes."""

import json
import re
import time
from contextlib import nullcontext

import cv2
import numpy as np
import pytest
import rclpy
import yaml
from controller_manager_msgs.msg import ControllerState
from controller_manager_msgs.srv import ListControllers
from std_msgs.msg import Bool

from ami_core.common.checks import WARNING
from ami_core.common.errors import AmiError
from ami_core.robot import load_robot
from ami_nodes.probes.camera_meter import CameraMeter, Frame, judge
from ami_nodes.probes.controllers import controller_states, require_no_manager
from ami_nodes.probes.driver_settings import check_arm_driver, check_gripper_driver, check_reach
from driver import Driver, cell_file
from support import ROOT

ROBOTIQ = """<robot><ros2_control><hardware><plugin>robotiq_driver/RobotiqGripperHardwareInterface</plugin>
<param name="gripper_force_multiplier">{}</param></hardware><joint name="robotiq_85_left_knuckle_joint"/>
</ros2_control></robot>"""


@pytest.fixture
def add_node(probe):
    """Adds a driver's node, and lets the probe's own node wait for answers as the doctor's does."""
    probe.node.spin_for = lambda seconds, until: probe.until(until, seconds)
    nodes = []

    def add(name, parameters=(), namespace="/", controllers=None):
        nodes.append(node := rclpy.create_node(name, namespace=namespace, context=probe.context))
        probe.spinner.add_node(node)
        node.declare_parameters("", list(dict(parameters).items()))
        if controllers is not None:
            states = [ControllerState(name=name, state=state) for name, state in controllers.items()]
            answer = ListControllers.Response(controller=states)
            node.create_service(ListControllers, "~/list_controllers", lambda *_: answer)

    yield add
    for node in nodes:
        node.destroy_node()


def refused(words):
    return pytest.raises(AmiError, match=words) if words else nullcontext()


def test_the_doctor_names_inactive_controllers_and_every_bad_signal(probe, add_node, tmp_path):
    driver = Driver(probe.node, file := cell_file(tmp_path))
    driver.program.publish(Bool(data=False))
    driver.controller.scaling = 0.5
    add_node("controller_manager", controllers={"scaled_joint_trajectory_controller": "inactive"})
    add_node("gripper_manager", controllers={"gripper": "inactive"})
    child = probe.start("ami_tools", "doctor", f"robot:={file}", "allow:=simulated_bundle", "--json")
    checks = {check["name"]: check for check in json.loads(probe.finish(child)[0])["checks"]}
    assert child.returncode == 1 and not any(checks[name]["ok"] for name in ("controller", "gripper", "signals"))
    assert "/gripper is inactive" in checks["gripper"]["detail"] and "is inactive" in checks["controller"]["detail"]
    assert "on the pendant" in checks["signals"]["detail"] and "50%" in checks["signals"]["detail"]
    assert "ms each to decode" in checks["camera wrist"]["detail"]
    assert not driver.received and not driver.gripper_commands


def test_controllers_are_found_under_a_namespace_and_no_cell_starts_beside_them(probe, add_node, monkeypatch):
    add_node("controller_manager", namespace="/left", controllers={"hand": "unconfigured"})
    assert controller_states(probe.node) == {"/left/hand": "unconfigured"}
    monkeypatch.setenv("ROS_DOMAIN_ID", str(probe.domain))
    with refused("/left/controller_manager is running already"):
        require_no_manager()


@pytest.mark.parametrize(
    ("distro", "version", "open_loop", "words"),
    [
        ("humble", "2.12.0", False, "2.13.0 or later"),
        ("humble", "2.9.0", True, "2.13.0 or later.*open_loop_control"),
        ("humble", "2.13.0", False, None),
        ("jazzy", "3.2.1", False, "3.3.0 or later"),
        ("jazzy", "3.10.0", True, None),
        ("kilted", "4.0.0", False, None),
    ],
)
def test_a_harmful_ur_driver_fails(probe, add_node, monkeypatch, tmp_path, distro, version, open_loop, words):
    for folder in ("ament_index/resource_index/packages", "ur_controllers"):
        (tmp_path / "share" / folder).mkdir(parents=True)
    (tmp_path / "share/ament_index/resource_index/packages/ur_controllers").touch()
    (tmp_path / "share/ur_controllers/package.xml").write_text(f"<package><version>{version}</version></package>")
    add_node("scaled_joint_trajectory_controller", {"open_loop_control": open_loop})
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setenv("ROS_DISTRO", distro)
    probe.node.robot = load_robot("ur5e")
    with refused(words):
        assert version in check_arm_driver(probe.node)


@pytest.mark.parametrize("shipped", [False, True])
def test_a_franka_hand_passes_only_with_the_shipped_tolerance(probe, add_node, shipped):
    ours = yaml.safe_load((ROOT / "config/controllers/franka_hand.yaml").read_text())["franka_gripper"]
    outer = ours["ros__parameters"]["default_grasp_epsilon"]["outer"] if shipped else 0.005
    add_node("franka_gripper", {"default_grasp_epsilon.outer": outer})
    probe.node.robot = load_robot("franka")
    with refused(not shipped and "wider than 5 mm"):
        assert "any width" in check_gripper_driver(probe.node, [])


@pytest.mark.parametrize(
    ("multiplier", "interface", "words"), [(0.5, "", "is set to 118 N"), (0.17, "", None), (0.5, "effort", None)]
)
def test_a_robotiq_that_ignores_max_effort_fails(probe, add_node, multiplier, interface, words):
    add_node("robotiq_gripper_controller", {"max_effort_interface": interface})
    probe.node.robot = load_robot("ur5e")
    with refused(words):
        assert "40 N" in check_gripper_driver(probe.node, ["not XML", ROBOTIQ.format(multiplier)])


def test_humbles_reach_is_compared_with_the_robot_files(monkeypatch):
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "0")
    assert check_reach("localhost").startswith(WARNING) and not check_reach("subnet").startswith(WARNING)
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    with refused("hides the other hosts"):
        check_reach("subnet")


def test_dropped_repeated_slow_and_costly_frames_are_told_apart():
    jitter = np.random.default_rng(0).uniform(0, 0.004, 120)
    frames = [Frame(index / 60 + late, index) for index, late in enumerate(jitter)]
    assert judge(frames, 2, 60, 0.002) == "60.0 Hz, 0 of 120 frames dropped, 2.0 ms each to decode"
    assert "10 of 120 frames dropped" in (found := judge(frames[:50] + frames[60:], 2, 60, 0.002))
    assert found.startswith(WARNING) and "72% of a core" in judge(frames, 2, 60, 0.012)
    assert "60 frames repeat" in judge([Frame(stamp, index // 2) for stamp, index in frames], 2, 60, 0.002)
    with refused("30.0 Hz, 0 of 60 frames dropped.* should give 60 Hz"):
        judge(frames[::2], 2, 60, 0.002)
    with refused("every frame is the same"):
        judge([Frame(stamp, 7) for stamp, _ in frames], 2, 60, 0.002)


def test_the_cost_to_decode_grows_with_the_frames_and_leaves_out_the_wait(tmp_path):
    def milliseconds(side):
        (folder := tmp_path / str(side)).mkdir()
        for seed in range(2):
            noise = np.random.default_rng(seed).integers(0, 255, (side, side, 3), np.uint8)
            cv2.imwrite(str(folder / f"{seed}.jpg"), noise)
        camera = load_robot("ur5e").camera("wrist").model_copy(update={"source": folder, "rate": 10})
        meter = CameraMeter(None, camera)
        while len(meter.frames) < 4:
            time.sleep(0.01)
        meter.close()
        assert meter.image().shape == (side, side, 3)
        return float(re.search(r"([\d.]+) ms each", meter.verdict(0.4))[1])

    assert milliseconds(1000) > 3 * milliseconds(32)
