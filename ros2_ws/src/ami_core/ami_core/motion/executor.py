"""The only path to the arm. It takes the time as an argument, so ROS and lockstep drive it alike."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from ami_core import poses
from ami_core.chunks import BadChunk, Chunk
from ami_core.errors import AmiError
from ami_core.joint_states import JointStates, StaleData
from ami_core.kinematics import Kinematics
from ami_core.motion.admission import Admission
from ami_core.motion.guard import Guard
from ami_core.motion.interlocks import Interlocks
from ami_core.motion.plan import OVERLAP, Trajectory
from ami_core.motion.reference import Reference
from ami_core.motion.stream import SETTLE, Stream
from ami_core.robot import Robot

TICK = 0.05
"""Seconds between calls of `Executor.tick`."""
MAX_TICK_GAP = 0.5
REST_VELOCITY = 0.02
MAX_REJECTIONS = 3
MAX_STAMP_LEAD = 0.1
GRIP_SQUEEZE = 0.003
"""Fingers that stay this much wider than commanded are holding something."""
JOG_SECONDS = 0.2
"""How long one jog command lasts."""
JOG_TURN_PER_METRE = 5.0


class State(Enum):
    IDLE = "idle"
    RUNNING = "running"
    HOLDING = "holding"
    """Started, with no usable chunk: braking or at rest."""
    HOMING = "homing"
    JOGGING = "jogging"
    FAULTED = "faulted"
    """Braking or at rest, with the grip kept, until `reset`."""


STARTED = (State.RUNNING, State.HOLDING)


def is_started(state: str | None) -> bool:
    """From the executor's diagnostics."""
    return any(state == started.value for started in STARTED)


@dataclass(frozen=True)
class Command:
    trajectory: Trajectory | None = None
    width: float | None = None


