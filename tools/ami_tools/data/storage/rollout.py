"""Reads a recorded roll-out: the policy's inputs and chunks, the executor's commands, and the measured motion."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import WIDTH, BadChunk, Chunk
from ami_core.control.plan import committed_points
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.spaces import Spaces
from ami_core.recording.inputs import RecordedInference, parts_in
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.reader import Messages
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors import images
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import lens_of_message
from ami_tools.data.episodes.episode import Signal
from ami_tools.data.episodes.frames import Frames, file_reader
from ami_tools.data.storage.diagnostics import Diagnostics
from ami_tools.data.storage.stamped import StampedMessages

OBSERVED = "_observed"


class RecordedObservation(NamedTuple):
    stamp: float
    images: dict[str, np.ndarray]
    parts: dict[str, np.ndarray]
    """The other inputs, each as a flat array."""


class RecordedRollout:
    def __init__(self, path: Path, metadata: EpisodeMetadata, messages: Messages) -> None:
        assert metadata.rollout is not None
        self.path, self.ran, self._metadata, self._messages = path, metadata.rollout, metadata, messages
        self._stamped = StampedMessages(messages, [topics.JOINT_STATES])
        self.kinematics = Kinematics.from_text(self.ran.robot.arm, self.ran.urdf)
        self.diagnostics = Diagnostics(messages[topics.DIAGNOSTICS.lstrip("/")], path.name)

    def observations(self, spaces: Spaces) -> Iterator[RecordedObservation]:
        """The inputs of each inference, where they were all recorded. The first and the last may be incomplete."""
        seen = {camera: self._by_stamp(topics.observed(camera)) for camera in spaces.cameras}
        for _, message in self._messages[topics.INPUTS]:
            parts = parts_in(message)
            if spaces.cameras != self._metadata.cameras or len(parts["state"]) != spaces.state_size:
                raise self._unlike("other inputs than this policy takes")
            key = _key(stamp := float(parts["stamp"][0]))
            if not all(key in found for found in seen.values()):
                continue
            histories = {}
            for camera, messages in seen.items():
                image, lens = messages[key], spaces.cameras[camera].lens
                stacked = images.from_observed(image)
                if stacked.shape[::2] != (spaces.image_history * lens.height, spaces.channels(camera)):
                    raise self._unlike("another history of images")
                histories[camera] = stacked.reshape(spaces.image_history, lens.height, lens.width, -1)
            yield RecordedObservation(stamp, histories, parts)

    def inferences(self, network: OnnxPolicy) -> Iterator[RecordedInference]:
        """Each inference whose inputs and chunk were all recorded."""
        chunks = self._by_stamp(topics.CHUNK)
        for stamp, histories, parts in self.observations(network.bundle.spaces):
            if len(parts["noise"]) != np.prod(network.noise_shape):
                raise self._unlike("other inputs than this policy takes")
            if _key(stamp) not in chunks:
                continue
            chunk = Chunk.from_message(chunks[_key(stamp)], self._metadata.base_frame, self.kinematics)
            noise = parts["noise"].reshape(network.noise_shape)
            fits = "prefix" in parts and network.prefix_shape and len(parts["prefix"]) == np.prod(network.prefix_shape)
            prefix = parts["prefix"].reshape(network.prefix_shape or ()) if fits else None
            yield RecordedInference(chunk, parts["tcp"].reshape(4, 4), histories, parts["state"], noise, prefix)

    def measured(self) -> tuple[Signal, Signal]:
        """The measured joint positions (rad) and gripper width (m)."""
        joints, widths = self._stamped.recorded_state(self._metadata, self.path)
        return joints.sorted(), widths.sorted()

    def commanded(self) -> tuple[Signal, Signal]:
        """The commanded joint positions (rad) and gripper width (m). The width is NaN if none was sent."""
        if (joints := self.commanded_joints()) is None:
            raise AmiError(
                f"{self.path} holds no commands, so there is no motion to plot. See it with 'ami data view'."
            )
        return joints, self.commanded_width() or Signal.of([(np.nan, np.nan)], "", self.path)

    def commanded_joints(self) -> Signal | None:
        points = committed_points(message for _, message in self._messages[topics.PLAN])
        return Signal.of(points, "commands", self.path) if points else None

    def commanded_width(self) -> Signal | None:
        if not self._stamped.holds(topics.GRIPPER_COMMAND, [WIDTH]):
            return None
        return self._stamped.joints(topics.GRIPPER_COMMAND, [WIDTH], "gripper commands", self.path).sorted()

    def wrench(self) -> Signal | None:
        """The sensor's force (N) and torque (N·m), on the clock of the joint states."""
        return self._stamped.readings(topics.WRENCH, by_arrival=True) if self._messages[topics.WRENCH] else None

    def chunks(self) -> list[Chunk]:
        return recorded_chunks(self._metadata, self._messages, self.kinematics)

    def frames(self) -> dict[str, Frames]:
        """Each camera's previews under its name, and the policy's images under that name with `OBSERVED`."""
        found = {}
        for camera in self.ran.robot.cameras:
            infos, topic = self._messages[topics.preview_info(camera)], topics.preview(camera)
            if infos and self._messages[topic]:
                source = f"camera '{camera}' in {self.path}"
                read = file_reader([message.data for _, message in self._messages[topic]], source)
                view = View(lens=lens_of_message(infos[-1][1]))
                found[camera] = Frames.of(view, self._stamped.times(topic), read, source)
        for camera, view in self._metadata.cameras.items():
            if self._messages[topic := topics.observed(camera)]:
                read = partial(_newest_observed, self._messages[topic], view.lens.height)
                found[camera + OBSERVED] = Frames.of(view, self._stamped.times(topic), read, self.path)
        return found

    def _unlike(self, what: str) -> AmiError:
        return AmiError(f"{self.path} holds {what}. Use it with the policy that it ran, {self.ran.bundle}")

    def _by_stamp(self, topic: str) -> dict[tuple[int, ...], Any]:
        return {(m.header.stamp.sec, m.header.stamp.nanosec): m for _, m in self._messages[topic]}


def recorded_chunks(metadata: EpisodeMetadata, messages: Messages, kinematics: Kinematics | None) -> list[Chunk]:
    """The valid chunks of any recording, by their stamps. Those in joint space need the `kinematics`."""
    chunks = []
    for _, message in messages[topics.CHUNK]:
        with suppress(BadChunk):
            chunks.append(Chunk.from_message(message, metadata.base_frame, kinematics))
    return sorted(chunks, key=lambda chunk: chunk.stamp)


def _key(stamp: float) -> tuple[int, ...]:
    return tuple(stamps.split(stamp).values())


def _newest_observed(messages: list[tuple[float, Any]], height: int, indices: Sequence[int]) -> Iterator[np.ndarray]:
    return (images.newest_observed(messages[index][1], height) for index in indices)
