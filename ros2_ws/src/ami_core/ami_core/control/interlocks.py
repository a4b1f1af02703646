"""Interlocks: the signals from the driver and the operator that forbid motion."""

from ami_core.robot import Robot
from ami_core.robot.joint_states import Series, StaleData

SAFETY_STOPS = {3: "a protective stop", 5: "a safeguard stop", 6: "an emergency stop", 7: "an emergency stop"}
NORMAL_MODES = (1, 2)
"""Normal and reduced, in ur_dashboard_msgs/SafetyMode."""
STOPPED_SCALING = 1.0
"""In percent. A UR's slider goes no lower than 2, so less than this is a pause or a safety stop."""
WIND_UP = " Stop the program there and start it afresh. Do not resume it: the admittance controller has wound up."


class Interlocks:
    def __init__(self, robot: Robot) -> None:
        self._signals, self._limits = robot.signals, robot.limits
        self._after_a_pause = WIND_UP if robot.compliance else ""
        self.emergency_stop = False
        self.program_running: bool | None = None
        self.safety_mode: int | None = None
        self.rival: str | None = None
        """A description of another publisher of trajectories or chunks, if there is one."""
        self.scaling = Series(f"speed scaling values on {robot.signals.speed_scaling}")
        self.wrench = Series(f"wrenches on {robot.signals.wrench}")

    def problems(self, now: float) -> list[str]:
        """Every reason why the arm may not move, the most serious first."""
        return [*self._takeovers(now), *self._stops(now)]

    def taken_over(self, now: float) -> str | None:
        """Why the robot is not executing trajectories at full speed, or None. A new one would make its command jump."""
        return next(iter(self._takeovers(now)), None)

    def must_stop(self, now: float) -> str | None:
        """Why the arm must brake although the controller still executes trajectories, or None."""
        return next(iter(self._stops(now)), None)

    def _takeovers(self, now: float) -> list[str]:
        causes = []
        if self.safety_mode not in (None, *NORMAL_MODES):
            stop = SAFETY_STOPS.get(self.safety_mode, f"safety mode {self.safety_mode}")
            causes.append(f"the robot is in {stop}. Clear it on the pendant.{self._after_a_pause}")
        if self.program_running is False:
            causes.append("the robot's External Control program is not running. Start the program on the pendant.")
        elif self._signals.program_running and self.program_running is None:  # It is published only on a change.
            causes.append(
                f"the robot's External Control program has not run yet: {self._signals.program_running} is silent. "
                "Start the program on the pendant."
            )
        if self._signals.speed_scaling:
            try:
                percent = self.scaling.newest(now, self._limits.joint_state_timeout)[1][0]
            except StaleData as error:
                return [*causes, str(error)]
            if percent < STOPPED_SCALING:
                causes.append(
                    "the robot's speed scaling is 0%: it is paused, or in a protective or safeguard stop. "
                    f"See the pendant.{self._after_a_pause}"
                )
            elif percent < self._limits.speed_scaling:
                causes.append(
                    f"the robot's speed scaling is {percent:.0f}%. Set the slider to 100%, and slow down with speed:="
                )
        return causes

    def _stops(self, now: float) -> list[str]:
        causes = ["the e-stop topic is set. Publish false on it to release it."] * self.emergency_stop
        if self.rival:
            causes.append(self.rival)
        if self._signals.wrench:
            try:
                self.wrench.newest(now, self._limits.joint_state_timeout)
            except StaleData as error:
                causes.append(str(error))
        return causes
