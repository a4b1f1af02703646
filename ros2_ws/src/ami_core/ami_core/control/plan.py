"""The plan: a jerk-limited joint motion on a fixed time grid, which always ends at rest.

Ruckig's states on the grid serve as the control points of a uniform cubic B-spline. That spline's
velocity, acceleration and jerk are averages of Ruckig's own, so they keep the same limits. And it
is one cubic between two grid times, so a controller that joins our points with cubics reproduces
it exactly. Sending Ruckig's states themselves would let the controller's spline overshoot.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import ruckig

from ami_core.common import stamps
from ami_core.control.reference import Reference, cubics
from ami_core.robot import Limits
from ami_core.robot.kinematics import Kinematics

GRID = 0.02
"""The plan's time step, in seconds."""
OVERLAP = 0.05
"""Seconds in the past at which each trajectory starts, so that the controller never blends from the measured state."""
COMMIT = 0.06
"""Seconds ahead that replanning leaves unchanged. It exceeds a tick plus delivery, so one lost message is harmless."""
LINGER = 0.4
"""Seconds added to a trajectory that only holds position, so that a busy controller does not reject it as past."""
FOLLOW_STEPS = 7
"""How many grid steps each plan follows the reference before it brakes to rest."""
TCP_SPEED_SHARE = 0.9
"""The fraction of a TCP speed limit that the planner aims for, since the joints do not accelerate in step."""


class SpeedLimit(NamedTuple):
    """Limits on each joint's speed (rad/s), and on the TCP's linear (m/s) and angular (rad/s) speed."""

    joint: float
    travel: float
    turn: float


@dataclass(frozen=True)
class Trajectory:
    """The content of a trajectory_msgs/JointTrajectory.

    Offsets (N,) are in s, positions (N, J) in rad and velocities in rad/s. A stamp of zero means "start now". Without
    velocities, the controller interpolates linearly.
    """

    stamp: float
    names: tuple[str, ...]
    offsets: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray | None


