"""The executor: the state machine through which every motion of the arm passes.

A chunk is validated and solved into a joint reference (admission.py). On each tick, the planner follows that reference
within the velocity, acceleration and jerk limits (plan.py), and the resulting trajectory is checked once more (gate.py)
before it is returned for publishing.

`now` is always in seconds, on the clock of the joint states. The executor never reads a clock itself, so a ROS node and
a lockstep simulation drive it alike.
"""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.control import slow_moves
from ami_core.control.admission import Admission
from ami_core.control.back_off import BackOff, Trail
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.control.guard import Guard
from ami_core.control.interlocks import Interlocks
from ami_core.control.link import Link
from ami_core.control.plan import OVERLAP, SpeedLimit, Trajectory
from ami_core.control.reference import Reference
from ami_core.control.stream import Stream
from ami_core.control.wrist_load import WristLoad
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics

TICK = 0.05
"""Seconds between calls of `Executor.tick`."""
MAX_TICK_GAP = 0.5
"""Seconds. A longer gap between ticks means that the clock jumped or the process stalled."""
PUBLISH_DEADLINE = 0.03
"""Seconds after its tick, beyond which a trajectory could reach the controller after its committed part has run."""
MAX_REJECTIONS = 3
MAX_STAMP_LEAD = 0.1
"""Seconds by which a chunk's stamp may lie in the future."""
GRIP_SQUEEZE = 0.003
"""Metres. Fingers that stay this much wider than commanded are holding an object."""
GRIP_SECONDS = 0.2
"""Fingers are at rest once they have not moved for this long."""
CAUSE_SECONDS = 1.0
"""A driver reports zero speed scaling before it reports why. For this long, the fault's text may still be updated."""


class State(Enum):
    IDLE = "idle"
    RUNNING = "running"
    HOLDING = "holding"
    """Started, with no usable chunk: braking or at rest."""
    HOMING = "homing"
    JOGGING = "jogging"
    FAULTED = "faulted"
    """Braking, backing off or at rest, until `reset`. The gripper keeps its last command."""


STARTED = (State.RUNNING, State.HOLDING)


@dataclass(frozen=True)
class Command:
    """The output of one tick: a joint trajectory and a gripper width (m). None means that nothing is to be sent."""

    trajectory: Trajectory | None = None
    width: float | None = None


