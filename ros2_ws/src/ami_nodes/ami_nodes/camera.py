"""The camera node: frames from a device, a file or a driver's topic, shrunk for the policy at the source."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ami_core.common import stamps, topics
from ami_core.episodes.turn import Turn
from ami_core.policy.bundle import Bundle
from ami_core.policy.monitor.baseline import Realigner
from ami_core.policy.preprocessing import FramePreprocessor
from ami_core.sensors.calibration import lens_for, load_mask
from ami_core.sensors.depth import depth_images
from ami_core.sensors.images import View, to_jpeg
from ami_core.sensors.intrinsics import FOXGLOVE_FISHEYE, load_lens
from ami_core.sensors.preview import MIN_PERIOD, preview_jpeg, preview_lens
from ami_nodes.common import messages
from ami_nodes.common.node import LATCHED, AmiNode, run, sensor_qos
from ami_nodes.common.states import CameraState, Level, NodeState
from ami_nodes.drivers.camera_feed import CameraFeed

PREVIEW_SIDE = 224
"""Pixels, for a camera that no policy sees."""
BACKLOG = 30

Encode = Callable[[np.ndarray], tuple[np.ndarray, str]]
"""Gives a frame's compressed bytes, and their format."""


class CameraNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("camera", "bundle", "realign")
        bundles = [] if self.has_operator() else self.deployment.bundles
        views = bundles[0].spaces.cameras if bundles else {}
        self._name = self.parameter("camera", "Which of the robot's cameras. By default, the bundle's first.")
        self._name = self._name or next(iter(views or self.robot.cameras), "wrist")
        self._camera = camera = self.robot.camera(self._name)
        if source := self.parameter("source", "A device, video or folder to use in place of the robot file's."):
            self._camera = camera.model_copy(
                update={"source": Path(source).absolute(), "topic": None, "depth_topic": None, "realsense": None}
            )
        preview = View(lens=load_lens(camera.calibration), mask=load_mask(camera)).at_size(PREVIEW_SIDE, PREVIEW_SIDE)
        self._preprocessor = unused = FramePreprocessor(preview, camera.latency)
        self._preprocessors = [self._preprocessor_for(bundle) or unused for bundle in bundles]
        if bundles:
            self._choose(Turn(number=0))
            self.follow_turns(self._choose)
        self._unmasked = self.create_publisher(CompressedImage, topics.recorded_image(self._name), BACKLOG)
        self._encoder, self._encoding = ThreadPoolExecutor(1), threading.Semaphore(BACKLOG)
        self._images = self.create_publisher(Image, topics.image(self._name), 1)
        self._info = self.create_publisher(CameraInfo, topics.camera_info(self._name), LATCHED)
        self._previews = self.create_publisher(CompressedImage, topics.preview(self._name), BACKLOG)
        self._preview_info = self.create_publisher(CameraInfo, topics.preview_info(self._name), LATCHED)
        self._previewed_at = -np.inf
        if self._camera.measures_depth:
            self._depths = self.create_publisher(Image, topics.depth(self._name), 1)
            self._whole_depths = self.create_publisher(CompressedImage, topics.recorded_depth(self._name), BACKLOG)
        if self._camera.depth_topic:
            self.create_subscription(Image, self._camera.depth_topic, self._on_depth, sensor_qos(5))
        self._announced: object = None
        self._frames = 0
        self._feed = CameraFeed(self, self._camera, self._publish)

    def state(self) -> NodeState:
        state, failure = partial(CameraState, frames=self._frames), self._feed.failure
        if problem := failure or self._feed.silence:
            return state(level=Level.ERROR if failure else Level.WARN, message=f"camera '{self._name}': {problem}")
        if not ((realigner := self._preprocessor.realigner) and (bump := realigner.bump)):
            return state(message="streaming")
        if bump.found:
            return state(message="streaming", realigned_percent=round(100 * bump.shift))
        return state(
            level=Level.WARN, message="not realigned: the reference is not in view. Home the arm, and restart."
        )

    def wind_down(self) -> None:
        self._feed.close()
        self._encoder.shutdown(cancel_futures=True)

    def _preprocessor_for(self, bundle: Bundle) -> FramePreprocessor | None:
        if (view := bundle.spaces.cameras.get(self._name)) is None:
            return None
        realigner = Realigner(bundle, self._name) if self.arguments.realign else None
        return FramePreprocessor(view, self._camera.latency, realigner)

    def _choose(self, turn: Turn) -> None:
        self._preprocessor = self._preprocessors[turn.policy]

    def _publish(self, received: float, frame: np.ndarray, depth: np.ndarray | None) -> None:
        preprocessor = self._preprocessor  # A device's frames come on a thread of their own, during a change of turn.
        if (frame.shape, preprocessor.view) != self._announced:
            self._announced = frame.shape, preprocessor.view
            lens = lens_for(self._camera, frame.shape[1], frame.shape[0])
            shrunk = lens.cropped(preprocessor.view.lens.width, preprocessor.view.lens.height)
            self._info.publish(messages.from_lens(self._name, shrunk))
            info = messages.from_lens(self._name, preview_lens(lens))
            info.distortion_model = FOXGLOVE_FISHEYE if lens.model == "equidistant" else lens.model
            self._preview_info.publish(info)
        stamp = preprocessor.capture_time(received)
        self._images.publish(messages.from_image(stamp, self._name, preprocessor.image(frame)))
        self._record(self._unmasked, stamp, frame, self._encode_unmasked)
        if abs(stamp - self._previewed_at) >= MIN_PERIOD:
            self._previewed_at = stamp
            self._record(self._previews, stamp, frame, lambda frame: (preview_jpeg(frame), "jpeg"))
        if depth is not None:
            self._publish_depth(stamp, depth)
        self._frames += 1

    def _on_depth(self, message: Image) -> None:
        stamp = self._preprocessor.capture_time(stamps.seconds(message.header.stamp))
        self._publish_depth(stamp, depth_images.from_message(message))

    def _publish_depth(self, stamp: float, depth: np.ndarray) -> None:
        if self._depths.get_subscription_count():
            self._depths.publish(messages.from_depth(stamp, self._name, self._preprocessor.depth(depth)))
        self._record(self._whole_depths, stamp, depth, self._encode_unmasked)

    def _record(self, publisher: Publisher, stamp: float, frame: np.ndarray, encode: Encode) -> None:
        if publisher.get_subscription_count() and self._encoding.acquire(blocking=False):
            self._encoder.submit(self._publish_encoded, publisher, stamp, frame, encode)

    def _publish_encoded(self, publisher: Publisher, stamp: float, frame: np.ndarray, encode: Encode) -> None:
        """Runs on the encoder's thread. If that falls behind, a recording loses frames and the policy does not."""
        try:
            publisher.publish(messages.from_compressed(stamp, self._name, *encode(frame)))
        finally:
            self._encoding.release()

    def _encode_unmasked(self, frame: np.ndarray) -> tuple[np.ndarray, str]:
        height, is_depth = min(frame.shape[0], self._camera.record_height), frame.ndim == 2
        size = (round(frame.shape[1] * height / frame.shape[0]), height)
        small = cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST_EXACT if is_depth else cv2.INTER_AREA)
        return (depth_images.to_png(small), depth_images.PNG_FORMAT) if is_depth else (to_jpeg(small), "jpeg")


def main() -> None:
    run(CameraNode)


if __name__ == "__main__":
    main()
