"""Checks what the controller commanded. It shares no code with the guards: even its kinematics are its own."""

from collections import defaultdict

import numpy as np

from ami_core.control.plan import Trajectory
from ami_core.robot import Robot
from ami_sim.controllers.trajectory import PERIOD
from ami_sim.faults.unavoidable import BOUNDS

# The UR5e's standard Denavit–Hartenberg parameters, as its maker publishes them.
D = (0.1625, 0, 0, 0.1333, 0.0997, 0.0996)
A = (0, -0.425, -0.3922, 0, 0, 0)
ALPHA = (np.pi / 2, 0, 0, np.pi / 2, -np.pi / 2, 0)
RANGES = 2 * np.pi * np.array([1, 1, 0.5, 1, 1, 1])
ROUNDING = 1.001
REST_VELOCITY, REST_SECONDS = 0.02, 0.6
FREE_DELAY = 0.06
"""A message that is late by less, counted from the first of those lost before it, must change nothing."""
BRAKING_SECONDS = 0.7


def tcp_poses(joints: np.ndarray, robot: Robot) -> np.ndarray:
    """(N, 4, 4) in `base_link`, which is half a turn from the parameters' frame."""
    c, s, ca, sa = np.cos(joints), np.sin(joints), np.cos(ALPHA), np.sin(ALPHA)
    links = np.zeros((*joints.shape, 4, 4))
    links[..., 0, :] = np.stack([c, -s * ca, s * sa, c * A], axis=-1)
    links[..., 1, :] = np.stack([s, c * ca, -c * sa, s * A], axis=-1)
    links[..., 2, 1], links[..., 2, 2], links[..., 2, 3], links[..., 3, 3] = sa, ca, D, 1
    pose = np.diag([-1.0, -1, 1, 1])
    for link in links.swapaxes(0, 1):
        pose = pose @ link
    pose[:, :3, 3] += pose[:, :3, :3] @ robot.arm.tcp.position
    return pose


def _peaks(commands: np.ndarray, order: int) -> np.ndarray:
    """For each cycle, the largest difference of this order that ends there."""
    return np.append(np.zeros(order), np.abs(np.diff(commands, order, axis=0)).max(axis=1))


