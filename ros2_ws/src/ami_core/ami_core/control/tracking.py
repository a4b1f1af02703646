"""Checks that the controller and the arm follow the plan.

A trajectory controller acknowledges nothing. If messages are lost, it brakes along an older trajectory, and the next
one to arrive makes its command jump. So the plan is compared with the controller's state, or else with the joint
states, before each trajectory is sent.
"""

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.control.deflection import Deflection
from ami_core.control.plan import Plan
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, Series, StaleData

REST_VELOCITY = 0.02
REST_SECONDS = 0.1
MAX_STATE_AGE = 0.03
"""Seconds, beyond limits.clock_skew, after which the controller's state is too old to confirm that it follows."""
COMMAND_TIMES = np.linspace(-0.006, 0.006, 5)
"""Time offsets (s) over which the plan is compared, since a controller's stamps can be a few cycles off."""
COMMAND_TOLERANCES = 2e-4, 0.02
"""In rad and rad/s."""
VELOCITY_SECONDS = 0.02
LATENCY_MARGIN = 0.1
"""Seconds by which the arm may lag beyond `arm.latency`, which may not have been calibrated yet."""
DRIFT_GAP, DRIFT_VELOCITY, DRIFT_SHARE = 0.01, 0.03, 0.4
"""The arm has drifted if its position error (rad) and velocity error (rad/s, and relative) all exceed these."""
COASTING_GAP, COASTING_TIMES = 0.002, np.linspace(-0.012, 0.012, 5)
"""After a clock step, this error (rad) at all these offsets (s) means coasting. A false alarm costs only a halt."""


class Tracking:
    def __init__(self, robot: Robot, measured: JointStates, deflection: Deflection | None = None) -> None:
        self._robot, self._measured, self.deflection = robot, measured, deflection
        self.controller = Series("controller states")
        """The trajectory controller's own reference, where it publishes one: each joint's position, then velocity."""
        self.expects_controller = False
        """Whether something offers that state, even if none has arrived. An inactive controller publishes nothing."""

    def measured_at(self, times: np.ndarray) -> np.ndarray:
        """The measured joints (N, J), in radians, less a compliant arm's deflection, to compare with commands."""
        joints = self._measured.arm.at(times)
        return joints - self.deflection.at(times) if self.deflection else joints

    def position(self) -> np.ndarray:
        return self.measured_at(np.array([self._measured.arm.last_stamp]))[0]

    def velocity(self, age: float = 0.0) -> np.ndarray:
        before, after = self.measured_at(self._measured.arm.last_stamp - age - np.array([VELOCITY_SECONDS, 0]))
        return (after - before) / VELOCITY_SECONDS

    def at_rest(self) -> bool:
        """Whether all joint states of the last `REST_SECONDS` agree. One outlier among them counts as motion."""
        recent = self._measured.arm.since(self._measured.arm.last_stamp - REST_SECONDS)[1]
        return bool(np.ptp(recent, axis=0).max() <= REST_VELOCITY * REST_SECONDS)

    def held_command(self, now: float) -> np.ndarray | None:
        """The position (J,) that the controller holds, or None if it publishes no state.

        Raises if inactive or moving.
        """
        if not (self.expects_controller or len(self.controller)):
            return None
        position, velocity = self._command(now)[1].reshape(2, -1)
        if np.abs(velocity).max() > COMMAND_TOLERANCES[1] / 10:
            raise AmiError("the trajectory controller is still running a trajectory. Try again once it is at rest.")
        return position

    def is_current(self, now: float) -> bool:
        """Whether the feedback is fresh enough to send another trajectory.

        It is false while the driver's clock may have stepped, and while the controller's state is overdue, as in a
        network outage that loses trajectories too.
        """
        limit, arm = MAX_STATE_AGE + self._robot.limits.clock_skew, self._measured.arm
        if arm.may_have_stepped or arm.last_stamp - now > limit:
            return False
        return not len(self.controller) or now - self.controller.last_stamp <= limit

    def controller_has_left(self, plan: Plan, now: float, clock_step: float = 0.0) -> str | None:
        """The fault's text if the controller's command differs from the plan, or None.

        Without the controller's state, this is inferred from the joint states. `clock_step` (s) is a step of the
        driver's clock since the plan was made.
        """
        if not len(self.controller):
            return self._coasting(plan, clock_step) if clock_step else self._drift(plan)
        stamp, command = self._command(now)
        planned = plan.sample(stamp - clock_step + COMMAND_TIMES)
        for actual, expected, tolerance in zip(command.reshape(2, -1), planned, COMMAND_TOLERANCES, strict=True):
            if (gaps := _outside(actual, expected)).max() > tolerance:
                return (
                    f"the controller's command for {self._robot.arm.joints[gaps.argmax()]} has left the plan. "
                    "Messages were lost or late, or something else commands the controller."
                )
        return None

    def arm_has_left(self, plan: Plan) -> str | None:
        """The fault's text if a joint is further from the plan than limits.tracking_error, or None."""
        errors = self._errors(plan)
        return self._describe(errors) if errors.max() > self._robot.limits.tracking_error else None

    def _drift(self, plan: Plan) -> str | None:
        """Detect a departure from the plan in the joint states, which show it later than the command does."""
        errors = self._errors(plan)
        if DRIFT_GAP < errors.max() <= self._robot.limits.tracking_error:
            ages, velocity = np.linspace(self._robot.arm.latency + LATENCY_MARGIN, 0, 16), self.velocity()
            planned = plan.sample(self._measured.arm.last_stamp - ages)[1]
            nearest = np.clip(velocity, planned.min(axis=0), planned.max(axis=0))
            errors *= np.abs(velocity - nearest) > np.maximum(DRIFT_VELOCITY, DRIFT_SHARE * np.abs(nearest))
        return self._describe(errors) if errors.max() > DRIFT_GAP else None

    def _coasting(self, plan: Plan, clock_step: float) -> str | None:
        times = self._measured.arm.last_stamp - clock_step - self._robot.arm.latency + COASTING_TIMES
        errors = _outside(self.position(), plan.sample(times)[0])
        return self._describe(errors) if errors.max() > COASTING_GAP else None

    def _errors(self, plan: Plan) -> np.ndarray:
        time = self._measured.arm.last_stamp - self._robot.arm.latency
        return np.abs(self.position() - plan.sample(np.array([time]))[0][0])

    def _describe(self, errors: np.ndarray) -> str:
        return (
            f"{self._robot.arm.joints[errors.argmax()]} is {errors.max():.2f} rad from its plan. Is the arm blocked or "
            "speed-scaled, is its controller inactive, or were messages lost?"
        )

    def _command(self, now: float) -> tuple[float, np.ndarray]:
        try:
            return self.controller.newest(now, self._robot.limits.joint_state_timeout)
        except StaleData:
            raise StaleData(
                "the trajectory controller's state is silent or late, so it may be inactive. "
                "See: ros2 control list_controllers"
            ) from None


def _outside(values: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """How far each value (J,) lies outside the range of its samples (N, J)."""
    return np.maximum(values - samples.max(axis=0), samples.min(axis=0) - values).clip(min=0)
