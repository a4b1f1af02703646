"""The stream of trajectories to the controller, from one arming to the rest that follows it."""

import numpy as np

from ami_core.motion.guard import Guard
from ami_core.motion.plan import GRID, OVERLAP, Plan, Planner, Trajectory, commit_index
from ami_core.motion.reference import Reference
from ami_core.robot import Robot

SETTLE = 0.1
"""The first message moves the controller's command to the measured position within this time."""
RECALL_SECONDS = 0.5
STRAY = 0.01


class Stream:
    def __init__(self, robot: Robot, guard: Guard, now: float, joints: np.ndarray) -> None:
        self._robot, self._guard = robot, guard
        self._planner = Planner(robot.limits, len(joints))
        self._settled = False
        self.plan, self.began = Plan.resting(joints), now
        self.held_by: str | None = None

    @property
    def end(self) -> float:
        return self.plan.end * GRID

    def committed(self, now: float) -> tuple[float, np.ndarray]:
        """The time and the joints from which the motion can still be changed."""
        commit = commit_index(now)
        return commit * GRID, self.plan.between(commit, commit)[0, 0]

    def next(self, now: float, reference: Reference | None) -> Trajectory | None:
        """Every trajectory overlaps the one before it and ends at rest."""
        if not self._settled:
            self._settled = True
            return self._move_to_end(self.began, SETTLE)
        if now < self.began + SETTLE + OVERLAP:
            return None
        candidate = self._planner.replan(self.plan, now, reference)
        start = commit_index(now) - 1
        path = candidate.knots(start, max(start, candidate.end))[0]
        self.held_by = self._guard.crossed(path, joint_space=reference is None or reference.joint_space)
        if self.held_by is None:  # Otherwise the old plan stands: it was checked to its end.
            self.plan = candidate
        return self.plan.message(now, self._robot.arm.joints)

    def recall(self, joints: np.ndarray) -> Trajectory | None:
        """For an arm that has run past the plan's end: back there, with a zero stamp, which needs no clock."""
        strayed = np.abs(joints - self.plan.states[-1, 0]).max() > STRAY
        return self._move_to_end(0, RECALL_SECONDS) if strayed else None

    def _move_to_end(self, stamp: float, seconds: float) -> Trajectory:
        end = self.plan.states[-1:]
        return Trajectory(stamp, self._robot.arm.joints, np.array([seconds]), end[:, 0], 0 * end[:, 0])
