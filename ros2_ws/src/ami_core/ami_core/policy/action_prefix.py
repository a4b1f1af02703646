"""Real-time chunking: the actions that the arm executes during inference, which the next chunk must continue."""

from dataclasses import dataclass

import numpy as np

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.control.plan import GRID, commit_index
from ami_core.policy.interface import PolicySpec
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates
from ami_core.robot.kinematics import Kinematics

TURN_PER_METRE = 5.0
"""Radians of rotation that count as a metre, where two poses are compared."""
RESTING, RESTING_SECONDS = 0.0005, 0.05
"""The arm is at rest if it has moved less than these metres in these seconds."""
EMPTY_HANDED = 0.003
"""Within these metres of its starting width, the gripper holds nothing."""
STOPPED, ASTRAY = 0.008, 0.04
"""Metres from the last chunk beyond which an arm at rest, and an arm in motion, is not following it."""


def takeover(arrival: float, robot: Robot) -> float:
    """The first moment at which a chunk that reaches the executor at `arrival` can change where the arm is."""
    return commit_index(arrival) * GRID + robot.arm.latency


@dataclass
class ActionPrefix:
    spec: PolicySpec
    robot: Robot
    measured: JointStates
    kinematics: Kinematics
    speed: float
    last: Chunk | None = None

    def prefix(self, stamp: float, arrival: float) -> np.ndarray | None:
        """`Observation.prefix` for the observation at `stamp`, whose chunk reaches the executor at `arrival`.

        It holds the last chunk if the arm follows it, and the present pose if the arm rests. Otherwise it is None.
        """
        spec = self.spec
        if not spec.prefix_steps:
            return None
        joints = self.measured.arm.at(stamp - np.array([RESTING_SECONDS, 0]))
        (before, tcp), last, now = self.kinematics.forward(joints), self.last, np.array([stamp])
        if last is None or not 0 < stamp - last.stamp < last.offsets[-1] / 2:
            last, gap, widths = None, np.inf, self.measured.width.at(now)[0]
            if abs(widths[0] - spec.start_width) > EMPTY_HANDED:
                return None  # The fingers may be squeezing, and their measured width would not show it.
        else:
            (planned,), widths = last.at(now)
            gap = _pose_distance(planned, tcp)
        if _pose_distance(before, tcp) < RESTING and gap > STOPPED:
            last = Chunk.of_joints(stamp, np.zeros(1), joints[1:], widths, self.kinematics)
        elif last is None or gap > ASTRAY:
            return None
        times = stamp + spec.action_offsets[1 : spec.prefix_steps + 1] / self.speed
        committed = times <= takeover(arrival, self.robot) + 0.25 / (spec.rate * self.speed)
        return np.column_stack([spec.prefix(last, times, tcp), committed]).astype(np.float32) * committed[:, None]


def _pose_distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(max(poses.distance(one, other), poses.angle(one, other) / TURN_PER_METRE))
