"""The deployment's own executor and the cell in one process, on one clock, as fast as the CPU allows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import TICK, Executor, State
from ami_sim.cell import STEP, Cell, JointMessage
from ami_sim.tasks import operator_for
from ami_sim.tasks.expert import PERIOD
from ami_sim.tasks.five_joints import in_joint_space

SETTLE_SECONDS, LONGEST_MOVE = 0.5, 60.0


class Moment(NamedTuple):
    joint_messages: list[JointMessage]
    chunk: Chunk | None
    demonstrating: bool


class Lockstep:
    """One episode. Creating it lays out the scene and starts the executor."""

    def __init__(self, cell: Cell, seed: int) -> None:
        self.cell = cell
        self.executor = Executor(cell.robot)
        self._steps_to_tick = 1
        cell.rewind()
        cell.reset(seed)
        self.step()
        self.executor.start(cell.time)
        self._started = cell.time

    @property
    def elapsed(self) -> float:
        return self.cell.time - self._started

    def demonstrate(self, time_limit: float, operator: str = "ideal") -> Iterator[Moment]:
        """Let a scripted operator drive, and yield after each step of the physics."""
        cell = self.cell
        rng = np.random.default_rng([cell.seed, 2])
        driver = operator_for(operator)(cell.scene.expert, cell.start_pose, cell.robot.gripper.stroke, rng)
        while not driver.finished and self.elapsed < time_limit:
            messages, chunk = self.step(), None
            if cell.due(1 / PERIOD):
                chunk = driver.act(cell.time, cell.data)
                if not cell.robot.arm.reaches_any_pose:
                    chunk = in_joint_space(chunk, self.executor.kinematics, cell.joints)
                self.executor.submit(chunk, cell.time)
            yield Moment(messages, chunk, driver.demonstrating)

    def submit(self, chunk: Chunk) -> bool:
        """Offer a policy's chunk. As in the executor node, one that is accepted does not wait for the next tick."""
        if accepted := self.executor.submit(chunk, self.cell.time):
            self._steps_to_tick = 0
        return accepted

    def come_to_rest(self) -> float:
        """Stop the arm, or let it back off after a force stop, and wait until it is still.

        Returns for how many seconds the task had been done when the arm's command came to rest.
        """
        executor, deadline = self.executor, self.cell.time + LONGEST_MOVE
        if executor.state not in (State.FAULTED, State.HOMING):
            executor.stop()
        while (executor.state is State.HOMING or executor.is_moving(self.cell.time)) and self.cell.time < deadline:
            self.step()
        succeeded_for = self.cell.succeeded_for
        self.wait(SETTLE_SECONDS)
        return succeeded_for

    def retry(self) -> bool:
        """Go home, open the gripper and start again, as `ami/run_task` does. False if the executor refuses any."""
        cell, executor = self.cell, self.executor
        try:
            executor.return_to_start(cell.time)
            self.come_to_rest()
            cell.command_gripper(cell.robot.gripper.to_joint(executor.release(cell.time).width or 0))
            self.wait(2 * SETTLE_SECONDS)
            executor.start(cell.time)
        except AmiError:
            return False
        return True

    def wait(self, seconds: float) -> None:
        for _ in range(round(seconds / STEP)):
            self.step()

    def step(self) -> list[JointMessage]:
        """Deliver the executor's commands, advance the physics, and return the new joint states."""
        cell = self.cell
        if self._steps_to_tick == 0:
            self._steps_to_tick, command = round(TICK / STEP), self.executor.tick(cell.time)
            if command.trajectory is not None:
                cell.controller.receive(command.trajectory, cell.time)
            if command.width is not None:
                cell.command_gripper(cell.robot.gripper.to_joint(command.width))
        cell.step()
        self._steps_to_tick -= 1
        messages = cell.joint_messages()
        for names, positions in messages:
            self.executor.measured.add(cell.time, names, positions)
        wrench = cell.wrench
        self.executor.interlocks.wrench.add(cell.time, wrench)
        self.executor.measured.sensors["wrench"].add(cell.time, wrench)
        self.executor.interlocks.scaling.add(cell.time, np.array([100 * cell.controller.scaling]))
        return messages
