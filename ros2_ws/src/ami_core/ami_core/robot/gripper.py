"""The gripper: its driver, its widths and its fingers."""

from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator, model_validator

from ami_core.common.settings_files import Strict
from ami_core.robot.fields import Latency, ToolLength, Topic, metres


class Gripper(Strict):
    """A parallel gripper or a hinged jaw. Its fingers close along the TCP's x axis and point along its z axis."""

    name: str
    joint: str
    joint_states_topic: Topic | None = None
    """By default, the arm's."""
    command_topic: Topic | None = None
    """A Float64MultiArray topic that takes the joint's value."""
    action: Topic | None = None
    """In place of `command_topic`: a GripperCommand or ParallelGripperCommand action."""
    max_effort: Annotated[float, Field(gt=0, le=500)] = 40.0
    deadband: Annotated[float, Field(ge=0), metres(0.05)] = 0.002
    """An action gets a new goal only when the width has changed by this much."""
    squeeze: Annotated[float, Field(ge=0), metres(0.05)] | None = None
    """How much further to close than the policy asks, if it was trained on measured widths."""
    binary: bool = False
    """Send only open and close, for a driver that cannot follow a stream of goals."""
    width_map: Annotated[tuple[tuple[float, float], ...], Field(min_length=2)]
    """Rows of (width, the joint's value at that width), by rising width."""
    finger_thickness: ToolLength
    finger_breadth: ToolLength
    finger_overhang: Annotated[float, Field(ge=0), metres(0.5)]
    """How far the fingertips reach past the TCP."""
    finger_length: ToolLength = 0.07
    radius: ToolLength = 0.045
    """Of the collision cylinder around the gripper's body, from the flange to the fingers."""
    breadth: ToolLength | None = None
    """Of a body that is wider than that cylinder, along the fingers' travel."""
    latency: Latency = 0.0

    @model_validator(mode="after")
    def _one_interface(self) -> "Gripper":
        if (self.command_topic is None) == (self.action is None):
            raise ValueError("give either 'command_topic' or 'action'")
        return self

    @field_validator("width_map")
    @classmethod
    def _invertible(cls, rows: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        widths, values = np.diff(rows, axis=0).T
        if (widths <= 0).any() or not ((values > 0).all() or (values < 0).all()):
            raise ValueError("widths must rise from row to row, and the joint's values all rise or all fall")
        if rows[0][0] < 0 or rows[-1][0] > 0.5:
            raise ValueError("widths must lie between 0 and 0.5. Give metres, not millimetres")
        return rows

    @property
    def stroke(self) -> float:
        return self.width_map[-1][0]

    def to_joint(self, width: float) -> float:
        widths, values = zip(*self.width_map, strict=True)
        return float(np.interp(width, widths, values))

    def to_width(self, value: float) -> float:
        values, widths = zip(*sorted(row[::-1] for row in self.width_map), strict=True)
        return float(np.interp(value, values, widths))

    def squeezed(self, widths: np.ndarray, open_width: float) -> np.ndarray:
        """The widths less `squeeze`, except near `open_width`, where a policy that copies its width creeps shut."""
        return widths - np.clip(0.9 * open_width - widths, 0, self.squeeze or 0)

    def fingertip_corners(self) -> np.ndarray:
        """The open fingertips' outer corners (4, 3) in the TCP frame: at any other width the tips lie between these."""
        x, y = self.stroke / 2 + self.finger_thickness, self.finger_breadth / 2
        return np.array(list(product((-x, x), (-y, y), (self.finger_overhang,))))
