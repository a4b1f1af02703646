"""Measures a camera's real rate, its dropped and repeated frames, and the CPU time that a frame takes to decode."""

import time
import zlib
from collections import deque
from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from ami_core.common import stamps
from ami_core.common.checks import WARNING
from ami_core.common.errors import AmiError
from ami_core.robot import Camera
from ami_core.sensors.sources import open_source
from ami_core.sensors.sources.source import Capture, FrameGrabber, Source
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, sensor_qos

MIN_RATE_SHARE = 0.8
MAX_LOST_SHARE = 0.05
MAX_CORE_SHARE = 0.5
DECODED_MESSAGES = 5
BACKLOG = 30


class Frame(NamedTuple):
    stamp: float
    checksum: int
    """The CRC of some of its pixels. A real sensor's noise makes it differ from frame to frame."""


class CameraMeter:
    """Counts frames where they arrive, so that a busy caller loses none."""

    def __init__(self, node: AmiNode, camera: Camera) -> None:
        self._node, self._camera = node, camera
        self.frames: list[Frame] = []
        self.ages: list[float] = []
        """Of a topic's frames: seconds from the stamp to the receipt."""
        self._costs: list[float] = []
        self._messages: deque[Image | CompressedImage] = deque(maxlen=DECODED_MESSAGES)
        self._image: np.ndarray | None = None
        self._drain: FrameGrabber | None = None
        if camera.topic:
            kind = messages.image_type(camera.topic)
            node.inbox.subscribe(kind, camera.topic, self._on_messages, sensor_qos(BACKLOG))
        else:
            self._drain = FrameGrabber(_Metered(open_source(camera), self), lambda: None)

    def restart(self) -> None:
        """Forget the first frames, which come unevenly."""
        self.frames, self.ages, self._costs = [], [], []

    def close(self) -> None:
        if self._drain:
            self._drain.close()

    def add(self, capture: Capture, cost: float) -> None:
        self.frames.append(Frame(capture.received, zlib.crc32(capture.image[::3, ::7].tobytes())))
        self._costs.append(cost)
        self._image = capture.image

    def image(self) -> np.ndarray:
        """The newest frame. It raises what is wrong with a camera that gives none."""
        if self._drain and self._drain.problem:
            raise self._drain.problem
        while self._messages:
            began = time.thread_time()
            self._image = messages.to_image(self._messages.popleft())
            self._costs.append(time.thread_time() - began)
        if self._image is None or not self.frames:
            camera = self._camera
            raise AmiError(f"no frames from {camera.topic or camera.source or camera.realsense}. Check its driver.")
        return self._image

    def verdict(self, seconds: float, has_noise: bool = True) -> str:
        """Judge the `seconds` since `restart`. Call `image` first."""
        return judge(self.frames, seconds, self._camera.rate, float(np.median(self._costs)), has_noise)

    def _on_messages(self, batch: list[Image | CompressedImage]) -> None:
        now = self._node.now()
        for message in batch:
            stamp = stamps.seconds(message.header.stamp) or now
            self.frames.append(Frame(stamp, zlib.crc32(message.data[::7])))
        self.ages.append(now - stamp)
        self._messages.extend(batch)


class _Metered(Source):
    """Waiting for a frame takes no CPU time, so the reading thread's is the cost to decode."""

    def __init__(self, source: Source, meter: CameraMeter) -> None:
        self._source, self._meter = source, meter

    def read(self) -> Capture:
        began = time.thread_time()
        capture = self._source.read()
        self._meter.add(capture, time.thread_time() - began)
        return capture

    def close(self) -> None:
        self._source.close()


def judge(frames: list[Frame], seconds: float, wanted_rate: float, cost: float, has_noise: bool = True) -> str:
    """The measurements in words, and what to do about a bad one. `cost` is in seconds of CPU time a frame.

    A dropped frame is one that the camera's usual interval has room for. A late one is not dropped. A simulated camera
    has no noise, so its frames of a still scene are rightly the same.
    """
    times, checksums = np.array(frames).T
    rate, repeated = len(frames) / seconds, has_noise * int((np.diff(checksums) == 0).sum())
    interval = float(np.median(np.diff(times))) if len(frames) > 1 else 0.0
    interval = max(interval, 1 / wanted_rate)
    dropped = max(round((times[-1] - times[0]) / interval) + 1 - len(frames), 0)
    found = f"{rate:.1f} Hz, {dropped} of {len(frames) + dropped} frames dropped, {1000 * cost:.1f} ms each to decode"
    if rate < MIN_RATE_SHARE * wanted_rate:
        advice = (
            "Lower its size or rate" if cost * wanted_rate > 1 else "Use a USB 3 port and MJPG, or correct its rate"
        )
        raise AmiError(f"it gives {found}, and should give {wanted_rate:g} Hz. {advice}.")
    if repeated == len(frames) - 1 > 0:
        raise AmiError(f"it gives {found}, and every frame is the same. Check its power and its HDMI output.")
    warnings = {
        "Check its cable, and give it a USB controller of its own.": dropped > MAX_LOST_SHARE * len(frames),
        f"{repeated} frames repeat the one before: match its rate to the camera's.": repeated > len(frames) / 4,
        f"That takes {cost * rate:.0%} of a core: lower its size or rate.": cost * rate > MAX_CORE_SHARE,
    }
    advice = " ".join(text for text, applies in warnings.items() if applies)
    return f"{WARNING}{found}. {advice}" if advice else found
