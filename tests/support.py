"""What several test files need."""

import heapq
import itertools
from pathlib import Path

import numpy as np
import yaml

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.control.executor import TICK, Executor
from ami_core.robot import load_robot
from ami_sim.controllers.trajectory import PERIOD, TrajectoryController

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
FEW_STEPS = [f"--set={name}=2" for name in ("warm_steps", "branch_steps", "mixing_steps", "batch_size")]


def robot_file(folder, base="sim", **changes):
    """A shipped robot file with changes such as arm__latency=0.1. None removes a key."""
    data = yaml.safe_load((ROOT / "config" / "robots" / f"{base}.yaml").read_text())
    for path, value in changes.items():
        *parents, last = path.split("__")
        section = data
        for key in parents:
            section = section.setdefault(key, {})
        section.pop(last, None)
        if value is not None:
            section[last] = str(value) if isinstance(value, Path) else value
    path = folder / "robot.yaml"
    path.write_text(yaml.safe_dump(data, sort_keys=False))
    return path


def changed_robot(folder, **changes):
    return load_robot(robot_file(folder, **changes))


def line_chunk(start, stamp, velocity=(0, 0, 0), steps=16, width=0.085):
    offsets = 0.1 * np.arange(steps)
    targets = poses.compose(start[:3, 3] + np.outer(offsets, velocity), start[:3, :3])
    return Chunk(stamp, offsets, targets, np.full(steps, width))


class Rig:
    """The executor, the controller's stand-in at 500 Hz, and an arm that trails its command by 30 ms."""

    def __init__(self, robot, joints=None, now=100.0, start=True, controller_state=False):
        self.robot, self.now, self.epoch = robot, now, now
        self.joints = np.array(robot.arm.home if joints is None else joints, float)
        self.executor = Executor(robot)
        self.controller = TrajectoryController(robot.arm.joints, self.joints)
        self.commanded, self.widths, self.sent = [self.joints.copy()], [], []
        self.width, self.reporting, self.ticking, self.lag = robot.gripper.stroke, True, True, 0.03
        self.wrench = np.array([0, 0, -12.0, 0, 0.3, 0])
        self.surface, self.stiffness, self.controller_state = -np.inf, 3000.0, controller_state
        self.delivery = lambda: 0.002
        """Seconds that a message takes, or None to lose it."""
        self._in_flight, self._order, self._cycles = [], itertools.count(), 0
        self.run(0.12)
        if start:
            self.executor.start(self.now)
            self.run(0.2)

    @property
    def tcp(self):
        return self.executor.kinematics.forward(self.joints)

    @property
    def pressed(self):
        """The true force of a level spring whose top is at the height `surface`."""
        return self.stiffness * max(self.surface - self.tcp[2, 3], 0) if self.surface > -np.inf else 0.0

    def submit(self, chunk):
        return self.executor.submit(chunk, self.now)

    def stream(self, velocity, seconds, delay=0.0):
        """A straight line as a policy would send it: ten chunks a second, each `delay` old."""
        start, began, accepted = self.tcp, self.now, []
        for _ in range(round(seconds / 0.1)):
            stamp = self.now - delay
            here = poses.compose(start[:3, 3] + (stamp - began) * np.array(velocity), start[:3, :3])
            accepted.append(self.submit(line_chunk(here, stamp, velocity)))
            self.run(0.1)
        return accepted

    def run(self, seconds):
        for _ in range(round(seconds / PERIOD)):
            self._cycles += 1
            self.now = self.epoch + self._cycles * PERIOD
            if self.ticking and self._cycles % round(TICK / PERIOD) == 0:
                self.tick()
            while self._in_flight and self._in_flight[0][0] <= self.now:
                assert self.controller.receive(heapq.heappop(self._in_flight)[2], self.now) is None
            velocity = (self.commanded[-1] - self.joints) / self.lag
            self.commanded.append(self.controller.update(self.now, self.joints, velocity).copy())
            self.joints = self.joints + PERIOD * velocity
            if self._cycles % 5 == 0:
                self.executor.interlocks.wrench.add(self.now, self.wrench - (0, 0, self.pressed, 0, 0, 0))
                self.executor.interlocks.scaling.add(self.now, np.array([100 * self.controller.scaling]))
            if self.reporting and self._cycles % 5 == 0:
                names = (*self.robot.arm.joints, self.robot.gripper.joint)
                self.executor.measured.add(self.now, names, (*self.joints, self.robot.gripper.to_joint(self.width)))
            if self.controller_state and self._cycles % 5 == 0:
                command = np.concatenate([self.controller.position, self.controller.velocity])
                self.executor.tracking.controller.add(self.now, command)

    def peak(self, order, since=0):
        """The largest commanded velocity (1), acceleration (2) or jerk (3)."""
        return np.abs(np.diff(self.commanded[since:], order, axis=0)).max() / PERIOD**order

    def at_rest(self):
        return np.array_equal(self.commanded[-1], self.commanded[-10])

    def lowest_fingertip(self):
        tcp = self.executor.kinematics.forward(np.array(self.commanded))
        return (tcp[:, 2, :3] @ self.robot.gripper.fingertip_corners().T + tcp[:, 2, 3:]).min()

    def assert_within_limits(self):
        limits, workspace, kinematics = self.robot.limits, self.robot.workspace, self.executor.kinematics
        for order, limit in enumerate((limits.velocity, limits.acceleration, limits.jerk), 1):
            assert self.peak(order) <= limit * (1 + 1e-4)
        path = np.array(self.commanded)
        assert (path >= kinematics.lower).all() and (path <= kinematics.upper).all()
        positions = kinematics.forward(path)[:, :3, 3]
        assert (positions >= workspace.lower).all() and (positions <= workspace.upper).all()
        assert self.lowest_fingertip() > workspace.table_height

    def step_clock(self, seconds):
        """Messages in flight keep their stamps, and arrive as soon as they would have."""
        self.epoch += seconds
        self._in_flight = [(due + seconds, order, message) for due, order, message in self._in_flight]

    def tick(self):
        command = self.executor.tick(self.now)
        if command.width is not None:
            self.widths.append(command.width)
        if command.trajectory is not None:
            self.sent.append(command.trajectory)
            if (delay := self.delivery()) is not None:
                heapq.heappush(self._in_flight, (self.now + delay, next(self._order), command.trajectory))