class Executor:
    JUST_STARTED, FOLLOWING = "waiting for the first chunk", "following chunks"

    LET_GO = "the operator has let go"

    def __init__(self, robot: Robot, has_policy: bool = True) -> None:
        """Without a policy, it is no fault that chunks cease."""
        self.robot, self._has_policy = robot, has_policy
        self.operator_has_control = False
        self._oldest_usable = -np.inf
        self.kinematics = Kinematics(robot.arm)
        self.measured, self.interlocks = JointStates(robot), Interlocks(robot)
        self.state, self.detail = State.IDLE, "waiting for start"
        self.guard = Guard(robot, self.kinematics)
        self._admission = Admission(robot, self.kinematics, self.guard)
        self._counts: Counter[str] = Counter()
        self._stream: Stream | None = None
        self._abandoned: tuple[float, Stream] | None = None
        self._reference: Reference | None = None
        self._chunk: Chunk | None = None
        self._width: float | None = None
        self._fed_at = self._last_tick = -np.inf
        self._rejections = 0

    @property
    def counts(self) -> dict[str, int]:
        counts = {name: self._counts[name] for name in ("accepted", "rejected", "late", "guarded")}
        return counts | {"confined": self._admission.confined}

    def start(self, now: float) -> None:
        """Begin to follow chunks, from rest."""
        self._arm(now, self.require_idle(now))
        self._enter(State.HOLDING, self.JUST_STARTED)

    def stop(self, why: str = "stopped") -> None:
        """Brake and keep the grip."""
        if self.state is not State.FAULTED:
            self._enter(State.IDLE, why)

    def fault(self, cause: str) -> None:
        if self.state is not State.FAULTED:
            self._enter(State.FAULTED, cause)

    def emergency_stop(self, pressed: bool) -> None:
        self.interlocks.emergency_stop = pressed
        if pressed:
            self.fault("the e-stop topic was set")

    def clock_jumped(self, now: float, seconds: float) -> None:
        """The plan's times mean nothing now, so send no more. The controller finishes the last message."""
        if self._stream is not None:
            remaining = max(self._stream.end - self._last_tick, 0) + self.robot.arm.latency + SETTLE
            self._abandoned, self._stream = (now + remaining, self._stream), None
            self.fault(f"the clock jumped, or this process stalled, by {seconds:+.2f} s. Let chrony slew, not step.")

    def reset(self) -> None:
        if self.interlocks.emergency_stop:
            raise AmiError("the e-stop topic is still set. Publish false on it first.")
        if self.state is State.FAULTED:
            self._enter(State.IDLE, "reset")

    def home(self, now: float) -> None:
        """Move slowly along a straight joint path, if all of it is allowed."""
        joints, home = self.require_idle(now), np.array(self.robot.arm.home)
        commanded = self.robot.gripper.stroke if self._width is None else self._width
        # Fingers that something else has closed may be holding too.
        if (width := self.measured.newest(now)[2]) > commanded + GRIP_SQUEEZE or (
            self._width is None and GRIP_SQUEEZE < width < commanded - GRIP_SQUEEZE
        ):
            raise AmiError("the gripper is holding something, or may be. Call 'release' first.")
        if boundary := self.guard.crossed(np.linspace(joints, home, 500), joint_space=True):
            raise AmiError(f"the way home meets {boundary}. Jog or guide the arm clear first.")
        self._arm(now, joints, keep_tare=True)
        self._enter(State.HOMING, "on the way home")
        self._reference = Reference.straight(now + 3 * SETTLE, joints, home, self.robot.limits.homing_velocity)

    def jog(self, twist: np.ndarray, now: float) -> None:
        """Move the TCP of an idle arm slowly, for a moment. `twist` is in the base frame: m/s, then rad/s."""
        if not np.isfinite(twist).all():
            raise AmiError("a jog command holds NaN or infinity.")
        if self.state is not State.JOGGING or self._stream is None:
            if not twist.any():
                return
            self._arm(now, self.require_idle(now), keep_tare=True)
            self._enter(State.JOGGING, "jogging")
        assert self._stream is not None
        speeds = np.linalg.norm(twist.reshape(2, 3), axis=1) / (1, JOG_TURN_PER_METRE)
        step = twist * JOG_SECONDS / max(1, speeds.max() / self.robot.limits.jog_speed)
        time, joints = self._stream.committed(max(now, self._stream.began + SETTLE + OVERLAP))
        here = self.kinematics.forward(joints)
        target = poses.from_rotation_vector(here[:3, 3] + step[:3], step[3:])
        target[:3, :3] = target[:3, :3] @ here[:3, :3]
        travel = self.kinematics.inverse(target, joints) - joints
        travel /= max(1, np.abs(travel).max() / JOG_SECONDS / self.robot.limits.homing_velocity)
        self._reference = Reference(time + np.array([0, JOG_SECONDS]), np.array([joints, joints + travel]))

    def release(self, now: float) -> Command:
        """Open the gripper of an idle arm."""
        self.require_idle(now)
        self._width = self.robot.gripper.stroke
        return Command(width=self._width)

    def let_go(self, now: float) -> None:
        """The operator hands back: brake, until the policy answers a picture taken from now on."""
        if self.operator_has_control and self.state in STARTED:
            self._enter(State.HOLDING, self.LET_GO)
            self._oldest_usable = self._fed_at = now
        self.operator_has_control = False

    def submit(self, chunk: Chunk, now: float, by_operator: bool = False) -> bool:
        """Offer a chunk, and learn whether the arm will follow it. An operator's shuts the policy's out."""
        if not self._listens(by_operator) or self._stream is None:
            return False
        self.operator_has_control = by_operator
        try:
            if chunk.stamp > now + MAX_STAMP_LEAD:
                raise BadChunk(f"it is stamped {chunk.stamp - now:.2f} s in the future. Check the clocks")
            outdated = chunk.stamp < self._oldest_usable
            reference = None if outdated else self._admission.admit(chunk, *self._stream.committed(now))
        except BadChunk as error:
            self.reject(error, by_operator)
            return False
        if reference is None:
            self._counts["late"] += 1
            return False
        self._enter(State.RUNNING, self.detail if self.state is State.RUNNING else self.FOLLOWING)
        self._chunk, self._reference, self._fed_at, self._rejections = chunk, reference, now, 0
        self._oldest_usable = min(chunk.stamp, now)
        self._counts["accepted"] += 1
        return True

    def reject(self, error: BadChunk, by_operator: bool = False) -> None:
        """Brake over a bad chunk. The one before came from the same source, so it is dropped too."""
        if not self._listens(by_operator):
            return
        self._counts["rejected"] += 1
        self._rejections += 1
        if self._rejections >= MAX_REJECTIONS:
            self.fault(f"{MAX_REJECTIONS} chunks in a row were rejected, the last because {error}")
        else:
            self._enter(State.HOLDING, f"a chunk was rejected because {error}")

    def preview(self, chunk: Chunk, now: float) -> tuple[np.ndarray, np.ndarray, str | None]:
        """Times and joints that the chunk would ask of the arm from where it is, and the guard that ends them."""
        joints = self.measured.newest(now)[1]
        if (reference := self._admission.admit(chunk, now, joints)) is None:
            raise BadChunk("every step of it is past")
        times = np.linspace(now, reference.end, 40)
        path = np.vstack([joints, reference.positions(times[1:])])
        allowed, boundary = self.guard.first_crossing(path, reference.joint_space)
        return times[:allowed], path[:allowed], boundary

    def tick(self, now: float) -> Command:
        """What to send now."""
        if not 0 <= now - self._last_tick <= MAX_TICK_GAP:
            self.clock_jumped(now, now - self._last_tick)
        self._last_tick = now
        if self._stream is not None and (cause := self.interlocks.taken_over(now)):
            self._stream = None
            self.fault(cause)
        if (stream := self._stream) is None:
            return Command(self._recall(now))
        if self.state not in (State.IDLE, State.FAULTED):
            self._watch(now, stream)
        elif now > stream.end:
            self._stream = None
            return Command()
        trajectory = stream.next(now, self._reference)
        self._counts["guarded"] += stream.held_by is not None
        if self.state in (State.RUNNING, State.JOGGING):
            free = "jogging" if self.state is State.JOGGING else self.FOLLOWING
            self.detail = f"held back by {stream.held_by}" if stream.held_by else free
        return Command(trajectory, self._gripper_width(now))

    def is_moving(self, now: float) -> bool:
        return self._stream is not None and now <= self._stream.end

    def require_idle(self, now: float) -> np.ndarray:
        """The joints of an arm that is idle and at rest."""
        if self.state is State.FAULTED:
            raise AmiError(f"the executor is faulted ({self.detail.rstrip('.')}). Call 'reset' first.")
        if self.state is not State.IDLE:
            raise AmiError(f"the executor is {self.state.value}. Call 'stop' first.")
        if not self._at_rest(now):
            raise AmiError("the arm is still moving. Try again once it is at rest.")
        if now < 2 * OVERLAP:  # A controller reads a stamp of zero as "now".
            raise AmiError("the clock has not started. Try again in a moment.")
        return self.measured.newest(now)[1]

    def _listens(self, to_operator: bool) -> bool:
        return self.state in STARTED and (to_operator or not self.operator_has_control)

    def _watch(self, now: float, stream: Stream) -> None:
        limits = self.robot.limits
        try:
            stamp, joints, _ = self.measured.newest(now)
        except StaleData as error:
            self.fault(str(error))
            return
        errors = np.abs(joints - stream.plan.position_at(stamp - self.robot.arm.latency))
        overdue, silence = now - self._reference.end if self._reference else 0, now - self._fed_at
        if cause := self.interlocks.must_stop(now):
            self.fault(cause)
        elif errors.max() > limits.tracking_error:
            self.fault(
                f"{self.robot.arm.joints[errors.argmax()]} is {errors.max():.2f} rad from its plan. "
                "Is the arm blocked, speed-scaled, or its controller inactive?"
            )
        elif self.state is State.JOGGING and (self._reference is None or overdue > 0):
            self._enter(State.IDLE, "jogged")
        elif self.state is State.HOMING and overdue > 0 and np.abs(joints - self.robot.arm.home).max() < 0.005:
            self._enter(State.IDLE, "at home")
        elif self.state is State.HOMING and overdue > limits.hold_timeout:
            self.fault("the arm did not reach home in time. Is it blocked?")
        elif self.state is State.RUNNING and silence > limits.chunk_timeout:
            self._enter(State.HOLDING, f"no usable chunk for {limits.chunk_timeout:g} s")
        elif self._has_policy and self.state is State.HOLDING and silence > limits.chunk_timeout + limits.hold_timeout:
            self.fault(f"no usable chunk for {silence:.1f} s. See the policy's diagnostics.")

    def _recall(self, now: float) -> Trajectory | None:
        """A message in flight while the clock steps back lies in the future, and the arm coasts towards it."""
        if self._abandoned is None or now < self._abandoned[0]:
            return None
        (_, stream), self._abandoned = self._abandoned, None
        try:
            return None if self._at_rest(now) else stream.recall(self.measured.newest(now)[1])
        except StaleData:
            return None

    def _gripper_width(self, now: float) -> float | None:
        if self._chunk is None:
            return None
        gripper = self.robot.gripper
        # Each command stands for one tick, so it is the one for the tick's middle.
        width = np.interp(now + gripper.latency + TICK / 2, self._chunk.times, self._chunk.widths)
        self._width = float(np.clip(width, gripper.width_map[0][0], gripper.stroke))
        return self._width

    def _at_rest(self, now: float) -> bool:
        stamp, joints, _ = self.measured.newest(now)
        earlier = self.measured.arm.at(np.array([stamp - SETTLE]))[0]
        return not self.is_moving(now) and np.abs(joints - earlier).max() <= REST_VELOCITY * SETTLE

    def _arm(self, now: float, joints: np.ndarray, keep_tare: bool = False) -> None:
        self.measured.require_one_clock()
        self.interlocks.arm(now, keep_tare)
        self._stream, self._abandoned = Stream(self.robot, self.guard, now, joints), None
        self._fed_at = self._last_tick = self._oldest_usable = now
        self._rejections, self.operator_has_control = 0, False

    def _enter(self, state: State, detail: str) -> None:
        """Every change of state drops what was being followed."""
        self.state, self.detail = state, detail
        self._reference = self._chunk = None
