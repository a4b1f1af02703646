"""The connection to the trajectory controller: starts, finishes and abandons streams, and halts a coasting arm."""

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
"""Seconds for the servos to settle, after a trajectory's end and the arm's latency."""
LONGEST_MESSAGE = 0.6
STILL = 2e-4
"""Radians. An idle arm that drifts this much further from its last command has been moved by something else."""
FLIGHT = 0.015
"""The longest transport delay of a trajectory message, in seconds."""
COASTING_VELOCITY = 0.002
MAX_HALTS = 3
HALT_SECONDS, HALT_SHARE = 0.15, 0.6
"""A halt's shortest duration, and the largest fraction of the acceleration limit that it uses."""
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
        self._robot, self._guard, self._interlocks, self._measured = robot, guard, interlocks, measured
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
        """A backward step of the driver's clock since the last stream began, if there was one."""
        step = self._measured.arm.clock_step
        return None if step is self._known_step else step

    def begin(self, now: float) -> Stream:
        """Start a stream from the controller's held command if that is known, or else from the measured joints."""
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
        """Close a stream whose plan has come to rest, and remember the position that the controller now holds."""
        if self.stream and self.stream.sent_at is not None:
            self._held = self.stream.plan.states[-1, 0], np.inf
            self._watch_held()
        self.stream = None

    def abandon(self) -> None:
        """Stop publishing at once. The controller finishes the last trajectory that it received, which ends at rest."""
        if self.stream and self.stream.sent_at is not None:
            self._abandoned = self.stream
            self._unsettle(max(self.stream.end - self.stream.sent_at, 0))
        self.stream = self._held = None

    def idle(self, now: float, elapsed: float) -> Trajectory | None:
        """Call on each tick without a stream, `elapsed` seconds after the last.

        Returns a halting trajectory if needed.
        """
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
        """Forget the held command once the arm has moved away from it."""
        if self._held:
            gap = float(np.abs(self.tracking.position() - self._held[0]).max())
            nearest = min(gap, self._held[1])
            self._held = (self._held[0], nearest) if gap < nearest + STILL else None

    def _halt_coasting(self, stream: Stream, step: ClockStep, now: float) -> Trajectory | None:
        """A trajectory that halts the arm if it coasts after a backward step of the driver's clock, or None.

        After such a step, the last trajectory lies in the controller's future, and the controller interpolates towards
        its start. Times here are the driver's, since this machine's clock may not have stepped.
        """
        stamp, is_short = self._measured.arm.last_stamp, abs(step.seconds) < SHORT_STEP
        if stamp == self._watched_stamp or (is_short and stamp < step.last_stamp):
            return None
        self._watched_stamp, velocity = stamp, self.tracking.velocity()
        if overdue := self._unsettled_for <= SETTLING / 2:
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
        position = self.tracking.position()
        if self._guard.crossed(np.linspace(position, position + velocity * seconds / 2, 8), joint_space=True):
            if is_short and not overdue:  # The arm is back on its last trajectory, which ends within the guards.
                return None
            seconds = braking
        end = (position + velocity * seconds / 2)[None]
        halt = Trajectory(0, self._robot.arm.joints, np.array([seconds]), end, 0 * end)  # A zero stamp needs no clock.
        if self._gate.objection(halt, now):
            return None
        self._halts += 1
        self._unsettle(seconds)
        return halt
