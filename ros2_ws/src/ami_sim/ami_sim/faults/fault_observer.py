"""Watches the physics through one fault: the limits, the table, and when the arm came to rest."""

import numpy as np

from ami_core.control.plan import OVERLAP, Trajectory
from ami_core.control.tracking import REST_VELOCITY
from ami_core.robot.kinematics import Kinematics
from ami_sim.cell import STEP, Cell
from ami_sim.controllers.trajectory import PERIOD
from ami_sim.faults.unavoidable import BOUNDS
from ami_sim.world import arm

ROUNDING = 1.001
BACK_OFF_SECONDS = 1.5
"""After a force stop, the arm may back off for this long beyond the time in which it must have braked."""
SERVO_OVERSHOOT = 1.1


class FaultObserver:
    def __init__(self, cell: Cell, kinematics: Kinematics) -> None:
        self._cell, self._kinematics = cell, kinematics
        self._commanded: list[np.ndarray] = []
        self._measured: list[np.ndarray] = []
        self._ages: list[float] = []
        self._seams: list[tuple[int, int]] = []
        """The first and last cycle of each stretch of the command that no executor can shape."""
        self._fastest, self._touched = 0.0, False
        self.last_moved = cell.age

    def observe(self) -> None:
        """Call it after every step."""
        cell = self._cell
        self._commanded += cell.commanded
        self._measured.append(cell.joints)
        self._ages.append(cell.age)
        self._fastest = max(self._fastest, cell.joint_speed)
        if cell.joint_speed > REST_VELOCITY:
            self.last_moved = cell.age
        pairs = cell.data.contact.geom
        on_table = pairs[(pairs == cell.model.geom("table").id).any(axis=1)]
        self._touched |= bool((cell.model.geom_contype[on_table] == arm.ROBOT["contype"]).any())

    def note_arrival_after_clock_step(self, trajectory: Trajectory) -> None:
        """Exempt the jump that a message causes if it was in flight during a backward clock step.

        The controller interpolates to it from the measured state. It does the same for the executor's halt that
        follows, so both ends of the halt are abrupt too.
        """
        cycle, lead = len(self._commanded), trajectory.stamp - self._cell.time
        self._seams = [(first, min(last, cycle)) for first, last in self._seams]
        if not trajectory.stamp:
            end = cycle + round(trajectory.offsets[-1] / PERIOD)
            self._seams += [(cycle, cycle), (end, end)]
        elif lead + OVERLAP > PERIOD:
            self._seams.append((cycle, cycle + max(round(lead / PERIOD), 0)))

    def unavoidable_step(self) -> float:
        """The largest step of the command at those seams, in radians."""
        steps = np.abs(np.diff(self._commanded, 2, axis=0)).max(axis=1)
        return float(steps[self._at_seam(2)].max(initial=0))

    def violations(self) -> list[str]:
        """The limits that were broken. The command is checked at 500 Hz, and the measured arm at every step."""
        robot, kinematics, measured = self._cell.robot, self._kinematics, np.array(self._measured)
        found: dict[str, bool | np.bool_] = {
            "the table": self._touched,
            "measured velocity": self._fastest > ROUNDING * robot.limits.velocity,
            "the stated size of a clock step's jump": self.unavoidable_step() > BOUNDS["clock step"],
        }
        for order, name in enumerate(("velocity", "acceleration", "jerk"), 1):
            peak = np.abs(np.diff(self._commanded, order, axis=0))[~self._at_seam(order)].max() / PERIOD**order
            found[name] = peak > ROUNDING * getattr(robot.limits, name)
        found["a joint's range"] = ((measured < kinematics.lower) | (measured > kinematics.upper)).any()
        tcp = kinematics.forward(measured)[:, :3, 3]
        found["the workspace"] = ((tcp < robot.workspace.lower) | (tcp > robot.workspace.upper)).any()
        return [name for name, broken in found.items() if broken]

    def rest_violations(self, deadline: float, backs_off: bool) -> list[str]:
        """`deadline` is in the cell's age. Past it, only a back-off may move the arm: slowly, and not far."""
        if self.last_moved <= deadline:
            return []
        if not backs_off or self.last_moved > deadline + BACK_OFF_SECONDS:
            return ["time to rest"]
        limits, late = self._cell.robot.limits, np.array(self._measured)[np.array(self._ages) > deadline - STEP]
        tcp = self._kinematics.forward(late)[:, :3, 3]
        speeds = np.linalg.norm(np.diff(tcp, axis=0), axis=1) / STEP
        found = {
            "jog_speed": speeds.max() > SERVO_OVERSHOOT * limits.jog_speed,
            "back_off": np.linalg.norm(tcp - tcp[0], axis=1).max() > limits.back_off,
        }
        return [name for name, broken in found.items() if broken]

    def _at_seam(self, order: int) -> np.ndarray:
        """Which differences of this order reach across a seam. A bridge from the measured state takes a cycle more."""
        reaches = np.zeros(len(self._commanded) - order, bool)
        for first, last in self._seams:
            reaches[max(first - order, 0) : last + 2] = True
        return reaches
