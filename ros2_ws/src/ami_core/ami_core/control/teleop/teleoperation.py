"""What an operator's devices do: steer, take over from a policy, jog an idle arm, and call services."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from ami_core.control.chunks import Chunk
from ami_core.control.executor import STARTED, State
from ami_core.control.fingers import FAR, FingerWatch
from ami_core.control.teleop.controls import SILENCE, Button, Pad
from ami_core.control.teleop.leader import LeaderState, LeaderSteering
from ami_core.control.teleop.press import Press
from ami_core.control.teleop.steering import Steering
from ami_core.control.teleop.stop_first import OnAnswer, StopFirst, ignore_answer
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics

PERIOD = 0.025
"""Seconds between calls of `Teleoperation.tick`. Every second one sends a chunk."""
NOTICE_SECONDS = 8.0
"""How long a problem is reported if there is no policy. Steering then resumes by itself after a silence."""

T = TypeVar("T")


class ExecutorClient(Protocol):
    def executor_state(self) -> State | None:
        """None if the executor is silent."""

    def call(self, service: str, on_answer: OnAnswer) -> None: ...

    def send_chunk(self, chunk: Chunk | None) -> None:
        """None says that the operator has let go."""

    def send_jog(self, twist: np.ndarray) -> None: ...


class Teleoperation:
    def __init__(
        self, robot: Robot, measured: JointStates, pads: Sequence[Pad], client: ExecutorClient, has_policy: bool
    ) -> None:
        self._robot, self._measured, self._pads = robot, measured, pads
        self._client, self._has_policy = client, has_policy
        self._kinematics, self._fingers = Kinematics(robot.arm), FingerWatch(robot.gripper)
        self._stop_first = StopFirst(client.call)
        self._steering: tuple[Pad, Steering | LeaderSteering] | None = None
        self._interrupted: tuple[float, float] | None = None
        """The width and the goal (m) of a gripper that was still travelling when the operator let go."""
        self._ticks, self._was_started, self._fine_at = 0, False, 0.0
        self.commanded_width: float | None = None
        """The executor's last command to the gripper, in metres."""
        self.hand: tuple[float, np.ndarray | None] = (-np.inf, None)
        """When a tracked pose last arrived, and that pose (4, 4)."""
        self.leader: tuple[float, LeaderState | None] = (-np.inf, None)
        """When a leader arm's joints last arrived, and those."""
        self.problem = ""
        """Why the last press was refused or cut short. The next press clears it, and so does a new start."""

    @property
    def is_steering(self) -> bool:
        return self._steering is not None

    def held_pad(self, now: float) -> Pad | None:
        return self._steering[0] if self._steering else next((pad for pad in self._pads if pad.is_held(now)), None)

    def add_joy(self, pad: Pad, now: float, axes: Sequence[float], buttons: Sequence[int]) -> None:
        if not pad.controls.leader and (refusal := self._robot.arm.why_not_poses("steering the TCP")):
            self.problem = refusal if any(buttons) else self.problem  # The page's keys are there beside any input.
            return
        for button in pad.add(now, axes, buttons):
            self._press(button, now)

    def tick(self, now: float) -> None:
        state = self._client.executor_state()
        started, self._ticks = state in STARTED, self._ticks + 1
        if not self.problem:
            self._fine_at = now
        elif (started and not self._was_started) or (now - self._fine_at > NOTICE_SECONDS and not self._has_policy):
            self.problem = ""
        self._was_started = started
        if self._steering and not (started and self._steering[0].is_held(now)):
            self._let_go(*self._steering, now, executor_is_silent=state is None)
        if self._ticks % 2:
            return
        held = self.held_pad(now)
        if held and started:
            try:
                self._steer(held, now)
            except StaleData:  # The executor sees the same, and says so.
                self._steering = None
        elif held and held.twist.any() and self._has_policy:
            self._client.send_jog(held.twist)
        self._stop_first.update(now, state)

    def _press(self, button: Button, now: float) -> None:
        state = self._client.executor_state()
        if button == "deadman":
            self._stop_first.cancel()
            self.problem = ""
            if state is State.IDLE and not self._has_policy:
                self._ask("start")
            elif state is State.HOMING:
                self._ask("stop")
        elif button == "gripper":
            if self._steering:
                self._steering[1].toggle_gripper()
        elif button == "home":
            self._stop_first.request("home", now, partial(self._on_answer, "home"))
        elif self._has_policy:  # Beside a policy, an episode is one run of it.
            self._ask("start" if button == "start" else "stop")
        else:
            self._ask(f"episode/{button}")

    def _steer(self, pad: Pad, now: float) -> None:
        self._steering = self._steering or (pad, self._begin_steering(pad, now))
        steering = self._steering[1]
        if isinstance(steering, LeaderSteering):
            had_problem = bool(steering.problem)
            self._client.send_chunk(steering.step(now, _if_fresh(*self.leader, now)))
            if had_problem or steering.problem:
                self.problem = steering.problem
        else:
            twist = steering.towards(_if_fresh(*self.hand, now)) if pad.controls.pose_topic else pad.twist
            self._client.send_chunk(steering.step(now, twist))

    def _begin_steering(self, pad: Pad, now: float) -> Steering | LeaderSteering:
        """The last command keeps a grasp squeezed. If the fingers are open, something else has overruled it."""
        width = self._measured.newest(now)[2]
        if self._fingers.is_open(width):
            self._interrupted = None
        elif self.commanded_width is not None:
            width = self.commanded_width
        if leader := pad.controls.leader:
            return LeaderSteering(self._robot, self._kinematics, self._measured, leader, now, width)
        steering = Steering(self._robot, self._kinematics, self._measured, pad.controls, now, width)
        if self._interrupted and abs(self._interrupted[0] - width) <= FAR:
            steering.unfinished_goal = self._interrupted[1]
        return steering

    def _let_go(self, pad: Pad, steering: Press, now: float, executor_is_silent: bool) -> None:
        """Only a real release hands back to a policy. An operator who is cut off may have been avoiding something."""
        goal, self._steering = steering.unfinished_goal, None
        self._interrupted = None if goal is None else (steering.width, goal)
        lost = pad.is_lost(now) or executor_is_silent
        if lost and self._has_policy:
            self._client.call("stop", ignore_answer)
        else:
            self._client.send_chunk(None)
        if lost:
            silent = "the executor fell silent" if executor_is_silent else f"the input was silent for {SILENCE:g} s"
            stopped = "the run" if self._has_policy else "the arm"
            self.problem = f"{silent} while the dead-man was held, so {stopped} was stopped"

    def _ask(self, service: str) -> None:
        self._client.call(service, partial(self._on_answer, service))

    def _on_answer(self, service: str, success: bool, message: str) -> None:
        self.problem = "" if success else f"{service} was refused: {message}"


def _if_fresh(seen_at: float, value: T | None, now: float) -> T | None:
    return value if abs(now - seen_at) <= SILENCE else None
