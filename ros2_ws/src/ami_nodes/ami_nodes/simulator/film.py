"""The video node: films the simulation, with the first camera's view in a corner, and the policy's depth under that."""

import time
from collections import deque
from contextlib import ExitStack

import cv2
import numpy as np
from sensor_msgs.msg import Image

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_file
from ami_core.policy.depth_model import resized
from ami_core.sensors.depth.channel import in_colour, newest_depth
from ami_nodes.arguments import VIDEO_CODECS
from ami_nodes.common.node import run
from ami_nodes.simulator.viewer import Viewer
from ami_sim.rendering.offscreen import OffscreenRenderer
from ami_sim.snapshot import FRAME_RATE
from ami_sim.world import room

VIDEO_SIZE, INSET = (640, 400), 160
BACKLOG, DRAIN_SECONDS = 200, 3.0


class VideoNode(Viewer):
    def __init__(self) -> None:
        super().__init__("video", BACKLOG)
        path = self.arguments.video
        assert path is not None
        self._output = ExitStack()
        self._unfinished = self._output.enter_context(publishing_file(path, overwrite=True))
        codec = cv2.VideoWriter.fourcc(*VIDEO_CODECS[path.suffix.lower()])
        self._writer = cv2.VideoWriter(str(self._unfinished), cv2.CAP_FFMPEG, codec, FRAME_RATE, VIDEO_SIZE)
        if not self._writer.isOpened():
            raise AmiError(f"{path} cannot be written. Choose another file for 'video'.")
        self._renderer = OffscreenRenderer(self.cell.model, *VIDEO_SIZE)
        self._depths: deque[tuple[float, np.ndarray]] = deque(maxlen=BACKLOG)
        self.inbox.subscribe(Image, topics.observed(self.task.cameras[0]), self._on_observed, BACKLOG)

    def draw(self, new_scene: bool) -> None:
        cell = self.cell
        if new_scene:
            self._renderer.upload_assets()
        frame = self._renderer.draw(cell.data, room.OVERVIEW)
        self.inbox.drain()
        depth = [channel for stamp, channel in self._depths if stamp <= cell.time][-1:]
        for row, image in enumerate([cell.render(self.task.cameras[0]), *map(in_colour, depth)]):
            inset = resized(image, round(INSET * image.shape[1] / image.shape[0]), INSET)
            top = 8 + row * (INSET + 8)
            frame[top : top + INSET, -8 - inset.shape[1] : -8] = inset
        caption = f"seed {cell.seed}" + (": success" if cell.succeeded else "")
        cv2.putText(
            frame, caption, (12, VIDEO_SIZE[1] - 14), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA
        )
        self._writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    def _on_observed(self, batch: list[Image]) -> None:
        for message in batch:
            if (channel := newest_depth(message)) is not None:
                self._depths.append((stamps.seconds(message.header.stamp), channel))

    def wind_down(self) -> None:
        deadline, idle_spins = time.monotonic() + DRAIN_SECONDS, 0
        while idle_spins < 5 and time.monotonic() < deadline:
            before = self.shown
            self.spin_some(0.01)
            idle_spins = idle_spins + 1 if self.shown == before else 0
        self._writer.release()
        with self._output:  # OpenCV reports no failed write, so the file is read back before it replaces any other.
            written = cv2.VideoCapture(str(self._unfinished), cv2.CAP_FFMPEG)
            if self.shown and written.get(cv2.CAP_PROP_FRAME_COUNT) < 1:
                raise AmiError(f"{self.arguments.video} could not be written. Check the free space.")
        self.get_logger().info(f"wrote {self.shown / FRAME_RATE:.0f} s of video to {self.arguments.video}")


def main() -> None:
    run(VideoNode)


if __name__ == "__main__":
    main()
