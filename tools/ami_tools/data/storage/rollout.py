"""Reads a recorded roll-out: the policy's inputs and chunks, the executor's commands, and the measured motion."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import WIDTH, Chunk
from ami_core.control.executor import Executor
from ami_core.control.plan import committed_points
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.recording.inputs import RecordedInference, parts_in
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.reader import Messages
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors import images
from ami_tools.data.episodes.episode import Signal
from ami_tools.data.storage.stamped import StampedMessages


class RecordedRollout:
    def __init__(self, path: Path, metadata: EpisodeMetadata, messages: Messages) -> None:
        assert metadata.rollout is not None
        self.path, self.ran, self._metadata, self._messages = path, metadata.rollout, metadata, messages
        self._stamped = StampedMessages(messages, [topics.JOINT_STATES])
        self.kinematics = Kinematics.from_text(self.ran.robot.arm, self.ran.urdf)

    def inferences(self, network: OnnxPolicy) -> Iterator[RecordedInference]:
        """Each inference whose inputs and chunk were all recorded. The first and the last may be incomplete."""
        spaces = network.bundle.spaces
        chunks = self._by_stamp(topics.CHUNK)
        seen = {camera: self._by_stamp(topics.observed(camera)) for camera in spaces.cameras}
        for _, message in self._messages[topics.INPUTS]:
            parts = parts_in(message)
            shapes = (len(parts["state"]), len(parts["noise"]))
            if spaces.cameras != self._metadata.cameras or shapes != (spaces.state_size, np.prod(network.noise_shape)):
                raise AmiError(
                    f"{self.path} holds other inputs than this bundle takes. Replay it with {self.ran.bundle}"
                )
            key = tuple(stamps.split(parts["stamp"][0]).values())
            if not all(key in found for found in (chunks, *seen.values())):
                continue
            histories = {}
            for camera, messages in seen.items():
                image, lens = messages[key], spaces.cameras[camera].lens
                stacked = images.from_observed(image)
                if stacked.shape[::2] != (spaces.image_history * lens.height, spaces.channels(camera)):
                    raise AmiError(f"{self.path} holds another history of images. Replay it with {self.ran.bundle}")
                histories[camera] = stacked.reshape(spaces.image_history, lens.height, lens.width, -1)
            chunk = Chunk.from_message(chunks[key], self._metadata.base_frame, self.kinematics)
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
        plans = [message for _, message in self._messages[topics.PLAN]]
        widths = Signal.of([(np.nan, np.nan)], "", self.path)
        if self._stamped.holds(topics.GRIPPER_COMMAND, [WIDTH]):
            widths = self._stamped.joints(topics.GRIPPER_COMMAND, [WIDTH], "gripper commands", self.path)
        return Signal.of(committed_points(plans), "commands", self.path).sorted(), widths.sorted()

    def interventions(self) -> list[tuple[float, str]]:
        """The time and status text of each event in which the executor did not simply follow the policy."""
        found, last, confined = [], "", None
        for time, message in self._messages[topics.DIAGNOSTICS.lstrip("/")]:
            for status in (status for status in message.status if status.name.endswith("/executor")):
                values = {pair.key: pair.value for pair in status.values}
                text = "kept inside the workspace" if confined not in (None, values["confined"]) else status.message
                if (
                    text != last
                    and values["state"] != "idle"
                    and text not in (Executor.JUST_STARTED, Executor.FOLLOWING)
                ):
                    found.append((time, text))
                last, confined = text, values["confined"]
        return found

    def _by_stamp(self, topic: str) -> dict[tuple[int, ...], Any]:
        return {(m.header.stamp.sec, m.header.stamp.nanosec): m for _, m in self._messages[topic]}
