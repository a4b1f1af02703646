"""The robot file's safety sections: the limits, the workspace and the driver's signals."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ami_core.common import poses
from ami_core.common.names import Name
from ami_core.common.settings_files import Strict
from ami_core.robot.fields import CellPoint, ToolPoint, Topic, metres, radians, seconds

GRAVITY = 9.81


class Limits(Strict):
    velocity: Annotated[PositiveFloat, radians(6.3, "rad/s")] = 1.5
    acceleration: Annotated[PositiveFloat, radians(50, "rad/s²")] = 8.0
    jerk: Annotated[PositiveFloat, radians(10_000, "rad/s³")] = 100.0
    homing_velocity: Annotated[PositiveFloat, radians(1, "rad/s")] = 0.3
    home_tolerance: Annotated[PositiveFloat, radians(0.1)] = 0.005
    jog_speed: Annotated[PositiveFloat, metres(0.25, "m/s")] = 0.05
    tcp_speed: Annotated[PositiveFloat, metres(5, "m/s")] = 1.0
    tcp_turn_rate: Annotated[PositiveFloat, radians(10, "rad/s")] = 3.0
    jump_distance: Annotated[PositiveFloat, metres(1)] = 0.15
    jump_angle: Annotated[PositiveFloat, radians(3.15)] = 0.6
    tracking_error: Annotated[PositiveFloat, radians(1)] = 0.1
    singularity: Annotated[float, Field(ge=0, le=0.2)] = 0.02
    """The least singular value of the TCP's Jacobian: about 3° from a straight wrist on a UR5e."""
    force: Annotated[float, Field(gt=0, le=1000)] = 80.0
    pull: Annotated[float, Field(gt=0, le=1000)] = 1000.0
    """Newtons along the sensor's z axis, away from the flange. A jam reaches this long before `force`."""
    torque: Annotated[float, Field(gt=0, le=200)] = 15.0
    back_off: Annotated[float, Field(ge=0), metres(0.1)] = 0.0
    """How far the TCP may retrace its path after a force stop."""
    retry_after_force_stop: bool = False
    """Whether a task's retry may clear a force stop by itself."""
    speed_scaling: Annotated[float, Field(ge=50, le=100)] = 99.5
    """The least percentage on the pendant's speed slider. A stream of trajectories would defeat a lower one."""
    clock_skew: Annotated[PositiveFloat, seconds(0.05)] = 0.02
    joint_state_timeout: Annotated[PositiveFloat, seconds(2)] = 0.25
    image_timeout: Annotated[PositiveFloat, seconds(2)] = 0.3
    chunk_timeout: Annotated[PositiveFloat, seconds(5)] = 0.3
    hold_timeout: Annotated[PositiveFloat, seconds(600)] = 2.0


class Box(Strict):
    """Aligned with the base frame's axes."""

    lower: CellPoint
    upper: CellPoint

    @model_validator(mode="after")
    def _ordered(self) -> "Box":
        if min(np.subtract(self.upper, self.lower)) <= 0:
            raise ValueError("upper must exceed lower on every axis")
        return self


class Workspace(Box):
    """A box for the TCP, and what the whole robot keeps clear of. The base frame's z must point up."""

    table_height: Annotated[float, metres(3)]
    """Where the table's plane meets the base's z axis."""
    table_slope: tuple[Annotated[float, Field(ge=-0.2, le=0.2)], Annotated[float, Field(ge=-0.2, le=0.2)]] = (0, 0)
    """Its rise for each metre of x, and of y."""
    keep_out: Annotated[dict[Name, Box], Field(max_length=32)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_room(self) -> "Workspace":
        if min(np.subtract(self.upper, self.lower)) < 0.02 or self.table_height >= self.upper[2]:
            raise ValueError("upper must exceed lower by 2 cm or more on every axis, and lie above the table")
        return self

    def height_above_table(self, points: np.ndarray) -> np.ndarray:
        return points[..., 2] - self.table_height - points[..., :2] @ self.table_slope


class Payload(Strict):
    """A mass on the flange, in kilograms, and its centre in the flange's frame."""

    mass: Annotated[float, Field(ge=0, le=50)]
    centre_of_mass: ToolPoint = (0, 0, 0)

    def wrench(self, flange_rotation: np.ndarray) -> np.ndarray:
        """Its weight as a force and a torque in the flange's frame, whose rotation in the base frame is given."""
        force = -GRAVITY * self.mass * flange_rotation[2]
        return np.concatenate([force, poses.cross(np.array(self.centre_of_mass), force)])


class Signals(Strict):
    """The driver's status and sensor topics. Each that is named must have published before the arm starts."""

    speed_scaling: Topic | None = None
    program_running: Topic | None = None
    safety_mode: Topic | None = None
    wrench: Topic | None = None
    wrench_payload: Payload | None = None
    """The tool, for a sensor whose readings still hold its weight. A UR takes that out itself."""
    imu: Topic | None = None
    """It is required only by a policy with `imu` in its state."""
