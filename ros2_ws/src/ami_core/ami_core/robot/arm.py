"""The arm: its kinematic chain, its collision shape and its driver's topics."""

from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from ami_core.common.settings_files import LocalPath, Strict
from ami_core.robot.fields import CellPoint, Latency, Placement, ToolLength, Topic

POSE_JOINTS = 6
"""The joints that an arm needs to give its TCP any position and orientation."""


class Capsule(Strict):
    """Everything within `radius` of a line that is fixed in one of the URDF's links."""

    link: str
    start: CellPoint
    end: CellPoint
    radius: ToolLength


class Arm(Strict):
    urdf: LocalPath
    """A file, or an absolute topic that ends in /robot_description."""
    base_frame: str
    flange_frame: str
    joints: Annotated[tuple[str, ...], Field(min_length=5, max_length=7)]
    home: tuple[float, ...]
    """Radians, in the order of `joints`."""
    tcp: Placement
    trajectory_topic: Topic
    joint_states_topic: Topic = "/joint_states"
    latency: Latency = 0.03
    """Seconds from a command to the arm's motion."""
    shape: Annotated[tuple[Capsule, ...], Field(max_length=64)] = ()
    """The collision shape. By default, capsules from each joint to the next."""

    @model_validator(mode="after")
    def _consistent(self) -> "Arm":
        if len(set(self.joints)) != len(self.joints):
            raise ValueError("a joint is named twice")
        if len(self.home) != len(self.joints):
            raise ValueError(f"home has {len(self.home)} angles for {len(self.joints)} joints")
        if max(map(abs, self.home)) > 2 * np.pi:
            raise ValueError("home has an angle past a full turn. Give radians, not degrees")
        return self

    @property
    def reaches_any_pose(self) -> bool:
        return len(self.joints) >= POSE_JOINTS

    def why_not_poses(self, what: str) -> str | None:
        """The refusal of `what`, which needs a full pose, or None if this arm has the joints for that."""
        if self.reaches_any_pose:
            return None
        return f"{what} needs a full pose, which an arm of {len(self.joints)} joints cannot reach"

    @property
    def flange_rotation_in_tcp(self) -> np.ndarray:
        """(3, 3): the TCP's rotation in the base frame, times this, is the flange's."""
        return self.tcp.matrix()[:3, :3].T

    @property
    def urdf_topic(self) -> str | None:
        return str(self.urdf) if self.urdf.name == "robot_description" and not self.urdf.is_file() else None
