"""The load on the wrist: the sensor's wrench, less the tool's weight and one unloaded baseline."""

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, Series, StaleData
from ami_core.robot.kinematics import Kinematics

WINDOW = np.linspace(-0.02, 0, 5)
"""A reading is the mean over these times, so that one noisy sample stops nothing."""
SINCE_LAST_TICK = np.linspace(-0.05, 0, 6)
"""The limits apply to each of these readings, so that no blow passes between two ticks."""
UNITS = {"force": "N", "pull": "N", "torque": "N·m"}
CONTACT = 0.2
"""A load past this share of its limit is a contact."""
ESCAPE_MARGIN = 0.1
"""The share of each limit by which an operator who steers out of a contact may add to its load."""


class WristLoad:
    """Reading it raises StaleData where the wrench or the joint states are late."""

    def __init__(self, robot: Robot, kinematics: Kinematics, measured: JointStates, wrench: Series) -> None:
        self._robot, self._kinematics, self._measured, self._wrench = robot, kinematics, measured, wrench
        self._flange_in_tcp = robot.arm.flange_rotation_in_tcp
        self._limits = np.array([getattr(robot.limits, name) for name in UNITS])
        self._baseline: np.ndarray | None = None
        self._escape: np.ndarray | None = None
        """The raised limits of an escape. They are granted once, and not again until the load is gone."""
        self._allowed = self._limits

    def zero(self, now: float) -> None:
        """Take the present reading as that of a tool that touches nothing."""
        if not self._robot.signals.wrench:
            raise AmiError("the robot file names no signals.wrench, so there is no sensor to zero.")
        self._baseline, self._escape = self._readings(now)[-1], None

    def external(self, now: float) -> np.ndarray:
        """Force (N) and torque (N·m) on the tool, in the flange's frame. Zero until there is a baseline."""
        return self._externals(now)[-1]

    def arm(self, now: float, escaping: bool) -> None:
        """Set the limits of a new motion, or refuse it. The first one takes the baseline."""
        if self._robot.signals.wrench and self._baseline is None:
            self.zero(now)
        needed = self._loads(now) + ESCAPE_MARGIN * self._limits
        if (needed <= self._limits).all():
            self._escape = None
        elif escaping and self._escape is None:
            self._escape = np.maximum(self._limits, needed)
        self._allowed = self._escape if escaping and self._escape is not None else self._limits
        if overload := self.overload(now):
            advice = "Guide the arm clear in freedrive" if escaping else "Jog or guide the arm clear"
            raise AmiError(f"{overload} {advice}. If it touches nothing, the sensor has drifted: call 'zero'.")

    def overload(self, now: float) -> str | None:
        """A sentence with the load that is too high and its limit, if there is one."""
        loads = self._loads(now)
        if (loads + 2 * ESCAPE_MARGIN * self._limits <= self._limits).all():
            self._allowed, self._escape = self._limits, None
        for (name, unit), load, allowed, limit in zip(UNITS.items(), loads, self._allowed, self._limits, strict=True):
            if load > allowed:
                return f"the {name} at the wrist is {load:.0f} {unit}, past limits.{name} of {limit:g} {unit}."
        return None

    def share(self, now: float) -> np.ndarray:
        """`external` in units of limits.force and limits.torque."""
        return self.external(now) / self._limits[[0, 0, 0, 2, 2, 2]]

    def in_contact(self, now: float) -> bool:
        """False, too, where the readings are late."""
        try:
            return bool((self._loads(now) > CONTACT * self._limits).any())
        except StaleData:
            return False

    def _loads(self, now: float) -> np.ndarray:
        """The recent peak of each load in `UNITS`."""
        forces, torques = self._externals(now).reshape(-1, 2, 3).swapaxes(0, 1)
        return np.max([np.linalg.norm(forces, axis=1), forces[:, 2], np.linalg.norm(torques, axis=1)], axis=1)

    def _externals(self, now: float) -> np.ndarray:
        return np.zeros((1, 6)) if self._baseline is None else self._readings(now) - self._baseline

    def _readings(self, now: float) -> np.ndarray:
        """(N, 6), the newest last."""
        stamp, _ = self._wrench.newest(now, self._robot.limits.joint_state_timeout)
        readings = self._wrench.at(stamp + SINCE_LAST_TICK[:, None] + WINDOW).mean(axis=1)
        if payload := self._robot.signals.wrench_payload:
            tcp = self._kinematics.forward(self._measured.newest(now)[1])
            readings -= payload.wrench(tcp[:3, :3] @ self._flange_in_tcp)
        return readings
