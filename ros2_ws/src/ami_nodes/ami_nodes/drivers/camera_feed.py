"""One camera's full frames, from a device, a file or a driver's topic."""

import time
from collections.abc import Callable

import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from ami_core.common import stamps
from ami_core.robot import Camera
from ami_core.sensors.sources import open_source
from ami_core.sensors.sources.source import FrameGrabber, SourceLost
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, sensor_qos

SILENCE_SECONDS = 1.0

OnFrame = Callable[[float, np.ndarray, np.ndarray | None], None]
"""Takes the time of receipt, the image, and the depth if the camera has any."""


class CameraFeed:
    def __init__(self, node: AmiNode, camera: Camera, on_frame: OnFrame) -> None:
        self._node, self._camera, self._on_frame = node, camera, on_frame
        self._last_frame = -np.inf
        self._drain: FrameGrabber | None = None
        if camera.topic:
            kind = messages.image_type(camera.topic)
            node.create_subscription(kind, camera.topic, self._on_image, sensor_qos(5))
        else:
            self._drain = FrameGrabber(open_source(camera), node.create_guard_condition(self._on_capture).trigger)

    @property
    def failure(self) -> str | None:
        return str(self._drain.problem) if self._drain and self._drain.problem else None

    @property
    def silence(self) -> str | None:
        if time.monotonic() - self._last_frame <= SILENCE_SECONDS:
            return None
        camera = self._camera
        return f"no frames from {camera.topic or camera.source or camera.realsense}. Check its driver."

    def close(self) -> None:
        if self._drain:
            self._drain.close()

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._last_frame = time.monotonic()
        self._on_frame(stamps.seconds(message.header.stamp) or self._node.now(), messages.to_image(message), None)

    def _on_capture(self) -> None:
        assert self._drain is not None
        problem = self._drain.problem
        if problem and not isinstance(problem, SourceLost):
            raise problem
        if capture := self._drain.pop():
            self._last_frame = time.monotonic()
            self._on_frame(self._node.now() - (self._last_frame - capture.received), capture.image, capture.depth)
