"""The link to the trajectory controller: where a stream begins, when it is given up, and what the arm does after it."""

from contextlib import suppress

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.control.deflection import Deflection
from ami_core.control.gate import Gate
from ami_core.control.guard import Guard
from ami_core.control.interlocks import Interlocks
from ami_core.control.plan import Planner, Trajectory
from ami_core.control.stream import Stream
from ami_core.control.tracking import VELOCITY_SECONDS, Tracking
from ami_core.robot import Robot
from ami_core.robot.joint_states import ClockStep, JointStates, StaleData
from ami_core.robot.kinematics import Kinematics

SETTLING = 0.4
"""After a command's end and the arm's latency, the time in which the servo closes the rest of its error."""
LONGEST_MESSAGE = 0.6
STILL = 2e-4
"""An idle arm that gets this much further from its last command has been moved by something else."""
FLIGHT = 0.015
"""A message may be in flight for this long."""
COASTING_VELOCITY = 0.002
MAX_HALTS = 3
HALT_SECONDS, HALT_SHARE = 0.15, 0.6
"""A halt takes at least this long, and this share of the acceleration limit at most."""
UNSTEADY_GAIN, UNSTEADY_SECONDS = 5.0, 0.36
"""An accelerating arm has another velocity by the time that the halt arrives. So the halt is lengthened, up to this
duration, by the time that it takes to brake this multiple of the velocity's latest change."""
SHORT_STEP = 0.14
"""After a clock step of fewer seconds, the controller jolts the arm back onto the plan. No velocity measured during
that jolt holds, so the halt waits until the clock has made up the step."""


class Link:
    def __init__(
        self, robot: Robot, kinematics: Kinematics, guard: Guard, interlocks: Interlocks, measured: JointStates
    ) -> None:
        self._robot, self._interlocks, self._measured = robot, interlocks, measured
        deflection = None
        if robot.compliance:
            deflection = Deflection(robot, robot.compliance, kinematics, measured, interlocks.wrench)
        self.tracking = Tracking(robot, measured, deflection)
        self._planner = Planner(robot.limits, kinematics)
        self._gate = Gate(robot, kinematics, guard, interlocks, self.tracking)
        self.stream: Stream | None = None
        self._held: tuple[np.ndarray, float] | None = None
        """The last command, while the controller is known to hold it, and the arm's least distance from it."""
        self._abandoned: Stream | None = None
        self._unsettled_for = 0.0
        self._known_step: ClockStep | None = None
        self._halts, self._watched_stamp = 0, 0.0

    @property
    def clock_step(self) -> ClockStep | None:
        """A step back of the driver's clock since the last stream began."""
        step = self._measured.arm.clock_step
        return None if step is self._known_step else step

    def begin(self, now: float) -> Stream:
        """A stream that continues the controller's command where that is known, and else opens at the arm's joints."""
        if not self.tracking.at_rest() or self._unsettled_for > 0:
            raise AmiError("the arm is still moving. Try again once it is at rest.")
        self._watch_held()
        joints, held = self.tracking.position(), self.tracking.held_command(now)
        if held is None and self._held:
            held = self._held[0]
        if held is not None and np.abs(held - joints).max() > self._robot.limits.tracking_error:
            held = None
        start = joints if held is None else held
        self.stream = Stream(self._robot.arm.joints, self._planner, self._gate, start, opens=held is None)
        self._abandoned, self._known_step, self._halts = None, self._measured.arm.clock_step, 0
        return self.stream

    def finish(self) -> None:
        """The stream has come to rest."""
        if self.stream and self.stream.sent_at is not None:
            self._held = self.stream.plan.states[-1, 0], np.inf
            self._watch_held()
        self.stream = None

    def abandon(self) -> None:
        """Send no more. The controller finishes the last message that it got, which ends at rest."""
        if self.stream and self.stream.sent_at is not None:
            self._abandoned = self.stream
            self._unsettle(max(self.stream.end - self.stream.sent_at, 0))
        self.stream = self._held = None

    def idle(self, now: float, elapsed: float) -> Trajectory | None:
        """Call it at each tick that has no stream, `elapsed` seconds after the last. It may give a halt to send."""
        self._unsettled_for -= elapsed
        if self._interlocks.taken_over(now):
            self._held = None
            if self._abandoned:  # A paused controller runs the rest of its message later.
                self._unsettle(LONGEST_MESSAGE)
        self._watch_held()
        if self._abandoned and (step := self.clock_step):
            with suppress(StaleData):
                return self._halt_coasting(self._abandoned, step, now)
        elif self._abandoned and self._unsettled_for <= 0 and self.tracking.at_rest():
            self._abandoned = None
        return None

    def _unsettle(self, seconds: float) -> None:
        self._unsettled_for = seconds + self._robot.arm.latency + SETTLING

    def _watch_held(self) -> None:
        if self._held:
            gap = float(np.abs(self.tracking.position() - self._held[0]).max())
            nearest = min(gap, self._held[1])
            self._held = (self._held[0], nearest) if gap < nearest + STILL else None

    def _halt_coasting(self, stream: Stream, step: ClockStep, now: float) -> Trajectory | None:
        """A message that crosses a backward clock step lies in the controller's future, and the arm coasts towards it.

        Time is the driver's here, since our own clock need not have stepped with it.
        """
        stamp = self._measured.arm.last_stamp
        if stamp == self._watched_stamp or (abs(step.seconds) < SHORT_STEP and stamp < step.last_stamp):
            return None
        self._watched_stamp, velocity = stamp, self.tracking.velocity()
        if self._unsettled_for <= SETTLING / 2:
            coasting = bool(np.abs(velocity).max() > COASTING_VELOCITY) and self._halts < MAX_HALTS
            self._abandoned = stream if coasting else None
        elif self._halts:
            coasting = False
        elif not len(self.tracking.controller) and step.last_stamp < (stream.sent_at or 0) + FLIGHT:
            coasting = True  # The joint states would show it only after the arm had passed the plan's end.
        else:
            coasting = self.tracking.controller_has_left(stream.plan, stamp, step.seconds) is not None
        if not coasting:
            return None
        deceleration = HALT_SHARE * self._robot.limits.acceleration
        braking = max(HALT_SECONDS, np.abs(velocity).max() / deceleration)
        change = np.abs(velocity - self.tracking.velocity(age=VELOCITY_SECONDS)).max()
        seconds = max(braking, min(braking + UNSTEADY_GAIN * change / deceleration, UNSTEADY_SECONDS))
        end = (self.tracking.position() + velocity * seconds / 2)[None]
        halt = Trajectory(0, self._robot.arm.joints, np.array([seconds]), end, 0 * end)  # A zero stamp needs no clock.
        if self._gate.objection(halt, now):
            return None
        self._halts += 1
        self._unsettle(seconds)
        return halt
