"""What the driver and the operator say about whether the arm may move."""

import numpy as np

from ami_core.errors import AmiError
from ami_core.joint_states import Series, StaleData
from ami_core.robot import Robot

SAFETY_STOPS = {3: "a protective stop", 5: "a safeguard stop", 6: "an emergency stop", 7: "an emergency stop"}
NORMAL_MODES = (1, 2)
"""Normal and reduced, in ur_dashboard_msgs/SafetyMode."""
WRENCH_WINDOW = np.linspace(-0.02, 0, 5)
"""A reading is the mean over these times, so that one noisy sample stops nothing."""
LOADS = {"force": "N", "pull": "N", "torque": "N·m"}
ESCAPE_MARGIN = 1.2


class Interlocks:
    def __init__(self, robot: Robot) -> None:
        self._signals, self._limits = robot.signals, robot.limits
        self.emergency_stop = False
        self.program_running: bool | None = None
        self.safety_mode: int | None = None
        self.scaling = Series(f"speed scaling values on {robot.signals.speed_scaling}")
        self.wrench = Series(f"wrenches on {robot.signals.wrench}")
        self._tare: np.ndarray | None = None
        self._allowed = self._usual = np.array([getattr(robot.limits, name) for name in LOADS])

    def arm(self, now: float, keep_tare: bool = False) -> None:
        """Refuse unless all is clear. With `keep_tare`, a load that is there already may only get lighter."""
        if cause := self.taken_over(now):
            raise AmiError(cause)
        self._allowed = self._usual
        if self._signals.wrench and keep_tare and self._tare is not None:
            self._allowed = np.maximum(self._allowed, ESCAPE_MARGIN * self._load(now))
        elif self._signals.wrench:
            self._tare = self._reading(now)
        if cause := self.must_stop(now):
            raise AmiError(cause)

    def taken_over(self, now: float) -> str | None:
        """Why the robot's controller no longer runs our trajectories at our pace. Any message would then jump."""
        if self.safety_mode not in (None, *NORMAL_MODES):
            stop = SAFETY_STOPS.get(self.safety_mode, f"safety mode {self.safety_mode}")
            return f"the robot is in {stop}. Clear it on the pendant."
        if self._signals.program_running and self.program_running is None:
            return f"nothing has arrived on {self._signals.program_running}. Check the driver."
        if self.program_running is False:
            return "the robot's External Control program is not running. Start it on the pendant."
        if self._signals.speed_scaling:
            try:
                percent = self.scaling.newest(now, self._limits.joint_state_timeout)[1][0]
            except StaleData as error:
                return str(error)
            if percent < self._limits.speed_scaling:
                return (
                    f"the robot's speed scaling is {percent:.0f}%. Set the slider to 100%, and slow down with speed:="
                )
        return None

    def must_stop(self, now: float) -> str | None:
        if self.emergency_stop:
            return "the e-stop topic is set. Publish false on it to release it."
        if not self._signals.wrench:
            return None
        try:
            load = self._load(now)
        except StaleData as error:
            return str(error)
        for (name, unit), value, allowed in zip(LOADS.items(), load, self._allowed, strict=True):
            if value > allowed:
                return f"the {name} at the wrist is {value:.0f} {unit}, past limits.{name}. Is something jammed?"
        return None

    def _load(self, now: float) -> np.ndarray:
        force, torque = (self._reading(now) - self._tare).reshape(2, 3)
        return np.array([np.linalg.norm(force), force[2], np.linalg.norm(torque)])

    def _reading(self, now: float) -> np.ndarray:
        stamp, _ = self.wrench.newest(now, self._limits.joint_state_timeout)
        return self.wrench.at(stamp + WRENCH_WINDOW).mean(axis=0)
