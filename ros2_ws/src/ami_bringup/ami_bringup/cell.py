"""What the drivers of a UR arm and a Robotiq 2F-85 are started with, on real or mock hardware."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml
from pydantic import Field

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import LocalPath
from ami_core.common.share import share
from ami_core.robot import Robot, load_robot
from ami_nodes.arguments import Arguments
from ami_nodes.dds.discovery import is_humble
from ami_nodes.probes.driver_settings import ROBOTIQ_MAX_FORCE

ROBOTIQ_JOINT = "robotiq_85_left_knuckle_joint"
LOOPBACK = "127.0.0.1"


class DriverArguments(Arguments):
    mock: bool = Field(False, description="Use mock hardware and a mock camera: no device is opened.")
    robot: str = Field("", description="The robot file, for grip and compliance. By default ur5e, or ur5e_mock.")
    robot_ip: str = Field("", pattern=r"^[\w.:-]*$", description="The arm's address.")
    ur_type: str = Field("ur5e", pattern=r"^ur\w+$", description="The arm's model.")
    kinematics_params_file: LocalPath | None = Field(None, description="The arm's calibration, from ur_calibration.")
    gripper_port: LocalPath = Field(Path("/dev/ttyUSB0"), description="The gripper's serial port.")
    frames: LocalPath | None = Field(None, description="Mock: a folder of images or a video for the camera to play.")

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> "DriverArguments":
        """Everything is checked before a driver starts."""
        cell = super().parse(given)
        if not cell.mock and not cell.robot_ip:
            raise AmiError("give the arm's address as robot_ip:=ADDRESS, or rehearse with mock:=true.")
        if not cell.mock and cell.frames:
            raise AmiError("'frames' is for mock:=true. A real cell's camera is named in its robot file.")
        for path in (cell.kinematics_params_file, cell.frames, None if cell.mock else cell.gripper_port):
            if path and not path.exists():
                raise AmiError(f"{path} does not exist. Check the path, or plug the device in.")
        robot = cell.load_robot()
        if robot.simulated or robot.gripper.joint != ROBOTIQ_JOINT:
            raise AmiError(f"{cell.robot} is not a UR arm with a Robotiq 2F-85. Start from config/robots/ur5e.yaml.")
        return cell

    @property
    def robot_name(self) -> str:
        return self.robot or ("ur5e_mock" if self.mock else "ur5e")

    def load_robot(self) -> Robot:
        return load_robot(self.robot_name)

    def arm_arguments(self) -> dict[str, str]:
        """For ur_control.launch.py."""
        arguments = {
            "ur_type": self.ur_type,
            "robot_ip": LOOPBACK if self.mock else self.robot_ip,
            "use_fake_hardware" if is_humble() else "use_mock_hardware": str(self.mock).lower(),
        }
        if self.kinematics_params_file:
            arguments["kinematics_params_file"] = str(self.kinematics_params_file)
        if self.load_robot().compliance:  # The rigid controller would claim the joints.
            arguments["activate_joint_controller"] = "false"
        return arguments

    def gripper_arguments(self) -> dict[str, str]:
        """For the gripper's xacro file. The force is fixed here, because Humble's controller ignores a goal's."""
        share_of_force = min(self.load_robot().gripper.max_effort / ROBOTIQ_MAX_FORCE, 1.0)
        return {"mock": str(self.mock).lower(), "port": str(self.gripper_port), "force": f"{share_of_force:.4f}"}


def arm_controllers(stock: str) -> str:
    """The text of the UR driver's controllers file, with ami's settings merged in."""
    ours = yaml.safe_load((share() / "config" / "controllers" / "ur5e.yaml").read_text(encoding="utf-8"))
    return yaml.safe_dump(_merged(yaml.safe_load(stock.replace("$(var tf_prefix)", "")), ours))


def gripper_controller() -> tuple[str, str]:
    """The package and the plugin of this distribution's gripper controller."""
    if is_humble():
        return "gripper_controllers", "position_controllers/GripperActionController"
    return "parallel_gripper_controller", "parallel_gripper_action_controller/GripperActionController"


def ready_to_run(urdf: str, robot: Robot) -> str:
    """A mock's URDF, with the initial values of a robot that is at home, open, unloaded and running its program.

    Mock hardware otherwise starts upright, with a wrench of NaN and no program, and ami would refuse to move it.
    """
    values = {f"{joint}/position": angle for joint, angle in zip(robot.arm.joints, robot.arm.home, strict=True)}
    values[f"{robot.gripper.joint}/position"] = robot.gripper.to_joint(robot.gripper.stroke)
    values |= {f"tcp_fts_sensor/{kind}.{axis}": 0 for kind in ("force", "torque") for axis in "xyz"}
    values |= {"gpio/program_running": 1, "gpio/safety_mode": 1, "gpio/robot_mode": 7}
    values |= {"speed_scaling/speed_scaling_factor": 1, "system_interface/initialized": 1}
    root = ElementTree.fromstring(urdf)
    for plugin in root.iterfind("ros2_control/hardware/plugin"):
        if not (plugin.text or "").strip().endswith("_components/GenericSystem"):
            raise AmiError(f"the description asks for {plugin.text}, which is not mock hardware. Nothing was started.")
    for part in root.iterfind("ros2_control/*"):
        for interface in part.iterfind("state_interface"):
            if (value := values.get(f"{part.get('name')}/{interface.get('name')}")) is not None:
                for stale in interface.findall("param[@name='initial_value']"):
                    interface.remove(stale)
                ElementTree.SubElement(interface, "param", name="initial_value").text = str(float(value))
    return ElementTree.tostring(root, encoding="unicode")


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
