"""The launch files, run against a recorder of launch's actions: launch and launch_ros have no wheels."""

import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml

from ami_bringup.cell import DriverArguments, arm_controllers, ready_to_run
from ami_bringup.graph import describe
from ami_core.common.errors import AmiError
from ami_core.robot import load_robot
from support import ROOT, robot_file

MODULES = [
    *("launch", "launch.actions", "launch.events.process", "launch.launch_description_sources"),
    *("launch_ros.actions", "launch_ros.parameter_descriptions"),
]
PACKAGES = ["xacro", "ur_robot_driver", "ur_description", "robotiq_description", "parallel_gripper_controller"]
PACKAGES += ["gripper_controllers", "robotiq_driver", "robotiq_controllers"]
STOCK_CONTROLLERS = """
scaled_joint_trajectory_controller:
  ros__parameters:
    joints:
      - $(var tf_prefix)elbow_joint
    constraints:
      stopped_velocity_tolerance: 0.2
      $(var tf_prefix)elbow_joint: {trajectory: 0.5, goal: 0.1}
"""
HARDWARE = """<robot><ros2_control><hardware><plugin>{plugin}</plugin></hardware>
<joint name="elbow_joint"><state_interface name="position"><param name="initial_value">0</param></state_interface>
</joint><sensor name="tcp_fts_sensor"><state_interface name="force.z"/></sensor>
<gpio name="gpio"><state_interface name="program_running"/></gpio></ros2_control></robot>"""
MOCK = HARDWARE.format(plugin="mock_components/GenericSystem")


class Recorder:
    """A module each of whose classes only keeps its arguments."""

    def __getattr__(self, kind):
        if kind.startswith("__"):
            raise AttributeError(kind)
        return lambda *given, **named: SimpleNamespace(kind=kind, given=given, **named)


@pytest.fixture
def launch(monkeypatch):
    """Runs a launch file as `ros2 launch` would, and returns the actions that start something."""
    for name in MODULES:
        monkeypatch.setitem(sys.modules, name, Recorder())

    def run(file, *typed, command=None, pushed=None):
        monkeypatch.setattr(sys, "argv", ["ros2", "launch", *(command or ["ami_bringup", file]), *typed])
        values = dict(word.split(":=") for word in typed) | ({"ros_namespace": pushed} if pushed else {})
        context = SimpleNamespace(argv=typed, launch_configurations=values)

        def visit(action):
            if action.kind == "DeclareLaunchArgument":
                values.setdefault(action.given[0], action.default_value)
            elif action.kind == "OpaqueFunction":
                for each in action.function(context, *getattr(action, "args", ())):
                    yield from visit(each)
            elif action.kind in ("LaunchDescription", "GroupAction"):
                for each in action.given[0]:
                    yield from visit(each)
            elif action.kind == "UnsetLaunchConfiguration":
                del values[action.given[0]]
            elif action.kind == "IncludeLaunchDescription":  # An included file sees its parent's arguments too.
                yield values | dict(action.launch_arguments)
            elif action.kind == "Node":
                yield action

        return list(visit(runpy.run_path(str(ROOT / "launch" / file))["generate_launch_description"]()))

    yield run
    for name in ("ami_bringup.launching", "ami_bringup.cell_launching"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("pushed", "argument", "namespace"),
    [
        (None, "", "/"),
        (None, "left", "/left"),
        ("/cell", "", "/cell"),
        ("/cell", "left", "/cell/left"),
        ("/cell", "/left", "/left"),
        ("/lab/left", "left", "/lab/left"),
        ("/bereft", "eft", "/bereft/eft"),
    ],
)
def test_a_pushed_namespace_holds_every_node(launch, pushed, argument, namespace):
    nodes = launch("unplug_charger.launch.py", f"namespace:={argument}", pushed=pushed)
    assert {node.namespace for node in nodes} == {namespace}
    assert f"{namespace}/executor:=info".strip("/").replace("/", ".") in nodes[0].ros_arguments


def test_only_the_shipped_launch_file_refuses_an_argument_that_is_not_its_own(launch, tmp_path):
    name = "unplug_charger.launch.py"
    copy = shutil.copy(ROOT / "launch" / name, tmp_path)
    for command in (["ami_bringup", name], [copy]):
        with pytest.raises(AmiError, match="Did you mean 'episodes'"):
            launch(name, "episode:=1", command=command)
    (tmp_path / name).write_text("# The user's own, which includes ours.")
    for command in (["my_lab", name], [copy]):
        assert launch(name, "use_lights:=true", command=command)


