"""A camera driver for mock hardware: it plays images on the topics of the robot file's cameras."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image

from ami_core.policy.monitor.baseline import SceneBaseline
from ami_core.sensors.images import to_jpeg
from ami_core.sensors.sources.playback import read_frames
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run

NOISE_LEVELS = 2.0
"""Without a sensor's noise, the policy would take the camera for frozen."""


class MockCamera(AmiNode):
    def __init__(self) -> None:
        super().__init__("mock_camera")
        path = self.parameter("frames", "A folder of images or a video. By default, the shipped policy's own scene.")
        for name, camera in self.robot.cameras.items():
            if camera.topic:
                frames = _looped(Path(path), camera.rate) if path else self._reference_scene()
                kind = messages.image_type(camera.topic)
                publisher = self.create_publisher(kind, camera.topic, 1)
                self.steady_timer(1 / camera.rate, partial(self._publish, publisher, name, frames))

    def _reference_scene(self) -> Iterator[np.ndarray]:
        bundle, rng = self.deployment.bundles[0], np.random.default_rng(0)
        scene = SceneBaseline.of(bundle, bundle.spaces.lead_camera).summary[..., :3]
        return (rng.normal(scene, NOISE_LEVELS).clip(0, 255).astype(np.uint8) for _ in itertools.count())

    def _publish(self, publisher: Publisher, name: str, frames: Iterator[np.ndarray]) -> None:
        frame = next(frames)
        if publisher.msg_type is Image:
            publisher.publish(messages.from_image(self.now(), name, frame))
        else:
            publisher.publish(messages.from_compressed(self.now(), name, to_jpeg(frame), "jpeg"))


def _looped(path: Path, rate: float) -> Iterator[np.ndarray]:
    while True:
        yield from read_frames(path, rate)


def main() -> None:
    run(MockCamera)


if __name__ == "__main__":
    main()