@dataclass(frozen=True)
class Plan:
    first: int
    """The grid index of the first state."""
    states: np.ndarray
    """(N, 3, J): position, velocity and acceleration at each grid time. The first and the last hold beyond the ends."""

    @classmethod
    def resting(cls, joints: np.ndarray) -> "Plan":
        return cls(0, np.stack([joints, 0 * joints, 0 * joints])[None])

    @property
    def end(self) -> int:
        """The grid index from which the spline is at rest."""
        return self.first + len(self.states)

    def between(self, start: int, stop: int) -> np.ndarray:
        """The states at the grid indices from `start` to `stop`, both included."""
        return self.states.take(np.arange(start - self.first, stop + 1 - self.first), axis=0, mode="clip")

    def knots(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The spline's positions and velocities at the grid indices from `start` to `stop`."""
        points = self.between(start - 1, stop + 1)[:, 0]
        before, here, after = points[:-2], points[1:-1], points[2:]
        return here + (before - 2 * here + after) / 6, (after - before) / (2 * GRID)

    def sample(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spline's positions and velocities (N, J) at rising times."""
        indices, fractions = np.divmod(times / GRID, 1)
        start, t = int(indices[0]), GRID * fractions[:, None]
        pieces = cubics(np.array([[GRID]]), *self.knots(start, int(indices[-1]) + 1))
        a, b, c, d = pieces[indices.astype(int) - start].swapaxes(0, 1)
        return a + t * (b + t * (c + t * d)), b + t * (2 * c + 3 * t * d)

    def message(self, now: float, names: tuple[str, ...]) -> Trajectory:
        """The trajectory to send at `now`: from `OVERLAP` in the past until the plan is at rest."""
        start = math.floor((now - OVERLAP) / GRID)
        positions, velocities = self.knots(start, max(self.end, commit_index(now)))
        offsets = GRID * np.arange(len(positions))
        if self.end < commit_index(now):
            offsets[-1] += LINGER
        return Trajectory(start * GRID, names, offsets, positions, velocities)


def commit_index(now: float) -> int:
    """The grid index of the last state that a replan at `now` keeps.

    It is one past the commit horizon, because a control point also shapes the spline one step before it.
    """
    return math.ceil((now + COMMIT) / GRID) + 1


def committed_points(messages: Iterable[Any]) -> list[tuple[float, np.ndarray]]:
    """The (time, joints) that recorded JointTrajectory messages commanded. Where they overlap, the later one wins."""
    points = {}
    for message in messages:
        for point in message.points:
            time = stamps.seconds(message.header.stamp) + stamps.seconds(point.time_from_start)
            points[round(time / GRID)] = np.array(point.positions)
    return [(index * GRID, joints) for index, joints in sorted(points.items())]


class Planner:
    """Extends a plan from its committed state. Measured joints are never fed back, so the command stays continuous."""

    HISTORY = 1.5
    """Seconds of past plan to keep: more than the longest arm latency, for the tracking check."""

    def __init__(self, limits: Limits, kinematics: Kinematics) -> None:
        self._kinematics, joints = kinematics, len(kinematics.joints)
        # The catch-up loop is slower than the time to reach full acceleration, or it would ring.
        self._gain = min(8.0, 0.64 * limits.jerk / limits.acceleration)
        self._catch_up = limits.acceleration / (2 * self._gain)
        self._ruckig = ruckig.Ruckig(joints)
        self._curve = ruckig.Trajectory(joints)
        self._request = ruckig.InputParameter(joints)
        self._request.control_interface = ruckig.ControlInterface.Velocity
        self._request.synchronization = ruckig.Synchronization.No
        self._request.max_acceleration = [limits.acceleration] * joints
        self._request.max_jerk = [limits.jerk] * joints

    def replan(self, plan: Plan, now: float, reference: Reference | None, limit: SpeedLimit) -> Plan:
        """Track the reference for `FOLLOW_STEPS`, then brake to rest. Without a reference, only brake.

        The target velocity is the reference's velocity plus a proportional term on the position error. If Ruckig fails,
        the old plan is returned.
        """
        commit = commit_index(now)
        if reference is None and plan.end <= commit + 1:
            return plan
        first = commit - round(self.HISTORY / GRID)
        kept = plan.between(first, commit)
        states = [kept[-1]]
        try:
            if reference is not None:
                times = GRID * (commit + np.arange(FOLLOW_STEPS))
                # The velocity is read ahead by the time that the jerk limit takes to deliver it.
                targets = zip(reference.positions(times), reference.velocities(times + 1.5 * GRID), strict=True)
                jacobian = self._kinematics.jacobian(states[-1][0])
                for position, velocity in targets:
                    catch_up = _shortened(self._gain * (position - states[-1][0]), self._catch_up)
                    self._aim(states[-1], _slowed(velocity + catch_up, jacobian, limit))
                    states.append(np.array(self._curve.at_time(GRID)))
            self._aim(states[-1], np.zeros_like(states[-1][1]))
        except ruckig.RuckigError:
            return plan
        steps = math.ceil(self._curve.duration / GRID)
        states += [np.array(self._curve.at_time(GRID * step)) for step in range(1, steps + 1)]
        result = np.concatenate([kept[:-1], states])
        result[-1, 1:] = 0
        return Plan(first, result)

    def _aim(self, state: np.ndarray, velocity: np.ndarray) -> None:
        """Compute Ruckig's jerk-limited profile from a state (3, J) to a target velocity."""
        request = self._request
        request.current_position, request.current_velocity, request.current_acceleration = state.tolist()
        request.target_velocity = velocity.tolist()
        result = self._ruckig.calculate(request, self._curve)
        if result not in (ruckig.Result.Working, ruckig.Result.Finished):
            raise ruckig.RuckigError(str(result))


def _slowed(velocity: np.ndarray, jacobian: np.ndarray, limit: SpeedLimit) -> np.ndarray:
    """Scale a joint velocity down until it keeps the TCP's and the joints' speed limits."""
    twist = jacobian.dot(velocity).tolist()
    excess = max(math.hypot(*twist[:3]) / limit.travel, math.hypot(*twist[3:]) / limit.turn) / TCP_SPEED_SHARE
    return _shortened(velocity / max(1.0, excess), limit.joint)


def _shortened(vector: np.ndarray, limit: float) -> np.ndarray:
    """Scale a vector down until no component exceeds `limit`."""
    return vector / max(1.0, max(map(abs, vector.tolist())) / limit)
