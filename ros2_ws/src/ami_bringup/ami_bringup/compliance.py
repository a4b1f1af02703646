"""The chained controllers of a compliant UR, with the gains of its robot file."""

from functools import reduce

import yaml

from ami_core.common.errors import AmiError
from ami_core.common.share import share
from ami_core.robot import Robot
from ami_nodes.dds.discovery import is_humble

CHAIN = ("admittance_controller", "compliant_trajectory_controller")
"""From the hardware up, which is the order in which they must be activated."""
CHAIN_PACKAGES = ("admittance_controller", "kinematics_interface_kdl")


def chain_parameters(robot: Robot) -> str:
    """The text of a parameter file for both controllers."""
    if is_humble():
        raise AmiError("compliance needs ROS 2 Jazzy: on Humble, a start under load would jerk the arm.")
    wanted = {name.strip("/"): parameters for name, parameters in robot.chained_controllers().items()}
    if tuple(wanted) != CHAIN:
        raise AmiError(
            f"for a compliant UR, set compliance.controller to /{CHAIN[0]} and arm.trajectory_topic to "
            f"/{CHAIN[1]}/joint_trajectory."
        )
    file = yaml.safe_load((share() / "config" / "controllers" / "ur5e_compliant.yaml").read_text(encoding="utf-8"))
    for controller, parameters in wanted.items():
        for name, value in parameters.items():
            *sections, key = name.split(".")
            reduce(dict.__getitem__, sections, file[controller]["ros__parameters"])[key] = value
    return yaml.safe_dump(file)
