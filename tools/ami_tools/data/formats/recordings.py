"""ami's own recordings: one MCAP file an episode."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import WIDTH
from ami_core.recording.labels import label_path
from ami_core.recording.reader import read_messages
from ami_core.robot.joint_states import pick
from ami_tools.data.episodes.alignment import aligned
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.episodes.frames import Frames, file_reader
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.mapping import DataMap
from ami_tools.data.storage.stamped import StampedMessages

_MAGIC, _LIBRARY = b"\x89MCAP0\r\n", b"\x03\0\0\0ami"


class Recordings(Dataset):
    format = "ami"

    def __init__(self, path: Path, mapping: DataMap, files: list[Path]) -> None:
        super().__init__(path, mapping)
        self._files, self.labels = files, [file.name for file in files]

    def read(self, index: int) -> Episode:
        return _read(self._files[index])

    def files(self) -> list[Path]:
        return [path for file in self._files for path in (file, *filter(Path.exists, [label_path(file)]))]


def is_ours(path: Path) -> bool:
    """Whether ami wrote this MCAP file, by its header. A file without one counts as ours, and is reported when read."""
    head = _head(path, 64)
    return _LIBRARY in head or len(head) < 64 or not head.startswith(_MAGIC)


def is_rollout(path: Path) -> bool:
    return b'"rollout":{' in _head(path, 1 << 16)


def read_episode(path: Path) -> Episode:
    return aligned(_read(path))


def _head(path: Path, size: int) -> bytes:
    """A file's first bytes, or none if it does not open. That error is reported when the episode is read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _read(path: Path) -> Episode:
    metadata, messages = read_messages(path)
    if metadata.rollout:
        raise AmiError(
            f"{path} is a policy's roll-out, not a demonstration. Give it to 'ami data view', 'replay' or 'judge'."
        )
    stamped, frames = StampedMessages(messages, [topics.JOINT_STATES]), {}
    for camera, view in metadata.cameras.items():
        topic, source = topics.recorded_image(camera), f"camera '{camera}' in {path}"
        if not messages[topic]:
            raise AmiError(f"{path} holds no frames of camera '{camera}'. Record the episode again, or remove it.")
        read = file_reader([message.data for _, message in messages[topic]], source)
        colour = Frames.of(view, stamped.times(topic), read, source)
        frames[camera] = replace(colour, depths=stamped.depths(topic, topics.recorded_depth(camera)))
    joints, width = stamped.recorded_state(metadata, path)
    commands = [
        (stamps.seconds(m.header.stamp) + stamps.seconds(m.points[0].time_from_start), commanded)
        for _, m in messages[topics.CHUNK]
        if m.points and (commanded := pick([WIDTH], m.joint_names, m.points[0].positions)) is not None
    ]
    flags = [(t, m.data) for t, m in messages[topics.DEMONSTRATING]]
    signals = {
        "tcp": stamped.poses(topics.TCP_POSE, path),
        "joints": joints,
        "width": width,
        "commanded_width": Signal.of(commands, "commands", path) if commands else width,
        "demonstrating": Signal.of(flags or [(0, True)], "", path),
    }
    for name, topic in topics.SENSORS.items():
        if messages[topic]:  # ami dated these as it took them in, so two batches may overlap, which is no fault.
            readings = stamped.readings(topic, by_arrival=False)
            signals[name] = readings.take(np.unique(readings.times, return_index=True)[1])
    columns = {"joints": metadata.joints}
    episode = Episode(
        str(path), frames, signals, metadata.task, metadata.outcome, metadata.rig, metadata.seed, columns, stamped.lags
    )
    return episode.with_findings(*stamped.findings)
