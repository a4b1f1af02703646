"""The robot file's `compliance` section, and the parameters of ros2_control's admittance_controller that it implies."""

import math
from typing import Annotated, Any

from pydantic import Field, model_validator

from ami_core.common.settings_files import Strict
from ami_core.robot.arm import Arm
from ami_core.robot.fields import Topic, metres
from ami_core.robot.safety import GRAVITY, Payload

INERTIA_SECONDS = 0.005
"""The virtual mass over the damping. More makes contact bounce, and under a control period the integration rings."""
SHORTEST_TIME_CONSTANT = 0.1
"""The spring acts on the measured pose, so it must be slow beside the servos' lag."""
SENSOR_FILTER = 0.5
"""The newest reading's share in the controller's wrench. Its default, 0.05, adds 40 ms of lag."""
JOINT_DAMPING = 5.0
"""In 1/s. It slows the joint motions that barely move the tool, as near a singularity."""
INVERSE_DAMPING = 0.0005
"""Of the Jacobian's inverse. The controller's default, 0.01, makes the tool yield off the line of the force."""


class Compliance(Strict):
    """The tool yields to force as a damped spring, equally in every direction. It does not yield to torque."""

    controller: Topic
    """The admittance controller's node."""
    stiffness: Annotated[float, Field(ge=500, le=20_000)] = 3000.0
    """In N/m."""
    damping: Annotated[float, Field(ge=300, le=10_000)] = 1000.0
    """In N·s/m."""
    max_deflection: Annotated[float, Field(ge=0.005), metres(0.1)] = 0.03
    """How far a load may push the tool from its plan before the executor stops."""

    @model_validator(mode="after")
    def _is_damped(self) -> "Compliance":
        if self.damping < (least := SHORTEST_TIME_CONSTANT * self.stiffness):
            raise ValueError(f"a stiffness of {self.stiffness:g} N/m needs a damping of {least:g} N·s/m or more")
        return self

    @property
    def time_constant(self) -> float:
        """Seconds in which the deflection covers 63% of a change."""
        return self.damping * (1 + INERTIA_SECONDS * JOINT_DAMPING) / self.stiffness

    def parameters(self, arm: Arm, payload: Payload | None) -> dict[str, Any]:
        """The admittance controller's parameters that decide how it moves, by their ROS names.

        The rotations are not selected, so they ignore torque. The controller still holds them with a spring, which
        gets the same numbers so that every joint settles at one pace.
        """
        mass = INERTIA_SECONDS * self.damping
        return {
            "joints": list(arm.joints),
            "kinematics.base": arm.base_frame,
            "kinematics.tip": arm.flange_frame,
            "kinematics.alpha": INVERSE_DAMPING,
            "ft_sensor.frame.id": arm.flange_frame,
            "ft_sensor.filter_coefficient": SENSOR_FILTER,
            "control.frame.id": arm.base_frame,
            "fixed_world_frame.frame.id": arm.base_frame,
            "gravity_compensation.CoG.force": GRAVITY * payload.mass if payload else 0.0,
            "admittance.selected_axes": [True] * 3 + [False] * 3,
            "admittance.stiffness": [self.stiffness] * 6,
            "admittance.mass": [mass] * 6,
            "admittance.damping_ratio": [self.damping / (2 * math.sqrt(mass * self.stiffness))] * 6,
            "admittance.joint_damping": JOINT_DAMPING,
        }
