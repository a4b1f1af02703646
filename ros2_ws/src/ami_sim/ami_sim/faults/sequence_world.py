"""A light model of the executor's surroundings: a policy, a faulty network, the controller, the arm and an obstacle."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import Executor
from ami_core.control.plan import Trajectory
from ami_core.robot import Robot
from ami_sim.controllers.trajectory import PERIOD, TrajectoryController
from ami_sim.faults.limit_checker import LimitChecker, tcp_poses

STATE_CYCLES, TICK_CYCLES, CHUNK_CYCLES = 5, 25, 50
SERVO_LAG, DELIVERY = 0.03, 0.002
SENSOR_BIAS = np.array([8.0, -5.0, 20.0, 0.2, -0.3, 0.1])


@dataclass
class Message:
    trajectory: Trajectory
    sent: float
    due: float
    clock: float
    """The controller's clock offset when it was sent."""


class World:
    """`age` is physical time. The executor's clock and the driver's each have an offset from it."""

    def __init__(self, robot: Robot, controller_state: bool) -> None:
        """`controller_state` says whether the executor hears the controller's own command."""
        self.robot, self._controller_state = robot, controller_state
        self.executor = Executor(robot)
        self.joints = np.array(robot.arm.home)
        self.controller = TrajectoryController(robot.arm.joints, self.joints)
        self.checker = LimitChecker(robot, controller_state)
        self.our_clock = self.driver_clock = 1e4
        self.twist: np.ndarray | None = None
        """What the policy, or the operator, asks for."""
        self.by_operator = False
        self.surface, self.stiffness = -np.inf, 0.0
        self.lose_until = self.stall_until = self.states_lost_until = 0.0
        self.next_delay = self.stall_before_publishing = 0.0
        self._cycles, self._unnoticed_step = 0, 0.0
        self._network: deque[Message] = deque()
        self._unpublished: Trajectory | None = None
        self._last_delivered: Message | None = None
        self._first_lost: float | None = None
        self._guided: np.ndarray | None = None
        self._tcp = tcp_poses(self.joints[None], robot)[0]
        self.run(0.12)
        self.executor.zero(self.now)

    @property
    def age(self) -> float:
        return self._cycles * PERIOD

    @property
    def now(self) -> float:
        return self.age + self.our_clock

    @property
    def height(self) -> float:
        return float(self._tcp[2, 3])

    def command(self, action: Callable[[], object]) -> None:
        """Call the executor as a service would: wait while its process is stalled, and ignore a refusal."""
        while self.age < self.stall_until or self._unpublished:
            self.run(PERIOD)
        with suppress(AmiError):
            action()

    def tick(self) -> None:
        if abs(self._unnoticed_step) > 0.01:  # The node compares the wall clock with the steady one.
            self.executor.clock_jumped(self._unnoticed_step)
        self._unnoticed_step, self._unpublished = 0.0, self.executor.tick(self.now).trajectory
        self.checker.note_state(self.age, self.executor.state.value)
        if self._unpublished and self.stall_before_publishing:
            self.stall_until, self.stall_before_publishing = self.age + self.stall_before_publishing, 0.0
        else:
            self._publish()

    def step_clocks(self, ours: float, drivers: float) -> None:
        self.our_clock, self.driver_clock = self.our_clock + ours, self.driver_clock + drivers
        self._unnoticed_step += ours

    def run_until_in_flight(self) -> None:
        for _ in range(2 * TICK_CYCLES):
            if not self._network:
                self.run(PERIOD)

    def repeat_message(self) -> None:
        """The network delivers its last message again, if that has only just arrived."""
        if (last := self._last_delivered) and not self._network and self.age < last.due + 0.02:
            self._network.append(Message(last.trajectory, last.sent, self.age, last.clock))

    def report(self, joints: np.ndarray, earlier: float = 0.0) -> None:
        gripper = self.robot.gripper
        names, stamp = (*self.robot.arm.joints, gripper.joint), self.age + self.driver_clock - earlier
        self.executor.measured.add(stamp, names, (*joints, gripper.to_joint(gripper.stroke)), self.now - stamp)

    def freedrive(self, velocity: np.ndarray, seconds: float) -> None:
        """The controller is inactive meanwhile, and then holds the arm where it was left."""
        self._guided = velocity
        self.run(seconds)
        self._guided = 0 * velocity
        self.run(0.02)
        self._guided = None

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / PERIOD)):
            self._cycles += 1
            self._control()
            if self._cycles % STATE_CYCLES == 0:
                self._sense()
            if self.age >= self.stall_until:
                self._execute()

    def _execute(self) -> None:
        if self._unpublished:
            self._publish()
        if self._cycles % CHUNK_CYCLES == 7 and self.twist is not None:
            if self.executor.submit(self._chunk(self.twist), self.now, self.by_operator):
                self.tick()
        elif self._cycles % TICK_CYCLES == 0:
            self.tick()

    def _chunk(self, twist: np.ndarray) -> Chunk:
        offsets = 0.1 * np.arange(8)
        positions = self._tcp[:3, 3] + np.outer(offsets, twist[:3])
        targets = poses.from_rotation_vector(positions, np.outer(offsets, twist[3:]))
        targets[:, :3, :3] = targets[:, :3, :3] @ self._tcp[:3, :3]
        return Chunk(self.now, offsets, targets, np.full(8, self.robot.gripper.stroke))

    def _publish(self) -> None:
        trajectory, self._unpublished = self._unpublished, None
        if trajectory is None or not self.executor.may_publish(self.now):
            return
        self.checker.note_sent(trajectory, self.executor.interlocks.program_running is False)
        if self.age < self.lose_until:
            self._first_lost = self._first_lost or self.age
            self.checker.excuse_until(self.age)
            return
        due = max([self.age + DELIVERY + self.next_delay, *(message.due for message in self._network)])
        self._network.append(Message(trajectory, self.age, due, self.driver_clock))
        self.checker.excuse_until(due - DELIVERY if due > self.age + 2 * DELIVERY else 0)
        self.next_delay = 0.0

    def _control(self) -> None:
        controller, time = self.controller, self.age + self.driver_clock
        while self._network and self._network[0].due <= self.age + 1e-9:
            self._deliver(self._network.popleft(), time)
        if self._guided is not None:
            self.joints = self.joints + PERIOD * self._guided
            controller.hold(self.joints)
            self.checker.note_guided()
        velocity = (controller.position - self.joints) / SERVO_LAG
        self.checker.add(self.age, controller.update(time, self.joints, velocity), self.joints)
        self.joints = self.joints + PERIOD * velocity

    def _deliver(self, message: Message, time: float) -> None:
        if self._guided is not None or self.controller.receive(message.trajectory, time):
            self._first_lost = self._first_lost or message.sent
            return
        self.checker.note_arrival(
            lost_for=self.age - self._first_lost if self._first_lost else 0.0,
            late_by=self.age - message.sent,
            unheard=self.states_lost_until > message.sent - 0.01,
            clock_error=not (message.trajectory.stamp and message.clock == self.driver_clock == self.our_clock),
        )
        self._last_delivered, self._first_lost = message, None

    def _sense(self) -> None:
        self._tcp = tcp_poses(self.joints[None], self.robot)[0]
        pressed = self.stiffness * max(self.surface - self.height, 0)
        self.checker.add_force(self.age, pressed)
        if self.age < self.states_lost_until:
            return
        executor, up, payload = self.executor, self._tcp[2, :3], self.robot.signals.wrench_payload
        weight = -9.81 * (payload.mass if payload else 0) * up
        torque = poses.cross(np.array(payload.centre_of_mass), weight) if payload else np.zeros(3)
        executor.interlocks.wrench.add(self.now, SENSOR_BIAS + np.concatenate([weight + pressed * up, torque]))
        executor.interlocks.scaling.add(self.now, np.array([100.0]))
        self.report(self.joints)
        if self._controller_state:
            command = np.concatenate([self.controller.position, self.controller.velocity])
            executor.tracking.controller.add(self.age + self.driver_clock, command)
