"""The robot file: one cell's arm, gripper, cameras, limits and workspace. Metres, radians, seconds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from ami_core.common.errors import AmiError
from ami_core.common.names import Name
from ami_core.common.settings_files import Versioned, read_yaml
from ami_core.common.share import config_file
from ami_core.robot.arm import Arm
from ami_core.robot.arm import Capsule as Capsule
from ami_core.robot.camera import Camera
from ami_core.robot.compliance import Compliance
from ami_core.robot.gripper import Gripper
from ami_core.robot.safety import Limits, Signals, Workspace


class Robot(Versioned):
    simulated: bool = False
    discovery: Literal["localhost", "subnet"] = "localhost"
    arm: Arm
    gripper: Gripper
    cameras: dict[Name, Camera]
    workspace: Workspace
    limits: Limits = Limits()
    signals: Signals = Signals()
    compliance: Compliance | None = None

    @model_validator(mode="after")
    def _compliance_is_watched(self) -> "Robot":
        if self.compliance and not self.signals.wrench:
            raise ValueError("compliance needs signals.wrench, the topic of the sensor that the controller reads")
        if self.compliance and (refusal := self.arm.why_not_poses("compliance")):
            raise ValueError(f"{refusal}. Leave the section out")
        return self

    @property
    def joint_states_topics(self) -> set[str]:
        return {self.arm.joint_states_topic, self.gripper.joint_states_topic or self.arm.joint_states_topic}

    def chained_controllers(self, resolve: Callable[[str], str] = str) -> dict[str, dict[str, Any]]:
        """The parameters that `compliance` needs of the two controllers, by their nodes' names after `resolve`."""
        if self.compliance is None:
            return {}
        below = resolve(self.compliance.controller)
        commanded = [f"{below.rpartition('/')[2]}/{joint}" for joint in self.arm.joints]
        above = {"command_joints": commanded, "interpolate_from_desired_state": True}
        return {
            below: self.compliance.parameters(self.arm, self.signals.wrench_payload),
            resolve(self.arm.trajectory_topic).rpartition("/")[0]: above,
        }

    def with_delays(self, camera: float, arm: float, gripper: float) -> "Robot":
        """The same robot with longer latencies."""

        def later(part: Any, delay: float) -> Any:
            return part.model_copy(update={"latency": part.latency + delay})

        cameras = {name: later(part, camera) for name, part in self.cameras.items()}
        parts = {"arm": later(self.arm, arm), "gripper": later(self.gripper, gripper), "cameras": cameras}
        return self.model_copy(update=parts)

    def with_urdf(self, path: Path) -> "Robot":
        return self.model_copy(update={"arm": self.arm.model_copy(update={"urdf": path})})

    def camera(self, name: str) -> Camera:
        if name not in self.cameras:
            raise AmiError(
                f"a camera named '{name}' is needed, and the robot file has: {', '.join(self.cameras) or 'none'}. "
                "Add or rename it under 'cameras'."
            )
        return self.cameras[name]


def load_robot(name: str | Path = "sim") -> Robot:
    """A shipped robot by its name, or a robot file by its path."""
    return read_yaml(config_file("robot", str(name)), Robot)
