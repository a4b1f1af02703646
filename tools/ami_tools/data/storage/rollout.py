"""A recorded roll-out: what the policy saw and said, what the executor sent, and what the arm did."""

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
from ami_core.recording.reader import Messages, joint_samples, width_samples
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors import images
from ami_tools.data.episodes.episode import Signal


class RecordedRollout:
    def __init__(self, path: Path, metadata: EpisodeMetadata, messages: Messages) -> None:
        assert metadata.rollout is not None
        self.path, self.ran, self._metadata, self._messages = path, metadata.rollout, metadata, messages
        self.kinematics = Kinematics.from_text(self.ran.robot.arm, self.ran.urdf)

    def inferences(self, network: OnnxPolicy) -> Iterator[RecordedInference]:
        """Those that are whole. The first and the last may have been cut in two."""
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
        """The joints, and the gripper's width."""
        widths = width_samples(self._messages, self._metadata.gripper)
        joints = joint_samples(self._messages, self._metadata.joints)
        return self._signal(joints, "arm joint states"), self._signal(widths, "gripper states")

    def commanded(self) -> tuple[Signal, Signal]:
        plans = [message for _, message in self._messages[topics.PLAN]]
        widths = joint_samples(self._messages, [WIDTH], topics.GRIPPER_COMMAND) or [(np.nan, np.nan)]
        return self._signal(committed_points(plans), "commands"), self._signal(widths, "")

    def interventions(self) -> list[tuple[float, str]]:
        """Each time that the executor did anything but follow, with its words for it."""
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

    def _signal(self, samples: list[tuple[float, Any]], what: str) -> Signal:
        return Signal.of(samples, what, self.path).sorted()

    def _by_stamp(self, topic: str) -> dict[tuple[int, ...], Any]:
        return {(m.header.stamp.sec, m.header.stamp.nanosec): m for _, m in self._messages[topic]}
