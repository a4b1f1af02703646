"""A policy's roll-outs as episodes, to look at or to teach its judge. They are never imitated."""

from dataclasses import dataclass, replace
from pathlib import Path

from ami_core.common import poses
from ami_core.recording.reader import read_messages
from ami_tools.data.episodes.alignment import aligned
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.mapping import DataMap
from ami_tools.data.storage.rollout import RecordedRollout

GAPS = ("hole", "dropped_frames", "length_mismatch")
"""These findings say what training would cut. A roll-out is shown whole, with its nodes' own warnings."""


@dataclass(frozen=True, kw_only=True)
class RolloutEpisode(Episode):
    rollout: RecordedRollout


class RolloutDataset(Dataset):
    format = "ami"

    def __init__(self, path: Path, mapping: DataMap, files: list[Path]) -> None:
        super().__init__(path, mapping)
        self._files, self.labels = files, [file.name for file in files]

    def files(self) -> list[Path]:
        return self._files

    def read(self, index: int) -> Episode:
        path = self._files[index]
        metadata, messages = read_messages(path)
        rollout = RecordedRollout(path, metadata, messages)
        joints, width = rollout.measured()
        tcp = Signal(joints.times, poses.encode(rollout.kinematics.forward(joints.rows)))
        signals = {"tcp": tcp, "joints": joints, "width": width, "commanded_width": rollout.commanded_width() or width}
        if wrench := rollout.wrench():
            signals["wrench"] = wrench
        described = metadata.task, metadata.outcome, metadata.rig, metadata.seed, {"joints": metadata.joints}
        return RolloutEpisode(str(path), rollout.frames(), signals, *described, rollout=rollout)

    def load(self, index: int) -> Episode:
        episode = aligned(self.read(index))
        return replace(episode, findings=tuple(finding for finding in episode.findings if finding.kind not in GAPS))
