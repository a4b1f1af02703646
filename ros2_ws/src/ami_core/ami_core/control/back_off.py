"""After a force stop, retraces the commanded path at jog speed until the wrist is unloaded."""

from collections import deque

import numpy as np

from ami_core.common import poses
from ami_core.control.deflection import Deflection
from ami_core.control.plan import GRID, TCP_SPEED_SHARE, Plan, SpeedLimit
from ami_core.control.reference import Reference
from ami_core.control.stream import Stream
from ami_core.control.wrist_load import WristLoad
from ami_core.robot import Robot
from ami_core.robot.joint_states import interpolate
from ami_core.robot.kinematics import Kinematics

TRAIL_POINTS, TRAIL_SPACING = 1000, 5e-4
"""A point is stored once a joint has moved by the spacing (rad), so standing still pushes no points out."""
GONE, RISE = 0.05, 0.1
"""Fractions of limits.force and limits.torque.

The back-off ends when the load falls below the first, or rises by the second.
"""
REACH = 0.95
"""The fraction of limits.back_off that is planned. The rest allows for the planner's overshoot."""
SHORTEST_SECONDS = 0.3
SETTLING = 3
"""How many admittance time constants to wait, after the retreat, for a compliant arm's deflection to decay."""


class Trail:
    """The recently commanded joint positions (rad), oldest first."""

    def __init__(self) -> None:
        self.points: deque[np.ndarray] = deque(maxlen=TRAIL_POINTS)
        self._index = 0

    def begin(self, joints: np.ndarray, now: float) -> None:
        """Start a new motion. If the arm was moved in between, as in freedrive, the old trail no longer leads to it."""
        if self.points and np.abs(joints - self.points[-1]).max() > 4 * TRAIL_SPACING:
            self.points.clear()
        self._index = int(now / GRID)

    def extend(self, plan: Plan, now: float) -> None:
        index = int(now / GRID)
        for joints in plan.between(self._index, index)[:, 0]:
            if not self.points or np.abs(joints - self.points[-1]).max() > TRAIL_SPACING:
                self.points.append(joints)
        self._index = index


class BackOff:
    def __init__(self, robot: Robot, kinematics: Kinematics, load: WristLoad, trail: Trail, limit: SpeedLimit) -> None:
        self._robot, self._kinematics, self._load, self._trail, self._limit = robot, kinematics, load, trail, limit
        self._reference: Reference | None = None
        self._direction, self._lightest = np.zeros(6), np.inf
        self._settling = SETTLING * robot.compliance.time_constant if robot.compliance else 0.0
        self.ending: str | None = None
        """Why it is over, once it is."""

    def next(self, now: float, stream: Stream, deflection: Deflection | None) -> Reference | None:
        """The reference to follow. None while the arm is still braking, and once `ending` is set."""
        if self._reference is None and now < stream.end + self._robot.arm.latency:
            return None
        share = self._load.share(now)
        if deflection:  # Damping hides the load during the retreat, but the spring would press again at rest.
            spring = np.append(deflection.spring_force() / self._robot.limits.force, np.zeros(3))
            share = spring if spring @ spring > share @ share else share
        size = float(np.linalg.norm(share))
        if self._reference is None:
            self._direction, self._reference = share / max(size, 1e-9), self._retrace(*stream.committed(now))
        self._lightest = min(self._lightest, size)
        if share @ self._direction < GONE:  # A held object may pass from a pull to a push between two ticks.
            self.ending = "The load is gone."
        elif size > self._lightest + RISE:
            self.ending = "The load rose as the arm backed off, so it stopped."
        elif now > self._reference.end + self._settling or stream.held_by:
            self.ending = "The arm has backed off as far as it may, and is still loaded."
        return None if self.ending else self._reference

    def _retrace(self, time: float, joints: np.ndarray) -> Reference:
        """A reference back along the trail, from the committed time and joints, no longer than limits.back_off."""
        path, limit = np.array([joints, *reversed(self._trail.points)]), self._limit
        self._trail.points.clear()
        tcp = self._kinematics.forward(path)
        # Rotations are converted to the distance that the TCP would travel in the same time.
        turns = poses.angle(tcp[:-1], tcp[1:]) * limit.travel / limit.turn
        joint_turns = np.abs(np.diff(path, axis=0)).max(axis=1, initial=0) * limit.travel / limit.joint
        lengths = np.append(0, np.cumsum(np.max([poses.distance(tcp[:-1], tcp[1:]), turns, joint_turns], axis=0)))
        kept = np.linspace(0, min(lengths[-1], REACH * self._robot.limits.back_off), 50)
        seconds = kept / (TCP_SPEED_SHARE * limit.travel)
        return Reference.eased(time, interpolate(kept, lengths, path), seconds, SHORTEST_SECONDS)