class LimitChecker:
    def __init__(self, robot: Robot, controller_state: bool) -> None:
        self._robot, self._controller_state = robot, controller_state
        self._ages: list[float] = []
        self._commands: list[np.ndarray] = []
        self._measured: list[np.ndarray] = []
        self._seams: dict[int, str] = {}
        """The cycles in which a message took effect that nothing can make safe, each with its kind."""
        self._guided: set[int] = set()
        self._states: list[tuple[float, str]] = []
        self._forces: list[tuple[float, float, int]] = []
        self._rests: list[tuple[float, str]] = []
        self._excused: list[float] = []
        self._found: list[str] = []
        self.sizes: dict[str, float] = defaultdict(float)
        """The worst of each kind in `BOUNDS`."""

    def add(self, age: float, command: np.ndarray, measured: np.ndarray) -> None:
        self._ages.append(age)
        self._commands.append(command)
        self._measured.append(measured)

    def add_force(self, age: float, newtons: float) -> None:
        self._forces.append((age, newtons, len(self._guided)))

    def note_state(self, age: float, state: str) -> None:
        self._states.append((age, state))

    def note_guided(self) -> None:
        self._guided.add(len(self._commands))

    def note_sent(self, trajectory: Trajectory, program_stopped: bool) -> None:
        if program_stopped:
            self._found.append("a message was sent while the robot's program was stopped")
        if trajectory.velocities is None or trajectory.velocities[-1].any():
            self._found.append("a message does not end at rest")

    def note_arrival(self, lost_for: float, late_by: float, unheard: bool, clock_error: bool) -> None:
        """Mark a message that the executor could not know to be harmful. Any other must keep every limit."""
        if clock_error:
            kind = "clock step"
        elif late_by > FREE_DELAY / 2:
            kind = "late message"
        elif lost_for > FREE_DELAY:
            kind = "lost messages" + (
                ", no controller state" if not self._controller_state else " and states" if unheard else ""
            )
        else:
            return
        self._seams[len(self._commands)] = kind

    def expect_rest(self, age: float, why: str) -> None:
        self._rests.append((age, why))

    def excuse_until(self, age: float) -> None:
        """Count the time to rest from `age`, until which the executor could not act or reach the controller."""
        self._excused.append(age)

    def violations(self) -> list[str]:
        commands = np.array(self._commands)
        return [*self._found, *self._check_limits(commands), *self._check_rests(), *self._check_force()]

    def _check_limits(self, commands: np.ndarray) -> list[str]:
        """Where a limit cannot be kept, the step of the command must stay under its stated bound."""
        limits, found = self._robot.limits, []
        guided, coasting = np.zeros((2, len(commands)), bool)
        guided[list(self._guided)] = True
        # After a clock step the controller is off the checked path until the halt has ended.
        spans = {
            cycle: slice(cycle, cycle + (round(REST_SECONDS / PERIOD) if kind == "clock step" else 4))
            for cycle, kind in self._seams.items()
        }
        by_hand = np.convolve(guided, np.ones(4))[: len(commands)] > 0  # A third difference reaches this far back.
        exempt, any_broken = by_hand.copy(), np.zeros(len(commands), bool)
        for cycle, span in spans.items():
            exempt[span] = True
            coasting[span] |= self._seams[cycle] == "clock step"
        for order, name in enumerate(("velocity", "acceleration", "jerk"), 1):
            broken = _peaks(commands, order) / PERIOD**order > ROUNDING * getattr(limits, name)
            any_broken |= broken
            found += self._first(f"limits.{name}", broken & ~exempt)
        steps = _peaks(commands, 2) * any_broken * ~by_hand
        for cycle, kind in self._seams.items():
            found += self._bounded(kind, float(steps[spans[cycle]].max()), cycle)
        return found + self._check_path(commands, exempt, guided, coasting)

    def _bounded(self, kind: str, size: float, cycle: int) -> list[str]:
        self.sizes[kind] = max(self.sizes[kind], size)
        return [f"{kind}: {size:.4f} at {self._ages[cycle]:.3f} s"] if size > BOUNDS[kind] else []

    def _check_path(
        self, commands: np.ndarray, exempt: np.ndarray, guided: np.ndarray, coasting: np.ndarray
    ) -> list[str]:
        robot, tcp = self._robot, tcp_poses(commands, self._robot)
        limits, position, gripper = robot.limits, tcp[:, :3, 3], robot.gripper
        speed = np.linalg.norm(np.diff(position, axis=0), axis=1) / PERIOD
        turn = np.linalg.norm(np.diff(tcp[:, :3, :3], axis=0), axis=(1, 2)) / np.sqrt(2) / PERIOD
        fastest = np.abs(np.diff(commands, axis=0)).max(axis=1) / PERIOD
        judged = ~exempt[1:]
        found = self._first("limits.tcp_speed", judged & (speed > ROUNDING * limits.tcp_speed))
        found += self._first("limits.tcp_turn_rate", judged & (turn > ROUNDING * limits.tcp_turn_rate))
        times, states = zip(*self._states, strict=True)
        state = np.array(states)[(np.searchsorted(times, self._ages[1:]) - 1).clip(min=0)]
        slow = np.isin(state, ("homing", "jogging")) & judged
        found += self._first("limits.homing_velocity", slow & (fastest > ROUNDING * limits.homing_velocity))
        found += self._first("limits.jog_speed", judged & (state == "jogging") & (speed > 1.1 * limits.jog_speed))

        half_width, half_breadth = gripper.stroke / 2 + gripper.finger_thickness, gripper.finger_breadth / 2
        reach = np.abs(tcp[:, 2, 0]) * half_width + np.abs(tcp[:, 2, 1]) * half_breadth
        workspace = robot.workspace
        for name, room in {
            "the table": position[:, 2] + tcp[:, 2, 2] * gripper.finger_overhang - reach - workspace.table_height,
            "the workspace box": np.minimum(position - workspace.lower, workspace.upper - position).min(axis=1),
            "a joint's range": (RANGES - np.abs(commands)).min(axis=1),
        }.items():
            # An arm that was guided or has coasted outside may stay there, and may go no further.
            floor = np.minimum.accumulate(np.where(guided | coasting, np.minimum(room, 0), 0))
            depths = -np.diff(floor, prepend=0) * ~guided
            found += self._bounded("past a guard after a clock step", float(depths.sum()), int(depths.argmax()))
            found += self._first(name, room < floor - 5e-4)
        return found

    def _check_rests(self) -> list[str]:
        ages, found = np.array(self._ages[1:]), []
        moving = np.abs(np.diff(self._measured, axis=0)).max(axis=1) / PERIOD > REST_VELOCITY
        moving[[cycle for cycle in self._guided if cycle < len(moving)]] = False
        for age, why in self._rests:
            start = max([age, *self._excused])
            if moving[ages > start + REST_SECONDS].any():
                found.append(f"still moving {ages[moving][-1] - start:.2f} s after {why}")
        return found

    def clear_rests(self) -> None:
        """Judge the rests that are due, before the arm is allowed to move again."""
        self._found += self._check_rests()
        self._rests, self._excused = [], []

    def _check_force(self) -> list[str]:
        """An overload stops the arm. After that an operator may add a tenth of the limit, and be stopped once more."""
        limit, stops, began, peak, last_guided = self._robot.limits.force, 0, -np.inf, 0.0, 0
        ceiling = limit
        for age, force, guided in self._forces:
            if force < 0.8 * limit or guided != last_guided:
                stops, began, peak, ceiling = 0, -np.inf, force, max(limit, force) + 0.1 * limit
            elif age < began + BRAKING_SECONDS:
                peak = max(peak, force)
                ceiling = peak + (0.1 * limit if stops == 1 else 0)
            elif force > ceiling + 0.02 * limit:
                stops, began = stops + 1, age
                if stops > 2:
                    return [f"the force rose again, to {force:.0f} N at {age:.2f} s, after two stops"]
            last_guided = guided
        return []

    def _first(self, name: str, broken: np.ndarray) -> list[str]:
        return [f"{name} at {self._ages[int(broken.argmax())]:.3f} s"] if broken.any() else []