def test_a_launch_fails_when_an_essential_node_dies_and_not_when_it_ends_as_planned(launch):
    ends = {node.name: node.on_exit for node in launch("unplug_charger.launch.py")}
    running, ending = SimpleNamespace(is_shutdown=False), SimpleNamespace(is_shutdown=True)
    for name, status, words in [("executor", -9, "SIGKILL"), ("policy", 0, "status 0"), ("simulator", 2, "status 2")]:
        with pytest.raises(AmiError, match=f"the {name} node .* {words}"):
            ends[name](SimpleNamespace(returncode=status), running)
        assert ends[name](SimpleNamespace(returncode=status), ending) == []
    assert [action.kind for action in ends["simulator"](SimpleNamespace(returncode=0), running)] == ["Shutdown"]


@pytest.mark.parametrize("users", [None, "0", "1"])
def test_on_humble_a_real_robot_keeps_the_users_reach_and_a_simulation_stays_local(monkeypatch, users):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    monkeypatch.delenv("ROS_LOCALHOST_ONLY", raising=False)
    if users:
        monkeypatch.setenv("ROS_LOCALHOST_ONLY", users)
    real = describe("unplug_charger", {"robot": "ur5e_mock", "allow": "simulated_bundle"})
    assert real.environment["ROS_LOCALHOST_ONLY"] == (users or "0")
    assert describe("unplug_charger", {}).environment["ROS_LOCALHOST_ONLY"] == "1"


@pytest.fixture
def cell(launch, monkeypatch, tmp_path):
    """Runs ur_cell.launch.py over empty packages. Returns the arm's arguments, the nodes, and each xacro's mappings."""
    index = tmp_path / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    for package in PACKAGES:
        (index / package).touch()
        (tmp_path / "share" / package / "config").mkdir(parents=True)
    (tmp_path / "share/ur_robot_driver/config/ur_controllers.yaml").write_text(STOCK_CONTROLLERS)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setattr("ami_nodes.probes.controllers.require_no_manager", lambda: None)
    expanded = {}

    def process_file(path, mappings):
        expanded[path.rpartition("/")[2]] = mappings
        return SimpleNamespace(toxml=lambda: MOCK)

    monkeypatch.setitem(sys.modules, "xacro", SimpleNamespace(process_file=process_file, XacroException=ValueError))

    def run(*typed, **more):
        arm, *nodes = launch("ur_cell.launch.py", *typed, **more)
        return arm, nodes, expanded

    return run


@pytest.mark.parametrize(("distro", "flag"), [("humble", "use_fake_hardware"), ("jazzy", "use_mock_hardware")])
def test_one_flag_makes_the_arm_and_the_gripper_mocks(cell, monkeypatch, distro, flag):
    monkeypatch.setenv("ROS_DISTRO", distro)
    arm, nodes, expanded = cell("mock:=true", "robot_ip:=my-robot.invalid")
    assert (arm[flag], arm["robot_ip"], expanded["ur.urdf.xacro"][flag]) == ("true", "127.0.0.1", "true")
    assert expanded["robotiq_2f_85.urdf.xacro"]["mock"] == "true"
    spawner = next(node for node in nodes if node.executable == "spawner")
    manager = next(node for node in nodes if node.executable == "ros2_control_node")
    assert "/gripper_manager" in spawner.arguments and "robotiq_activation_controller" not in spawner.arguments
    assert manager.ros_arguments == ["-r", "controller_manager:__node:=gripper_manager"]
    assert ("parallel" in manager.parameters[1]["robotiq_gripper_controller.type"]) == (distro == "jazzy")
    assert nodes[-1].name == "mock_camera"


def test_a_real_cell_grips_with_the_robot_files_force(cell, tmp_path):
    file = robot_file(tmp_path, "ur5e", gripper__max_effort=47)
    arm, nodes, expanded = cell("robot_ip:=my-robot.invalid", f"robot:={file}", f"gripper_port:={file}")
    assert expanded == {"robotiq_2f_85.urdf.xacro": {"mock": "false", "port": str(file), "force": "0.2000"}}
    assert arm["robot_ip"] == "my-robot.invalid" and "description_file" not in arm and len(nodes) == 3
    assert "kinematics_params_file" not in arm


