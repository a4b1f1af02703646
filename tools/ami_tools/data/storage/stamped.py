"""Converts ROS messages to signals on their capture times, for ami's recordings and for other bags."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.reader import Messages
from ami_core.robot import Gripper
from ami_core.robot.joint_states import pick
from ami_core.sensors.force_and_imu import reading
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Signal, pose_signal
from ami_tools.data.episodes.findings import Finding

RANGE_SLACK = 0.1
"""How far a gripper's joint may go beyond `width_map`, as a fraction of the map's range, without a finding."""


class StampedMessages:
    def __init__(self, messages: Messages, joint_topics: Sequence[str]) -> None:
        self.messages = messages
        self.findings: list[Finding] = []
        self.lags: dict[str, float] = {}
        """By each topic whose times were taken, the usual time from a stamp to its arrival."""
        lags = (_median_lag(*self._clocks(topic)) for topic in joint_topics)
        self.lag = next((lag for lag in lags if lag is not None), 0.0)
        """The joint states' lag (s). Subtracting it from a time of arrival gives a time on their clock."""

    def times(self, topic: str) -> np.ndarray:
        """The header stamps. A message without one is dated by its arrival."""
        times, lag, unstamped = self._dated(topic)
        if lag is not None:
            self.lags[topic] = lag
        if unstamped:
            detail = f"messages on {topic} have no stamp, so they are dated by their arrival."
            self.findings.append(Finding("stamps", f"{detail} Have the driver stamp them."))
        return times

    def holds(self, topic: str, names: Sequence[str]) -> bool:
        return any(pick(names, m.name, m.position) is not None for _, m in self.messages[topic])

    def joints(self, topic: str, names: Sequence[str], what: str, source: object) -> Signal:
        """The positions of these joints, from each message that has them all."""
        rows = (pick(names, m.name, m.position) for _, m in self.messages[topic])
        samples = [(time, row) for time, row in zip(self.times(topic), rows, strict=True) if row is not None]
        return Signal.of(samples, what, source)

    def widths(self, gripper: Gripper, values: Signal, what: str) -> Signal:
        """Convert the gripper's joint values to widths (m), and report values outside `width_map`."""
        low, high = sorted(row[1] for row in (gripper.width_map[0], gripper.width_map[-1]))
        finite, slack = values.rows[np.isfinite(values.rows)], RANGE_SLACK * (high - low)
        if len(finite) and not low - slack <= finite.min() <= finite.max() <= high + slack:
            detail = (
                f"its {what} run from {finite.min():.4g} to {finite.max():.4g}, past the {low:g} to {high:g} of "
                "gripper.width_map, and are clamped to it. Correct that map, or the unit."
            )
            self.findings.append(Finding("units", detail))
        rows = [[gripper.to_width(value) if np.isfinite(value) else np.nan] for value in values.rows[:, 0].tolist()]
        return Signal(values.times, np.array(rows))

    def recorded_state(self, metadata: EpisodeMetadata, source: object) -> tuple[Signal, Signal]:
        """The arm's joint positions (rad) and the gripper's width (m) in one of ami's own recordings."""
        joints = self.joints(topics.JOINT_STATES, metadata.joints, "arm joint states", source)
        values = self.joints(topics.JOINT_STATES, [metadata.gripper.joint], "gripper states", source)
        return joints, self.widths(metadata.gripper, values, f"states of {metadata.gripper.joint}")

    def poses(self, topic: str, source: object) -> Signal:
        """A `tcp` signal from geometry_msgs/PoseStamped messages."""
        if not self.messages[topic]:
            raise AmiError(f"{source} holds no TCP poses. Record the episode again, or remove it.")
        numbers = attrgetter(*(f"position.{axis}" for axis in "xyz"), *(f"orientation.{axis}" for axis in "xyzw"))
        rows = np.array([numbers(message.pose) for _, message in self.messages[topic]])
        return pose_signal(self.times(topic), rows[:, :3], rows[:, 3:])

    def readings(self, topic: str, by_arrival: bool) -> Signal:
        """A wrench or IMU signal.

        `by_arrival` shifts the sensor's clock onto that of the joint states, as is done live.
        """
        times, lag, _ = self._dated(topic)
        shift = lag - self.lag if by_arrival and lag is not None else 0.0
        return Signal(times + shift, np.array([reading(message) for _, message in self.messages[topic]]))

    def depths(self, topic: str, depth_topic: str) -> dict[int, Any]:
        """By image index, the data of the depth message that has the same stamp."""
        by_stamp = {stamps.seconds(message.header.stamp): message.data for _, message in self.messages[depth_topic]}
        wanted = self._clocks(topic)[1].tolist()
        return {index: by_stamp[stamp] for index, stamp in enumerate(wanted) if stamp in by_stamp}

    def _dated(self, topic: str) -> tuple[np.ndarray, float | None, int]:
        """Each message's time, the topic's median lag, and how many messages had to be dated by their arrival."""
        received, stamped = self._clocks(topic)
        lag = _median_lag(received, stamped)
        estimated = received - (self.lag if lag is None else lag)
        unstamped = (stamped == 0) & (np.abs(estimated) > timeline.MIN_HOLE)  # A simulator's clock does begin at zero.
        return np.where(unstamped, estimated, stamped), lag, int(unstamped.sum())

    def _clocks(self, topic: str) -> tuple[np.ndarray, np.ndarray]:
        pairs = [(received, stamps.seconds(message.header.stamp)) for received, message in self.messages[topic]]
        received, stamped = np.array(pairs).reshape(-1, 2).T
        return received, stamped


def _median_lag(received: np.ndarray, stamped: np.ndarray) -> float | None:
    """The median time (s) from a message's stamp to its arrival, or None if no message has a stamp."""
    return float(np.median((received - stamped)[stamped != 0])) if stamped.any() else None
