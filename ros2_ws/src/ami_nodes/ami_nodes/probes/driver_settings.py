"""Versions and settings of the makers' drivers that are known to break a run. Each is a line of `ami doctor`."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from xml.etree import ElementTree

from ament_index_python import get_package_share_path

from ami_core.common.checks import WARNING
from ami_core.common.errors import AmiError
from ami_core.robot import Gripper
from ami_nodes.common.node import AmiNode
from ami_nodes.dds.discovery import is_humble
from ami_nodes.drivers.signals import owner_of
from ami_nodes.probes.controllers import remote_parameter

UR_CONTROLLERS = ("scaled_joint_trajectory_controller", "compliant_trajectory_controller")
LEAST_UR_VERSIONS = {2: (2, 13, 0), 3: (3, 3, 0)}
"""Of ur_controllers, by major version: 2 is Humble's and 3 is Jazzy's."""
ROBOTIQ_MAX_FORCE = 235.0
"""Newtons, at a gripper_force_multiplier of 1."""
FORCE_MARGIN = 1.1


def check_arm_driver(node: AmiNode) -> str:
    controller = owner_of(node, node.robot.arm.trajectory_topic)
    if not controller.endswith(UR_CONTROLLERS):
        return "it is not UR's, and no setting of it is known to be harmful"
    version, problems = _installed_version("ur_controllers"), []
    if version and version < (least := LEAST_UR_VERSIONS.get(version[0], version)):
        problems.append(
            f"ur_controllers {_dotted(version)} misreads ami's time stamps after any speed scaling. Upgrade the UR "
            f"driver to {_dotted(least)} or later."
        )
    if is_humble() and remote_parameter(node, controller, "open_loop_control"):
        problems.append("open_loop_control crashes UR's driver on Humble. Take it out of the controllers file.")
    if problems:
        raise AmiError(" ".join(problems))
    if not version:
        return f"{WARNING}the UR driver is not on this host. It must be at least 2.13.0 on Humble, or 3.3.0 on Jazzy."
    return f"ur_controllers {_dotted(version)} is installed"


def check_gripper_driver(node: AmiNode, descriptions: Iterable[str]) -> str:
    """`descriptions` are the URDFs that the drivers publish."""
    gripper = node.robot.gripper
    if not gripper.action:
        return "it takes a plain topic"
    owner = owner_of(node, gripper.action)
    if (outer := remote_parameter(node, owner, "default_grasp_epsilon.outer")) is not None:
        if outer < gripper.stroke:
            raise AmiError(
                f"the Franka Hand drops whatever is wider than {1000 * outer:.0f} mm. Start its driver with "
                "config/controllers/franka_hand.yaml."
            )
        return "the Franka Hand holds objects of any width"
    force = _robotiq_force(gripper, descriptions)
    if force is None or remote_parameter(node, owner, "max_effort_interface"):
        return f"each goal asks for {gripper.max_effort:g} N"
    if force > FORCE_MARGIN * gripper.max_effort:
        raise AmiError(
            f"the Robotiq ignores gripper.max_effort, {gripper.max_effort:g} N, and is set to {force:.0f} N. Start it "
            "with ur_cell.launch.py and this robot file, or lower gripper_force_multiplier in its URDF."
        )
    return f"the Robotiq is set to {force:.0f} N"


def check_reach(discovery: str) -> str:
    """On Humble a real robot's nodes keep the user's ROS_LOCALHOST_ONLY, whatever the robot file says."""
    local = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    if local and discovery == "subnet":
        raise AmiError("ROS_LOCALHOST_ONLY=1 hides the other hosts. Unset it for the drivers and for ami.")
    if not local and discovery == "localhost":
        return f"{WARNING}other hosts can reach the arm. Export ROS_LOCALHOST_ONLY=1 for the drivers and for ami."
    return f"ROS_LOCALHOST_ONLY agrees with 'discovery: {discovery}'"


def _robotiq_force(gripper: Gripper, descriptions: Iterable[str]) -> float | None:
    """The force that a Robotiq driver grips with unless its controller passes another on."""
    for text in descriptions:
        with suppress(ElementTree.ParseError, ValueError):
            for system in ElementTree.fromstring(text).iterfind("ros2_control"):
                joints = [joint.get("name") for joint in system.iterfind("joint")]
                if gripper.joint in joints and "robotiq_driver/" in system.findtext("hardware/plugin", ""):
                    multiplier = system.findtext("hardware/param[@name='gripper_force_multiplier']", "1")
                    return ROBOTIQ_MAX_FORCE * float(multiplier)
    return None


def _installed_version(package: str) -> tuple[int, ...]:
    """Empty if the package is not on this host."""
    try:
        manifest = ElementTree.parse(get_package_share_path(package) / "package.xml")
    except (KeyError, OSError):
        return ()
    return tuple(map(int, re.findall(r"\d+", manifest.findtext("version", ""))))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