def test_a_real_gripper_is_not_started_at_a_force_that_cannot_be_set(cell, monkeypatch):
    def released_description(path, mappings):
        raise ValueError('Invalid parameter "gripper_force_multiplier"')

    monkeypatch.setattr(sys.modules["xacro"], "process_file", released_description)
    with pytest.raises(AmiError, match="too old to set the gripper's force"):
        cell("robot_ip:=my-robot.invalid", f"gripper_port:={__file__}")


def test_a_compliant_cell_loads_its_chain_with_the_robot_files_gains_and_activates_nothing(cell, tmp_path, monkeypatch):
    section = {"controller": "/admittance_controller", "stiffness": 2000, "damping": 800}
    typed = ["mock:=true", f"robot:={robot_file(tmp_path, 'ur5e_mock', compliance=section)}"]
    with pytest.raises(AmiError, match="packages admittance_controller, kinematics_interface_kdl"):
        cell(*typed)
    for package in ("admittance_controller", "kinematics_interface_kdl"):
        (tmp_path / "share/ament_index/resource_index/packages" / package).touch()
    with pytest.raises(AmiError, match=r"arm\.trajectory_topic to /compliant_trajectory_controller"):
        cell(*typed)

    topic = "/compliant_trajectory_controller/joint_trajectory"
    typed[1] = f"robot:={robot_file(tmp_path, 'ur5e_mock', compliance=section, arm__trajectory_topic=topic)}"
    arm, (spawner, *_), _ = cell(*typed)
    assert arm["activate_joint_controller"] == "false" and "--inactive" in spawner.arguments
    file = yaml.safe_load(Path(spawner.arguments[-1]).read_text())
    gains = file[spawner.arguments[0]]["ros__parameters"]["admittance"]
    assert gains["stiffness"] == [2000] * 6
    assert 2 * gains["damping_ratio"][0] * (gains["mass"][0] * 2000) ** 0.5 == pytest.approx(800)
    monkeypatch.setenv("ROS_DISTRO", "humble")
    with pytest.raises(AmiError, match="needs ROS 2 Jazzy"):
        cell(*typed)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ([], "robot_ip:=ADDRESS"),
        (["mok:=true", "robot_ip:=my-robot.invalid"], "Did you mean 'mock'"),
        (["mock:=ture"], "mock"),
        (["robot_ip:=my-robot.invalid", "gripper_port:=absent"], "absent does not exist"),
        (["robot_ip:=my-robot.invalid", "frames:=."], "for mock:=true"),
        (["mock:=true", "robot:=franka"], "not a UR arm"),
    ],
)
def test_a_doubtful_cell_starts_nothing(cell, typed, words):
    with pytest.raises(AmiError, match=words):
        cell(*typed)


def test_a_cell_names_its_missing_packages(cell, tmp_path):
    (tmp_path / "share/ament_index/resource_index/packages/robotiq_description").unlink()
    with pytest.raises(AmiError, match="needs the ROS packages robotiq_description"):
        cell("mock:=true")


def test_a_mock_starts_ready_to_run_and_real_hardware_is_never_taken_for_one():
    robot = DriverArguments(mock=True).load_robot()
    root = ElementTree.fromstring(ready_to_run(MOCK, robot))
    assert [float(param.text) for param in root.iter("param")] == [robot.arm.home[2], 0, 1]
    with pytest.raises(AmiError, match="not mock hardware"):
        ready_to_run(HARDWARE.format(plugin="robotiq_driver/RobotiqGripperHardwareInterface"), robot)


def test_the_arms_settings_join_the_stock_ones_and_never_open_the_loop():
    merged = yaml.safe_load(arm_controllers(STOCK_CONTROLLERS))["scaled_joint_trajectory_controller"]["ros__parameters"]
    assert merged["joints"] == ["elbow_joint"] and merged["interpolate_from_desired_state"]
    assert merged["constraints"]["elbow_joint"]["trajectory"] == merged["constraints"]["stopped_velocity_tolerance"]
    for file in [*(ROOT / "config").rglob("*.yaml"), *(ROOT / "docs").glob("*.md")]:
        assert "open_loop_control: true" not in file.read_text(encoding="utf-8"), file


def test_the_mock_robot_is_the_shipped_ur5e_with_another_camera():
    mock, real = (load_robot(name) for name in ("ur5e_mock", "ur5e"))
    assert mock.model_copy(update={"cameras": real.cameras}) == real
