"""The sequence of overlapping trajectories that is sent to the controller during one motion, from rest to rest."""

import numpy as np

from ami_core.control.gate import Gate
from ami_core.control.plan import GRID, OVERLAP, Plan, Planner, SpeedLimit, Trajectory, commit_index
from ami_core.control.reference import Reference

SETTLE = 0.1
"""Seconds in which the opening trajectory moves the controller's command to the measured position."""


class Stream:
    def __init__(self, names: tuple[str, ...], planner: Planner, gate: Gate, joints: np.ndarray, opens: bool) -> None:
        """Start at rest at `joints`.

        With `opens`, the controller may hold another position, and is first sent there.
        """
        self._names, self._planner, self._gate = names, planner, gate
        self.plan = Plan.resting(joints)
        self._opened_at = None if opens else -np.inf
        self.sent_at: float | None = None
        self._before: tuple[Plan, float | None, float | None] = self.plan, self._opened_at, self.sent_at
        self.held_by: str | None = None

    @property
    def end(self) -> float:
        """The time (s) at which the present plan comes to rest."""
        return self.plan.end * GRID

    def ready_at(self, now: float) -> float:
        """The earliest time to follow a reference: once trajectories no longer overlap the opening one."""
        opened_at = now if self._opened_at is None else self._opened_at
        return max(now, opened_at + SETTLE + OVERLAP - 1e-6)

    def committed(self, now: float) -> tuple[float, np.ndarray]:
        """The time (s) and joints (rad) at the end of the plan's committed part, where replanning starts."""
        commit = commit_index(now)
        return commit * GRID, self.plan.between(commit, commit)[0, 0]

    def next(self, now: float, reference: Reference | None, limit: SpeedLimit) -> Trajectory | None:
        """Replan, and return the trajectory to send, or None.

        If the gate objects to the new plan, the old one, which brakes, is sent again, and `held_by` names the reason.
        """
        self._before = self.plan, self._opened_at, self.sent_at
        if self._opened_at is None:
            return self._open(now)
        if now < self.ready_at(now):
            return None
        candidate = self._planner.replan(self.plan, now, reference, limit)
        message = candidate.message(now, self._names)
        self.held_by = self._gate.objection(message, now, joint_space=reference is None or reference.joint_space)
        if self.held_by is None:
            self.plan = candidate
        elif self._gate.objection(message := self.plan.message(now, self._names), now):  # The old plan stands.
            return None
        self.sent_at = now
        return message

    def withdraw(self) -> None:
        """Undo the last `next`, because its trajectory was not published."""
        self.plan, self._opened_at, self.sent_at = self._before

    def _open(self, now: float) -> Trajectory | None:
        joints = self.plan.states[-1:, 0]
        message = Trajectory(now, self._names, np.array([SETTLE]), joints, 0 * joints)
        self.held_by = self._gate.objection(message, now)
        if self.held_by:
            return None
        self._opened_at = self.sent_at = now
        return message
