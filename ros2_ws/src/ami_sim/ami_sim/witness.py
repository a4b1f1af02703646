"""Watches the physics through one fault: the limits, the table, and when the arm came to rest."""

import numpy as np

from ami_core.kinematics import Kinematics
from ami_core.motion.tracking import REST_VELOCITY
from ami_sim import arm
from ami_sim.cell import Cell
from ami_sim.controller import PERIOD

ROUNDING = 1.001


class Witness:
    def __init__(self, cell: Cell, kinematics: Kinematics) -> None:
        self._cell, self._kinematics = cell, kinematics
        self._commanded: list[np.ndarray] = []
        self._measured: list[np.ndarray] = []
        self._fastest, self._touched = 0.0, False
        self.last_moved = cell.age

    def observe(self) -> None:
        """Call it after every step."""
        cell = self._cell
        self._commanded += cell.commanded
        self._measured.append(cell.joints)
        self._fastest = max(self._fastest, cell.joint_speed)
        if cell.joint_speed > REST_VELOCITY:
            self.last_moved = cell.age
        pairs = cell.data.contact.geom
        on_table = pairs[(pairs == cell.model.geom("table").id).any(axis=1)]
        self._touched |= bool((cell.model.geom_contype[on_table] == arm.ROBOT["contype"]).any())

    def violations(self) -> list[str]:
        """The command is judged at 500 Hz, and the arm itself at every step."""
        robot, kinematics, measured = self._cell.robot, self._kinematics, np.array(self._measured)
        found: dict[str, bool | np.bool_] = {
            "the table": self._touched,
            "measured velocity": self._fastest > ROUNDING * robot.limits.velocity,
        }
        for order, name in enumerate(("velocity", "acceleration", "jerk"), 1):
            peak = np.abs(np.diff(self._commanded, order, axis=0)).max() / PERIOD**order
            found[name] = peak > ROUNDING * getattr(robot.limits, name)
        found["a joint's range"] = ((measured < kinematics.lower) | (measured > kinematics.upper)).any()
        tcp = kinematics.forward(measured)[:, :3, 3]
        found["the workspace"] = ((tcp < robot.workspace.lower) | (tcp > robot.workspace.upper)).any()
        return [name for name, broken in found.items() if broken]
