"""ami's own recordings: one MCAP file an episode."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ami_core import stamps, topics
from ami_core.chunks import WIDTH
from ami_core.errors import AmiError
from ami_core.joint_states import pick
from ami_core.recording.reader import joint_samples, read_messages, width_samples
from ami_core.sensors import reading
from ami_tools.data.dataset import DataMap, Dataset
from ami_tools.data.episode import Episode, Frames, Signal, stamped_poses

_MAGIC, _LIBRARY = b"\x89MCAP0\r\n", b"\x03\0\0\0ami"


class Recordings(Dataset):
    format = "ami"

    def __init__(self, path: Path, mapping: DataMap, files: list[Path]) -> None:
        super().__init__(path, mapping)
        self._files = files

    def __len__(self) -> int:
        return len(self._files)

    def load(self, index: int) -> Episode:
        return read_episode(self._files[index])

    def files(self) -> list[Path]:
        return self._files


def is_ours(path: Path) -> bool:
    """By the library that its header names. A file with no header is nobody's, and is named as damaged later."""
    with path.open("rb") as file:
        head = file.read(64)
    return _LIBRARY in head or len(head) < 64 or not head.startswith(_MAGIC)


def is_rollout(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"rollout":{' in file.read(1 << 16)


def read_episode(path: Path) -> Episode:
    facts, messages = read_messages(path)
    if facts.rollout:
        raise AmiError(f"{path} is a policy's roll-out, not a demonstration. Look at it with 'ami replay'.")

    def stamped(topic: str) -> list[tuple[float, Any]]:
        found = [(stamps.seconds(message.header.stamp), message) for _, message in messages[topic]]
        return sorted(found, key=lambda sample: sample[0])

    frames = {}
    for camera, view in facts.cameras.items():
        if not (found := stamped(topics.recorded_image(camera))):
            raise AmiError(f"{path} holds no frames of camera '{camera}'. Record the episode again, or remove it.")
        colour = Frames.compressed(view, np.array([t for t, _ in found]), [m.data for _, m in found], path)
        depths = dict(stamped(topics.recorded_depth(camera)))
        frames[camera] = replace(colour, depths={i: depths[t].data for i, (t, _) in enumerate(found) if t in depths})
    widths = width_samples(messages, facts.gripper)
    commands = [
        (t + stamps.seconds(m.points[0].time_from_start), width)
        for t, m in stamped(topics.CHUNK)
        if m.points and (width := pick([WIDTH], m.joint_names, m.points[0].positions)) is not None
    ]
    flags = [(t, m.data) for t, m in messages[topics.DEMONSTRATING]]
    signals = {
        "tcp": stamped_poses(stamped(topics.TCP_POSE), path),
        "joints": Signal.of(joint_samples(messages, facts.joints), "arm joint states", path),
        "width": Signal.of(widths, "gripper states", path),
        "commanded_width": Signal.of(commands or widths, "commands", path),
        "demonstrating": Signal.of(flags or [(0, True)], "", path),
    }
    for name, topic in topics.SENSORS.items():
        if readings := [(t, reading(message)) for t, message in stamped(topic)]:
            signals[name] = Signal.of(readings, name, path)
    streams = {"joint states": topics.JOINT_STATES} | {f"camera '{c}'": topics.recorded_image(c) for c in frames}
    lags = {
        name: float(np.median([t - stamps.seconds(m.header.stamp) for t, m in messages[topic]]))
        for name, topic in streams.items()
    }
    return Episode(
        str(path), frames, signals, facts.task, facts.outcome, facts.rig, facts.seed, {"joints": facts.joints}, lags
    )
