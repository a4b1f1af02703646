"""Writes one demonstration while it is recorded, with its TCP poses and its count of dropped frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.control.chunks import Chunk
from ami_core.recording import labels
from ami_core.recording.gaps import DroppedFrameCounter
from ami_core.recording.metadata import EpisodeMetadata, Outcome
from ami_core.recording.writer import EpisodeWriter
from ami_core.robot import Robot
from ami_core.robot.joint_states import pick
from ami_core.robot.kinematics import Kinematics

TCP_PERIOD = 0.009
"""The least seconds between recorded TCP poses: about 100 a second from a driver at 500 Hz."""
LEAST_TURN, LEAST_GRIP = 0.02, 0.005
"""An episode holds motion once a joint has turned this far (rad), or the gripper's width has changed this much (m)."""


def next_index(folder: Path) -> int:
    """A label counts too, so that one whose recording was deleted never applies to a new recording."""
    paths = (path for suffix in (".mcap", labels.SUFFIX) for path in folder.glob(f"episode_*{suffix}"))
    numbers = (path.name.removeprefix("episode_").partition(".")[0] for path in paths)
    return 1 + max((int(number) for number in numbers if number.isdecimal()), default=-1)


class EpisodeBuffer:
    def __init__(
        self, folder: Path, metadata: EpisodeMetadata, robot: Robot, kinematics: Kinematics, now: float
    ) -> None:
        self.path = folder / f"episode_{next_index(folder):05d}.mcap"
        self.writer = EpisodeWriter(self.path, metadata)
        self._metadata, self._kinematics = metadata, kinematics
        self._counters = {name: DroppedFrameCounter(robot.camera(name).rate) for name in metadata.cameras}
        self._began = self._now = now
        self._posed_at = -np.inf
        self.was_steered = self._steered = self.has_moved = False
        self._first: dict[str, np.ndarray] = {}

    @property
    def seconds(self) -> float:
        return round(self._now - self._began, 1)

    @property
    def dropped(self) -> int:
        return sum(counter.missing for counter in self._counters.values())

    def row(self, outcome: str) -> dict[str, Any]:
        """This episode's entry on `ami/episodes`."""
        return {"name": self.path.name, "outcome": outcome, "seconds": self.seconds, "dropped": self.dropped}

    def frame(self, now: float, stamp: float, camera: str, jpeg: np.ndarray) -> None:
        self._counters[camera].add(stamp)
        self.writer.frame(now, stamp, camera, jpeg)

    def joint_state(self, now: float, stamp: float, names: Sequence[str], positions: Sequence[float]) -> None:
        self._now = now
        self.writer.joint_state(now, stamp, names, positions)
        joints = pick(self._kinematics.joints, names, positions)
        if joints is not None and np.isfinite(joints).all() and abs(stamp - self._posed_at) >= TCP_PERIOD:
            self._posed_at = stamp
            self.writer.tcp_pose(now, stamp, self._kinematics.forward(joints))
            self._note_motion("arm", joints, LEAST_TURN)
        gripper = self._metadata.gripper
        if not self.has_moved and (finger := pick([gripper.joint], names, positions)) is not None:
            self._note_motion("gripper", np.array([gripper.to_width(finger[0])]), LEAST_GRIP)

    def command(self, now: float, chunk: Chunk | None) -> None:
        """Record a teleoperation command, or None when the operator lets go.

        Training imitates only the commanded motion or, if an episode has no command at all, the whole of it.
        """
        if chunk is not None:
            if not self.was_steered:
                self.writer.demonstrating(self._began, False)
            self.writer.chunk(now, chunk)
            self.was_steered = True
        if self._steered != (chunk is not None):
            self._steered = chunk is not None
            self.writer.demonstrating(now, self._steered)

    def close(self, outcome: Outcome) -> None:
        rig = self._metadata.rig.model_copy(update={"measured_widths": not self.was_steered})
        self.writer.close(outcome, dropped_frames=self.dropped, rig=rig)

    def _note_motion(self, part: str, values: np.ndarray, least: float) -> None:
        self.has_moved |= bool(np.abs(values - self._first.setdefault(part, values)).max() > least)
