"""The drivers of a UR arm and a Robotiq 2F-85 as launch actions.

The arm runs through its maker's launch file. The gripper gets a controller manager of its own, under another name: the
UR driver deactivates the controllers in its manager at every stop, and the gripper must still open then.
"""

import atexit
import shutil
import tempfile
from functools import partial
from pathlib import Path

from ament_index_python import get_package_share_path, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetEnvironmentVariable,
    UnsetLaunchConfiguration,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from ami_bringup.cell import DriverArguments, arm_controllers, gripper_controller, ready_to_run
from ami_bringup.compliance import CHAIN, CHAIN_PACKAGES, chain_parameters
from ami_bringup.graph import Graph, Process
from ami_bringup.launching import end_launch, given_arguments, node, pushed_namespace
from ami_core.common.errors import AmiError
from ami_core.common.share import share
from ami_nodes.arguments import LaunchArguments
from ami_nodes.dds.discovery import discovery_environment, is_humble
from ami_nodes.probes.controllers import require_no_manager

GRIPPER_MANAGER = "gripper_manager"
GRIPPER_DESCRIPTION = "/gripper/robot_description"
SPAWNER_SECONDS = "60"


def launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=DriverArguments.model_fields[name].description)
        for name, default in DriverArguments().as_text().items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_actions)])


def _actions(context: LaunchContext) -> list[Action]:
    cell = DriverArguments.parse(given_arguments(context, "ur_cell", DriverArguments().as_text()))
    if pushed_namespace(context):
        raise AmiError("the UR driver names /controller_manager absolutely. Give each cell a ROS_DOMAIN_ID instead.")
    _require_packages(cell)
    environment = discovery_environment(cell.load_robot().discovery, simulated=False)
    settings = [SetEnvironmentVariable(name, value) for name, value in environment.items()]
    return [GroupAction([*settings, OpaqueFunction(function=_drivers, args=[cell])])]


def _require_packages(cell: DriverArguments) -> None:
    needed = ["xacro", "ur_robot_driver", "robotiq_description", gripper_controller()[0]]
    needed += [] if cell.mock else ["robotiq_driver", "robotiq_controllers"]
    needed += CHAIN_PACKAGES if cell.load_robot().compliance else []
    if missing := [name for name in needed if name not in get_packages_with_prefixes()]:
        raise AmiError(f"the cell needs the ROS packages {', '.join(missing)}. See docs/first-rollout.md.")


def _drivers(_: LaunchContext, cell: DriverArguments) -> list[Action]:
    require_no_manager()
    scratch = Path(tempfile.mkdtemp(prefix="ami-cell-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    # UR's launch file has an argument of this name too, and would take our empty value in place of its default.
    unset = UnsetLaunchConfiguration("kinematics_params_file")
    return [unset, _arm(cell, scratch), *_compliance(cell, scratch), *_gripper(cell), *_mock_cameras(cell)]


def _arm(cell: DriverArguments, scratch: Path) -> Action:
    driver = get_package_share_path("ur_robot_driver")
    arguments = cell.arm_arguments()
    files = {"controllers_file": arm_controllers((driver / "config" / "ur_controllers.yaml").read_text("utf-8"))}
    if cell.mock:
        package = get_package_share_path("ur_description") if is_humble() else driver
        mappings = {name.removesuffix("_file"): value for name, value in arguments.items()} | {"name": cell.ur_type}
        urdf = _expand(package / "urdf" / "ur.urdf.xacro", mappings)
        files["description_file"] = ready_to_run(urdf, cell.load_robot())
    for name, text in files.items():
        (scratch / name).write_text(text, encoding="utf-8")
        arguments[name] = str(scratch / name)
    arguments |= {"launch_rviz": "false", "controller_spawner_timeout": SPAWNER_SECONDS}
    source = PythonLaunchDescriptionSource(str(driver / "launch" / "ur_control.launch.py"))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def _compliance(cell: DriverArguments, scratch: Path) -> list[Action]:
    """The chain stays inactive, because the arm would yield to whatever its sensor reads before it is zeroed."""
    if not (robot := cell.load_robot()).compliance:
        return []
    settings = scratch / "compliance.yaml"
    settings.write_text(chain_parameters(robot), encoding="utf-8")
    spawning = ["--inactive", "--controller-manager-timeout", SPAWNER_SECONDS, "--param-file", str(settings)]
    return [Node(package="controller_manager", executable="spawner", arguments=[*CHAIN, *spawning])]


def _gripper(cell: DriverArguments) -> list[Action]:
    urdf = _expand(share() / "config" / "robots" / "robotiq_2f_85.urdf.xacro", cell.gripper_arguments())
    urdf = ready_to_run(urdf, cell.load_robot()) if cell.mock else urdf
    settings = str(share() / "config" / "controllers" / "robotiq_2f_85.yaml")
    controllers = ["gripper_state_broadcaster", "robotiq_gripper_controller"]
    controllers += [] if cell.mock else ["robotiq_activation_controller"]
    spawning = ["-c", f"/{GRIPPER_MANAGER}", "--controller-manager-timeout", SPAWNER_SECONDS, "--param-file", settings]
    return [
        Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            namespace="gripper",
            parameters=[{"robot_description": ParameterValue(urdf, value_type=str)}],
            remappings=[("joint_states", "/joint_states")],
        ),
        Node(
            package="controller_manager",
            executable="ros2_control_node",
            exec_name=GRIPPER_MANAGER,
            # Node's own `name` would rename every controller in the process too.
            ros_arguments=["-r", f"controller_manager:__node:={GRIPPER_MANAGER}"],
            parameters=[settings, {"robotiq_gripper_controller.type": gripper_controller()[1]}],
            remappings=[("robot_description", GRIPPER_DESCRIPTION), ("~/robot_description", GRIPPER_DESCRIPTION)],
            output="screen",
            on_exit=partial(end_launch, GRIPPER_MANAGER),
        ),
        Node(package="controller_manager", executable="spawner", arguments=[*controllers, *spawning]),
    ]


def _mock_cameras(cell: DriverArguments) -> list[Action]:
    if not cell.mock:
        return []
    frames = {"frames": str(cell.frames)} if cell.frames else {}
    process = Process("mock_camera", "ami_nodes.mock_camera", frames)
    return [node(Graph(LaunchArguments(robot=cell.robot_name), (process,), {}), process)]


def _expand(path: Path, mappings: dict[str, str]) -> str:
    import xacro  # Late, so that `_require_packages` can say that it is missing.

    try:
        return xacro.process_file(str(path), mappings=mappings).toxml()
    except xacro.XacroException as error:
        if "gripper_force_multiplier" in str(error):
            raise AmiError(
                "this robotiq_description is too old to set the gripper's force. Build it from PickNik's "
                "ros2_robotiq_gripper, beside robotiq_driver."
            ) from None
        raise AmiError(f"{path} cannot be expanded: {error}. Check ur_type and kinematics_params_file.") from None