class Executor:
    JUST_STARTED, FOLLOWING = "waiting for the first chunk", "following chunks"
    LET_GO, AT_HOME, TIME_IS_UP = "the operator has let go", "at home", "the task's time limit is up"
    AFTER_FORCE_STOP = "See what it met, call 'reset', and jog the arm clear if it still presses."
    STILL_MOVING = "the arm is still moving. Try again once it is at rest."
    NO_CHUNK = "no usable chunk"
    ABOUT_CHUNKS = (NO_CHUNK, "a chunk was rejected", f"{MAX_REJECTIONS} chunks in a row")
    """How the values of `detail` begin that describe a policy's output."""

    def __init__(self, robot: Robot, has_policy: bool = True) -> None:
        """With `has_policy` false, as in teleoperation, a long time without chunks is not a fault."""
        self.robot, self._has_policy = robot, has_policy
        self.home_joints = robot.arm.home
        """Where `home` goes. Each task may have its own."""
        self.operator_has_control = False
        self._oldest_usable = -np.inf
        self.kinematics = Kinematics(robot.arm)
        self.measured, self.interlocks = JointStates(robot), Interlocks(robot)
        self.state, self.detail = State.IDLE, "waiting for start"
        self.guard = Guard(robot, self.kinematics)
        self._admission = Admission(robot, self.kinematics, self.guard)
        self._counts: Counter[str] = Counter()
        self.load = WristLoad(robot, self.kinematics, self.measured, self.interlocks.wrench)
        self._link = Link(robot, self.kinematics, self.guard, self.interlocks, self.measured)
        self.tracking, self._trail = self._link.tracking, Trail()
        self.deflection = self.tracking.deflection
        self._back_off: BackOff | None = None
        self._overload = ""
        self.may_retry = False
        """Whether the fault is a force stop that a retry may clear, with no other stop or fault since."""
        self._reference: Reference | None = None
        self._chunk: Chunk | None = None
        self._width: float | None = None
        self._last_chunk_at = self._last_tick = self._taken_over_at = -np.inf
        self._rejections, self._is_confined = 0, False

    @property
    def held_by(self) -> str:
        """The guard that limits the present motion, or an empty text."""
        if self.state not in (State.RUNNING, State.JOGGING) or (stream := self._link.stream) is None:
            return ""
        is_confined = self._is_confined and self.state is State.RUNNING
        return stream.held_by or ("the table or the edge of the workspace" if is_confined else "")

    @property
    def counts(self) -> dict[str, int]:
        counts = {name: self._counts[name] for name in ("accepted", "rejected", "late", "guarded")}
        return counts | {"confined": self._admission.confined}

    def start(self, now: float) -> None:
        """Start accepting chunks.

        Raises AmiError unless the arm is idle and at rest, and the interlocks allow motion.
        """
        self.require_idle(now)
        self._begin_motion(now, escaping=not self._has_policy)
        self._enter(State.HOLDING, self.JUST_STARTED)

    def stop(self, why: str = "stopped") -> None:
        """Brake to rest along the plan. The gripper keeps its last command, and a fault stays latched."""
        if self.state is not State.FAULTED:
            self._enter(State.IDLE, why)
        self._end_back_off("The back-off was stopped.")
        self.may_retry = False

    def fault(self, cause: str) -> None:
        """Brake, and refuse to move until `reset`. If the executor is faulted already, the first cause is kept."""
        if self.state is not State.FAULTED:
            self._enter(State.FAULTED, cause)
        self._end_back_off(f"The back-off was stopped: {cause.rstrip('.')}.")
        self.may_retry = False

    def emergency_stop(self, pressed: bool) -> None:
        self.interlocks.emergency_stop = pressed
        if pressed:
            self.fault("the e-stop topic was set")

    def note_rival(self, rival: str | None) -> None:
        """Record a description of another publisher that commands the arm, or None if there is none.

        DDS may discover a publisher before its node's name, so a later description replaces the fault's text.
        """
        if rival and self.detail == self.interlocks.rival:
            self.detail = rival
        self.interlocks.rival = rival

    def clock_jumped(self, seconds: float) -> None:
        """Fault and stop publishing after a clock step, because the plan's time stamps are no longer valid."""
        self._last_tick = -np.inf  # The jump must not count as settling time.
        if self._link.stream and seconds < 0:
            self._abandon(f"the clock jumped by {seconds:+.2f} s. Let chrony slew it, and never step it.")
        elif self._link.stream:
            self._abandon(
                f"the clock jumped, or this process stalled, by {seconds:+.2f} s. Let chrony slew the clock and never "
                "step it, and see what else loads this machine."
            )

    def zero(self, now: float) -> None:
        """Tare the force/torque sensor. The tool must touch nothing."""
        self.require_idle(now)
        self.load.zero(now)
        self.detail = "the force sensor is zeroed"

    def reset(self) -> None:
        """Clear a fault, unless the e-stop is still set."""
        if self.interlocks.emergency_stop:
            raise AmiError("the e-stop topic is still set. Publish false on it first.")
        if self.state is State.FAULTED:
            self._enter(State.IDLE, "reset")
        self.may_retry = False

    def return_to_start(self, now: float) -> None:
        """`home` for a retry, which first clears a force stop if `may_retry`. Any other fault refuses it."""
        if not self.may_retry or self.is_moving(now):
            self.home(now)
            return
        fault = self.detail
        self.reset()
        try:
            self.home(now)
        except AmiError:
            self._enter(State.FAULTED, fault)
            self.may_retry = not self.interlocks.problems(now)
            raise

    def holds(self, now: float) -> bool:
        """Whether the fingers have come to rest on something, short of their commanded width."""
        if self._width is None or not len(self.measured.width):
            return False
        before, width = self.measured.width.at(np.array([now - GRIP_SECONDS, now]))[:, 0]
        return bool(width > self._width + GRIP_SQUEEZE and abs(width - before) < GRIP_SQUEEZE / 2)

    def home(self, now: float) -> None:
        """Move slowly to `home_joints` on a straight line in joint space, if the whole line is clear of the guards."""
        joints, home = self.require_idle(now), np.array(self.home_joints)
        commanded = self.robot.gripper.stroke if self._width is None else self._width
        # Fingers that something else has closed may be holding too.
        if (width := self.measured.newest(now)[2]) > commanded + GRIP_SQUEEZE or (
            self._width is None and GRIP_SQUEEZE < width < commanded - GRIP_SQUEEZE
        ):
            raise AmiError("the gripper is holding something, or may be. Call 'release' first.")
        if boundary := self.guard.crossed(np.linspace(joints, home, 500), joint_space=True):
            raise AmiError(f"the way home meets {boundary}. Jog or guide the arm clear first.")
        self._begin_motion(now, escaping=True)
        self._homing_to = home
        self._enter(State.HOMING, "on the way home")

    def jog(self, twist: np.ndarray, now: float) -> None:
        """Move the TCP of an idle arm for `JOG_SECONDS`. `twist` (6,) is in the base frame: m/s, then rad/s."""
        if not np.isfinite(twist).all():
            raise AmiError("a jog command holds NaN or infinity.")
        if refusal := self.robot.arm.why_not_poses("jogging"):
            raise AmiError(f"{refusal}. Steer it with a leader arm.")
        if self.state is not State.JOGGING or (stream := self._link.stream) is None:
            if not twist.any():
                return
            self.require_idle(now)
            stream = self._begin_motion(now, escaping=True)
            self._enter(State.JOGGING, "jogging")
        time, joints = stream.committed(stream.ready_at(now))
        self._reference = slow_moves.jog_step(time, joints, twist, self.kinematics, self.robot.limits)

    def release(self, now: float) -> Command:
        """Open the gripper of an idle arm."""
        self.require_idle(now)
        self._width = self.robot.gripper.stroke
        return Command(width=self._width)

    def let_go(self, now: float) -> None:
        """End an operator's takeover: brake, and accept only policy chunks whose observation is newer than `now`."""
        if self.operator_has_control and self.state in STARTED:
            self._enter(State.HOLDING, self.LET_GO)
            self._oldest_usable = self._last_chunk_at = now
        self.operator_has_control = False

    def submit(self, chunk: Chunk, now: float, by_operator: bool = False) -> bool:
        """Offer a chunk, and return whether it became the reference. An operator's chunk locks the policy's out."""
        if not self._listens(by_operator) or (stream := self._link.stream) is None:
            return False
        self.operator_has_control, confined = by_operator, self._admission.confined
        try:
            if chunk.stamp > now + MAX_STAMP_LEAD:
                raise BadChunk(f"it is stamped {chunk.stamp - now:.2f} s in the future. Check the clocks")
            outdated = chunk.stamp < self._oldest_usable
            reference = None if outdated else self._admission.admit(chunk, *stream.committed(now), self.deflection)
        except BadChunk as error:
            self.reject(error, by_operator)
            return False
        if reference is None:
            self._counts["late"] += 1
            return False
        self._enter(State.RUNNING, self.detail if self.state is State.RUNNING else self.FOLLOWING)
        self._chunk, self._reference, self._last_chunk_at, self._rejections = chunk, reference, now, 0
        self._oldest_usable, self._is_confined = min(chunk.stamp, now), self._admission.confined > confined
        self._counts["accepted"] += 1
        return True

    def reject(self, error: BadChunk, by_operator: bool = False) -> None:
        """Count an invalid chunk and brake.

        The chunk being followed came from the same source, so it is dropped too.
        """
        if not self._listens(by_operator):
            return
        self._counts["rejected"] += 1
        self._rejections += 1
        if self._rejections >= MAX_REJECTIONS:
            self.fault(f"{MAX_REJECTIONS} chunks in a row were rejected, the last because {error}")
        else:
            self._enter(State.HOLDING, f"a chunk was rejected because {error}")

    def preview(self, chunk: Chunk, now: float) -> tuple[np.ndarray, np.ndarray, str | None]:
        """Solve a chunk from the measured joints, without moving.

        Returns times (N,) and joints (N, J) up to the first guard that the path crosses, and that guard's name or None.
        """
        joints = self.measured.newest(now)[1]
        if (reference := self._admission.admit(chunk, now, joints)) is None:
            raise BadChunk("every step of it is past")
        times = np.linspace(now, reference.end, 40)
        path = np.vstack([joints, reference.positions(times[1:])])
        allowed, boundary = self.guard.first_crossing(path, reference.joint_space)
        return times[:allowed], path[:allowed], boundary

    def tick(self, now: float) -> Command:
        """Run the safety checks, replan, and return what to send. Call `may_publish` just before publishing it."""
        elapsed, self._last_tick = now - self._last_tick, now
        if self.deflection:
            self.deflection.update()
        if self._link.stream:
            self._watch_link(now, elapsed, self._link.stream)
        if (stream := self._link.stream) is None:
            if abs(now - self._taken_over_at) < CAUSE_SECONDS:
                self.detail = self.interlocks.taken_over(now) or self.detail
            return Command(self._link.idle(now, elapsed if 0 <= elapsed <= MAX_TICK_GAP else TICK))
        if self._is_driving:
            self._watch_arm(now, stream)
        if not self._is_driving and now > stream.end:
            self._link.finish()
            return Command()
        if not self.tracking.is_current(now):
            return Command(width=self._gripper_width(now))
        trajectory = stream.next(now, self._reference, self._speed_limit())
        self._trail.extend(stream.plan, now)
        self._counts["guarded"] += stream.held_by is not None
        if self.state in (State.RUNNING, State.JOGGING):
            free = "jogging" if self.state is State.JOGGING else self.FOLLOWING
            self.detail = f"held back by {stream.held_by}" if stream.held_by else free
        return Command(trajectory, self._gripper_width(now))

    def may_publish(self, now: float) -> bool:
        """False if over `PUBLISH_DEADLINE` has passed since `tick`.

        The trajectory is then withdrawn: do not send it.
        """
        if self._link.stream and not 0 <= now - self._last_tick <= PUBLISH_DEADLINE:
            self._link.stream.withdraw()
            return False
        return True

    def is_moving(self, now: float) -> bool:
        return self._link.stream is not None and (now <= self._link.stream.end or self._back_off is not None)

    def require_idle(self, now: float) -> np.ndarray:
        """Return the measured joints (rad), or raise AmiError unless the executor is idle and the arm is at rest."""
        if self.state is State.FAULTED:
            raise AmiError(f"the executor is faulted ({self.detail.rstrip('.')}). Call 'reset' first.")
        if self.state is not State.IDLE:
            raise AmiError(f"the executor is {self.state.value}. Call 'stop' first.")
        joints = self.measured.newest(now)[1]
        if self.is_moving(now) or not self.tracking.at_rest():
            raise AmiError(self.STILL_MOVING)
        if now < 2 * OVERLAP:  # A controller reads a stamp of zero as "now".
            raise AmiError("the clock has not started. Try again in a moment.")
        return joints

    @property
    def _is_driving(self) -> bool:
        return self.state not in (State.IDLE, State.FAULTED) or self._back_off is not None

    def _listens(self, to_operator: bool) -> bool:
        return self.state in STARTED and (to_operator or not self.operator_has_control)

    def _speed_limit(self) -> SpeedLimit:
        if self.state in STARTED:
            return slow_moves.full_speed(self.robot.limits)
        return (slow_moves.homing_speed if self.state is State.HOMING else slow_moves.jog_speed)(self.robot.limits)

    def _watch_link(self, now: float, elapsed: float, stream: Stream) -> None:
        """Abandon the stream if the controller may have left the plan, since the next trajectory would make it jump."""
        try:
            if elapsed > MAX_TICK_GAP and stream.sent_at is None and self.state is State.HOMING:
                self._link.begin(now)  # Checking the way home took long, and nothing has been sent yet.
            elif not 0 <= elapsed <= MAX_TICK_GAP:
                self.clock_jumped(elapsed)
            elif step := self._link.clock_step:
                self.clock_jumped(step.seconds)
            elif cause := self.interlocks.taken_over(now):
                self._taken_over_at = -np.inf if self.state is State.FAULTED else now
                self._abandon(cause)
            elif stream.ready_at(now) == now and (cause := self.tracking.controller_has_left(stream.plan, now)):
                # Without the controller's state, the cause is only an arm that lags, and a contact explains that.
                explained = not len(self.tracking.controller) and self.load.in_contact(now)
                if not explained:
                    self._abandon(cause)
        except AmiError as error:
            self._abandon(str(error))

    def _abandon(self, cause: str) -> None:
        self._link.abandon()
        self.fault(cause)

    def _watch_arm(self, now: float, stream: Stream) -> None:
        """Fault on an interlock, an overload or a tracking error.

        Otherwise advance the back-off, homing or timeouts.
        """
        try:
            self.measured.newest(now)
            if cause := self.interlocks.must_stop(now):
                self.fault(cause)
            elif not self._back_off and (overload := self._overloaded(now)):
                self._force_stop(overload)
            elif cause := self.tracking.arm_has_left(stream.plan):
                self.fault(cause)
            elif self._back_off:
                self._reference = self._back_off.next(now, stream, self.deflection)
                if self._back_off.ending:
                    self._end_back_off(self._back_off.ending)
            elif self.state is State.HOMING:
                self._watch_homing(now, stream)
            else:
                self._watch_input(now)
        except StaleData as error:
            self.fault(str(error))

    def _watch_homing(self, now: float, stream: Stream) -> None:
        home, limits = self._homing_to, self.robot.limits
        if self._reference is None:  # Timed here, since `home` may have taken long.
            time, joints = stream.committed(stream.ready_at(now))
            self._reference = slow_moves.way_home(time, joints, home, self.kinematics, limits)
        elif now > self._reference.end and np.abs(self.tracking.position() - home).max() < limits.home_tolerance:
            self._enter(State.IDLE, self.AT_HOME)
        elif now > self._reference.end + limits.hold_timeout:
            self.fault("the arm did not reach home in time. Is it blocked?")

    def _watch_input(self, now: float) -> None:
        limits, silence = self.robot.limits, now - self._last_chunk_at
        if self.state is State.JOGGING and (self._reference is None or now > self._reference.end):
            self._enter(State.IDLE, "jogged")
        elif self.state is State.RUNNING and silence > limits.chunk_timeout:
            self._enter(State.HOLDING, f"{self.NO_CHUNK} for {limits.chunk_timeout:g} s")
        elif self._has_policy and self.state is State.HOLDING and silence > limits.chunk_timeout + limits.hold_timeout:
            self.fault(f"{self.NO_CHUNK} for {silence:.1f} s. See the policy's diagnostics.")

    def _overloaded(self, now: float) -> str | None:
        return self.load.overload(now) or (self.deflection.excess() if self.deflection else None)

    def _force_stop(self, overload: str) -> None:
        limits, self._overload = self.robot.limits, overload
        if limits.back_off:
            self.fault(f"{overload} The arm backs off by up to {1000 * limits.back_off:g} mm. {self.AFTER_FORCE_STOP}")
            limit = slow_moves.jog_speed(limits)
            self._back_off = BackOff(self.robot, self.kinematics, self.load, self._trail, limit)
        else:
            self.fault(f"{overload} {self.AFTER_FORCE_STOP}")
        self.may_retry = limits.retry_after_force_stop

    def _end_back_off(self, ending: str) -> None:
        if self._back_off:
            self._enter(State.FAULTED, f"{self._overload} {ending} {self.AFTER_FORCE_STOP}")

    def _gripper_width(self, now: float) -> float | None:
        if self._chunk is None:
            return None
        gripper = self.robot.gripper
        # The command is held for a whole tick, so it is sampled at the tick's middle.
        width = np.interp(now + gripper.latency + TICK / 2, self._chunk.times, self._chunk.widths)
        self._width = float(np.clip(width, gripper.width_map[0][0], gripper.stroke))
        return self._width

    def _begin_motion(self, now: float, escaping: bool) -> Stream:
        """Check the interlocks and loads, and open a stream.

        `escaping` means that an operator steers (see escape.py).
        """
        self.measured.require_one_clock()
        if problems := self.interlocks.problems(now):
            raise AmiError(problems[0])
        if self._link.stream and now - self._last_tick > MAX_TICK_GAP:  # The arm may have been guided meanwhile.
            self._link.abandon()
        self._link.finish()
        if self.deflection:
            self.deflection.begin_motion(escaping)
        self.load.begin_motion(now, escaping)
        stream = self._link.begin(now)
        self._trail.begin(stream.committed(now)[1], now)
        self._last_chunk_at = self._last_tick = self._oldest_usable = now
        self._rejections, self.operator_has_control = 0, False
        return stream

    def _enter(self, state: State, detail: str) -> None:
        """Change state. This always drops the reference, so the arm brakes unless the caller sets a new one."""
        self.state, self.detail = state, detail
        self._reference = self._chunk = self._back_off = None
        if state is not State.FAULTED:
            self._taken_over_at = -np.inf
