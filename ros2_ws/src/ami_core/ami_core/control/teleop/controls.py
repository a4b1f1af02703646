"""The input file, which maps a device's axes and buttons to motions and commands, and the device's live state."""

from collections.abc import Sequence
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Strict, Versioned
from ami_core.robot import Robot
from ami_core.robot.fields import Topic, metres, radians

Direction = Literal["x", "y", "z", "roll", "pitch", "yaw"]
Button = Literal["deadman", "gripper", "start", "save", "fail", "discard", "home"]
Index = Annotated[int, Field(ge=0, le=63)]

SILENCE = 0.15
"""Seconds without a message after which a device counts as lost: three of joy_node's repeats.

An unplugged device sends no final zero.
"""


class Control(Strict):
    axis: Index | None = None
    invert: bool = False
    buttons: tuple[Index, Index] | None = None
    """In place of `axis`: the one for plus, and the one for minus."""

    @model_validator(mode="after")
    def _one_kind(self) -> "Control":
        if (self.axis is None) == (self.buttons is None):
            raise ValueError("give either 'axis' or 'buttons'")
        return self


class Leader(Strict):
    """A small arm that the operator moves, whose joint angles mean the same as the robot's."""

    topic: Topic
    joints: tuple[str, ...] = ()
    """Its names for `arm.joints`, in their order. By default, the same names."""
    gripper: str | None = None
    """The joint of its trigger. By default, the gripper's."""
    gripper_range: tuple[float, float] | None = None
    """That joint's values when closed and when open. By default, `gripper.width_map` applies."""
    velocity: Annotated[PositiveFloat, radians(3, "rad/s")] = 1.0

    @model_validator(mode="after")
    def _is_usable(self) -> "Leader":
        if self.gripper_range and self.gripper_range[0] == self.gripper_range[1]:
            raise ValueError("gripper_range has one value twice. Give it when closed, and when open")
        if len(set(self.joints)) != len(self.joints):
            raise ValueError("a joint is named twice")
        return self


class Controls(Versioned):
    topic: Topic
    repeats: bool = True
    """False for a device that is silent while it is centred."""
    frame: Literal["base", "tool"] = "base"
    speed: Annotated[PositiveFloat, metres(0.5, "m/s")] = 0.12
    turn_rate: Annotated[PositiveFloat, radians(2, "rad/s")] = 0.4
    deadzone: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    motion: dict[Direction, Control] = Field(default_factory=dict)
    pose_topic: Topic | None = None
    """In place of `motion`: a PoseStamped, in axes like the base's, that the TCP copies while the dead-man is held."""
    leader: Leader | None = None
    """In place of `motion`: the arm copies its joint angles while the dead-man is held."""
    buttons: dict[Button, Index]

    @model_validator(mode="after")
    def _is_safe(self) -> "Controls":
        if "deadman" not in self.buttons:
            raise ValueError("buttons must name a 'deadman'. Nothing moves without one")
        if len(set(self.buttons.values())) != len(self.buttons):
            raise ValueError("one button has two jobs. Give each its own")
        if sum(map(bool, (self.motion, self.pose_topic, self.leader))) != 1:
            raise ValueError("give either 'motion', 'pose_topic' or 'leader'")
        return self

    def require_suits(self, robot: Robot) -> None:
        if (leader := self.leader) is None:
            if refusal := robot.arm.why_not_poses("steering the TCP"):
                raise AmiError(f"{refusal}. Use a leader arm, as in input:=leader.")
        elif len(leader.joints) not in (0, joints := len(robot.arm.joints)):
            raise AmiError(
                f"the input file's leader.joints has {len(leader.joints)} names, and the arm {joints} joints."
            )
        elif leader.topic.lstrip("/") in {topic.lstrip("/") for topic in robot.joint_states_topics}:
            raise AmiError(f"the input file's leader.topic is the robot's own {leader.topic}. Give the leader another.")


class Pad:
    """The state of one joystick, gamepad or 3D mouse. An axis or button that a message lacks counts as released."""

    def __init__(self, controls: Controls) -> None:
        self.controls = controls
        self.twist = np.zeros(6)
        self._down: set[Button] = set()
        self._heard = -np.inf

    def add(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> list[Button]:
        """Update `twist` (m/s, then rad/s) from a Joy message, and return the buttons that were newly pressed."""
        controls, pressed, tilts = self.controls, {i for i, value in enumerate(buttons) if value}, dict(enumerate(axes))

        def value(control: Control) -> float:
            if control.buttons:
                return (control.buttons[0] in pressed) - (control.buttons[1] in pressed)
            return tilts.get(control.axis or 0, 0.0) * (-1 if control.invert else 1)

        raw = np.array(
            [value(controls.motion[name]) if name in controls.motion else 0.0 for name in get_args(Direction)]
        )
        raw = np.where(np.isfinite(raw), raw, 0).clip(-1, 1)
        shares = np.sign(raw) * (np.abs(raw) - controls.deadzone).clip(min=0) / (1 - controls.deadzone)
        self.twist = shares * np.repeat([controls.speed, controls.turn_rate], 3)
        before, self._down = self._down, {name for name, index in controls.buttons.items() if index in pressed}
        self._heard = now
        return [name for name in controls.buttons if name in self._down - before]

    def is_lost(self, now: float) -> bool:
        """Whether the device fell silent while its dead-man button was held."""
        should_speak = self.controls.repeats or not self.controls.motion or self.twist.any()
        return "deadman" in self._down and bool(should_speak) and abs(now - self._heard) > SILENCE

    def is_held(self, now: float) -> bool:
        return "deadman" in self._down and not self.is_lost(now)
