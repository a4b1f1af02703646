"""What the page shows of the cell itself: each camera's whole frame, the policy's inputs, and the planned chunk."""

import base64
import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import CompressedImage, Image
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import poses, stamps, topics
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.calibration import lens_for
from ami_core.sensors.depth.channel import in_colour, newest_depth
from ami_core.sensors.images import to_base64
from ami_core.sensors.intrinsics import Lens
from ami_nodes.common import messages
from ami_nodes.common.inbox import Inbox
from ami_nodes.common.node import AmiNode, sensor_qos
from ami_nodes.console.trial_session import CameraFrames

STALE_SECONDS = 1.0
"""For an image or a chunk. An image's age counts on the steady clock too, since a simulator's may stop."""


class LiveView:
    def __init__(self, node: AmiNode, has_policy: bool, blind: bool) -> None:
        """A `blind` view has no chunk and no depth, whose length and presence would give the policy away."""
        self._node, self._robot, self._has_policy = node, node.robot, has_policy
        self._kinematics, self._measured = Kinematics(node.robot.arm), JointStates(node.robot)
        self._newest: dict[tuple[str, str], tuple[float, Any]] = {}
        """By camera and kind, a message with its time of arrival on the steady clock."""
        self._lenses: dict[str, Lens] = {}
        self._chunk: Chunk | None = None
        self._whole_frames: Inbox | None = None
        node.follow_joint_states(self._measured)
        for camera in node.robot.cameras:
            node.inbox.subscribe(Image, topics.image(camera), partial(self._keep, camera, "input"), sensor_qos())
            if not blind:
                node.inbox.subscribe(Image, topics.observed(camera), partial(self._keep, camera, "depth"), sensor_qos())
        for topic in () if blind else (topics.CHUNK, topics.OPERATOR_CHUNK):
            node.inbox.subscribe(JointTrajectory, topic, self._on_chunks, sensor_qos())

    def update(self, wanted: bool) -> None:
        """A camera node encodes whole frames only for a subscriber, so there is one only while they are `wanted`."""
        if wanted and self._whole_frames is None:
            self._whole_frames = Inbox(self._node)
            for camera in self._robot.cameras:
                keep = partial(self._keep, camera, "whole")
                self._whole_frames.subscribe(CompressedImage, topics.recorded_image(camera), keep, sensor_qos())
        elif self._whole_frames and not wanted:
            self._whole_frames.close()
            self._whole_frames = None
        if self._whole_frames:
            self._whole_frames.drain()

    def frames(self, camera: str) -> CameraFrames | None:
        """None unless both are fresh."""
        if any(self._age(camera, kind) > 2 * STALE_SECONDS for kind in ("input", "whole")):
            return None
        seen, whole = (self._newest[camera, kind][1] for kind in ("input", "whole"))
        return CameraFrames(messages.to_image(seen), bytes(whole.data))

    def page_state(self) -> dict[str, Any]:
        now, arm = self._node.now(), None
        chunk = self._chunk if self._chunk and abs(now - self._chunk.stamp) < STALE_SECONDS else None
        with suppress(StaleData):
            _, joints, width = self._measured.newest(now)
            here = self._kinematics.forward(joints)[:3, 3]
            path = (chunk.poses[:, :3, 3] - here).round(4).tolist() if chunk else []
            arm = {"tcp": here.tolist(), "width": width, "path": path}
        cameras, inputs = {}, {}
        for (camera, kind), (_, message) in sorted(self._newest.items()):
            age = self._age(camera, kind)
            shown = {"age": age, "stale": age > STALE_SECONDS}
            if kind == "whole":
                cameras[camera] = shown | self._whole(camera, message, chunk if arm else None)
            elif kind == "input" and self._has_policy:
                inputs[camera] = shown | {"jpeg": to_base64(messages.to_image(message))}
            elif kind == "depth" and (channel := newest_depth(message)) is not None:
                inputs[f"{camera} depth"] = shown | {"jpeg": to_base64(in_colour(channel))}
        return {"arm": arm, "cameras": cameras, "inputs": inputs}

    def _keep(self, camera: str, kind: str, batch: list[Any]) -> None:
        self._newest[camera, kind] = time.monotonic(), batch[-1]

    def _on_chunks(self, batch: list[JointTrajectory]) -> None:
        with suppress(BadChunk):
            self._chunk = Chunk.from_message(batch[-1], self._robot.arm.base_frame, self._kinematics)

    def _age(self, camera: str, kind: str) -> float:
        if (camera, kind) not in self._newest:
            return np.inf
        arrived, message = self._newest[camera, kind]
        return max(self._node.now() - stamps.seconds(message.header.stamp), time.monotonic() - arrived)

    def _whole(self, name: str, frame: CompressedImage, chunk: Chunk | None) -> dict[str, Any]:
        """The frame as the camera node encoded it, with the chunk's path in its pixels."""
        camera, pixels = self._robot.camera(name), list[Any]()
        if name not in self._lenses:
            self._lenses[name] = lens_for(camera, *messages.to_image(frame).shape[1::-1])
        lens = self._lenses[name]
        if chunk and camera.mount:
            tcp = self._kinematics.forward(self._measured.arm.at(np.array([stamps.seconds(frame.header.stamp)]))[0])
            eye = tcp @ poses.relative(self._robot.arm.tcp.matrix(), camera.mount.matrix())
            rays = poses.relative(eye, chunk.poses)[:, :3, 3]
            pixels = lens.project(rays).round(1).tolist() if (rays[:, 2] > 0).all() else []
        return {"jpeg": base64.b64encode(frame.data).decode(), "size": (lens.width, lens.height), "path": pixels}
