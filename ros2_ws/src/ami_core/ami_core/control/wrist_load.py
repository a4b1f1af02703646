"""The external load at the wrist (the sensor's wrench, less the tool's weight and a tare), and its limits."""

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.control.escape import ESCAPE_MARGIN, EscapeLimits
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, Series, StaleData
from ami_core.robot.kinematics import Kinematics

WINDOW = np.linspace(-0.02, 0, 5)
"""Offsets (s) of a moving average, so that one noisy sample does not stop the arm."""
SINCE_LAST_TICK = np.linspace(-0.05, 0, 6)
"""Offsets (s) at which that average is checked, so that an impact between two ticks is not missed."""
UNITS = {"force": "N", "pull": "N", "torque": "N·m"}
"""The limited loads: the force's norm, its component along the flange's +z, and the torque's norm."""
CONTACT = 0.2
"""A load over this fraction of its limit counts as contact."""


class WristLoad:
    """Reading the load raises StaleData if the wrench or the joint states are late."""

    def __init__(self, robot: Robot, kinematics: Kinematics, measured: JointStates, wrench: Series) -> None:
        self._robot, self._kinematics, self._measured, self._wrench = robot, kinematics, measured, wrench
        self._flange_in_tcp = robot.arm.flange_rotation_in_tcp
        self._limits = np.array([getattr(robot.limits, name) for name in UNITS])
        self._baseline: np.ndarray | None = None
        self._escape = EscapeLimits(self._limits)

    def zero(self, now: float) -> None:
        """Tare the sensor: the present reading becomes the baseline."""
        if not self._robot.signals.wrench:
            raise AmiError("the robot file names no signals.wrench, so there is no sensor to zero.")
        self._baseline = self._readings(now)[-1]
        self._escape.restore()

    def external(self, now: float) -> np.ndarray:
        """Force (N) and torque (N·m) on the tool, in the flange's frame. Zero until there is a baseline."""
        return self._externals(now)[-1]

    def begin_motion(self, now: float, escaping: bool) -> None:
        """Set the load limits for a new motion, and raise AmiError if one is exceeded.

        The first motion tares the sensor.
        """
        if self._robot.signals.wrench and self._baseline is None:
            self.zero(now)
        self._escape.begin_motion(self._loads(now), escaping)
        if overload := self.overload(now):
            advice = "Guide the arm clear in freedrive" if escaping else "Jog or guide the arm clear"
            raise AmiError(f"{overload} {advice}. If it touches nothing, the sensor has drifted: call 'zero'.")

    def overload(self, now: float) -> str | None:
        """The fault's text if a load is over its limit, or None. It also ends an escape that is complete."""
        loads = self._loads(now)
        if (loads + 2 * ESCAPE_MARGIN * self._limits <= self._limits).all():
            self._escape.restore()
        exceeded = loads > self._escape.allowed
        for (name, unit), load, limit, is_over in zip(UNITS.items(), loads, self._limits, exceeded, strict=True):
            if is_over:
                return f"the {name} at the wrist is {load:.0f} {unit}, past limits.{name} of {limit:g} {unit}."
        return None

    def measured(self, now: float) -> dict[str, float]:
        """Each load in `UNITS`, for display. It is empty before the sensor is tared, and while readings are stale."""
        try:
            return {} if self._baseline is None else dict(zip(UNITS, self._loads(now).tolist(), strict=True))
        except StaleData:
            return {}

    def share(self, now: float) -> np.ndarray:
        """`external` (6,), divided by limits.force and limits.torque."""
        return self.external(now) / self._limits[[0, 0, 0, 2, 2, 2]]

    def in_contact(self, now: float) -> bool:
        """Whether any load is over `CONTACT` times its limit. False if the readings are stale."""
        try:
            return bool((self._loads(now) > CONTACT * self._limits).any())
        except StaleData:
            return False

    def _loads(self, now: float) -> np.ndarray:
        """(3,): the peak of each load in `UNITS` since the last tick."""
        forces, torques = self._externals(now).reshape(-1, 2, 3).swapaxes(0, 1)
        return np.max([np.linalg.norm(forces, axis=1), forces[:, 2], np.linalg.norm(torques, axis=1)], axis=1)

    def _externals(self, now: float) -> np.ndarray:
        return np.zeros((1, 6)) if self._baseline is None else self._readings(now) - self._baseline

    def _readings(self, now: float) -> np.ndarray:
        """(N, 6): the filtered, payload-compensated wrench at `SINCE_LAST_TICK`, the newest last."""
        stamp, _ = self._wrench.newest(now, self._robot.limits.joint_state_timeout)
        readings = self._wrench.at(stamp + SINCE_LAST_TICK[:, None] + WINDOW).mean(axis=1)
        if payload := self._robot.signals.wrench_payload:
            tcp = self._kinematics.forward(self._measured.newest(now)[1])
            readings -= payload.wrench(tcp[:3, :3] @ self._flange_in_tcp)
        return readings
