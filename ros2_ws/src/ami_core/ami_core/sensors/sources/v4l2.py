"""A UVC camera or capture card."""

import os
import time

import cv2

from ami_core.common.errors import AmiError
from ami_core.robot import Camera
from ami_core.sensors.calibration import frame_size
from ami_core.sensors.sources.source import Capture, Source, SourceLost

# A silent device would block a read for 10 s. OpenCV takes this setting from the environment only.
os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "1")


class V4l2(Source):
    def __init__(self, camera: Camera) -> None:
        self._camera, self._size = camera, frame_size(camera)
        self._capture: cv2.VideoCapture | None = None

    def read(self) -> Capture:
        capture = self._capture or self._open()
        if not capture.grab():
            raise SourceLost(f"{self._camera.source} gives no frames. Check its cable and its power.")
        received = time.monotonic()
        whole, frame = capture.retrieve()
        if not whole:
            raise SourceLost(f"{self._camera.source} gave a broken frame. Check that it is on a USB 3 port.")
        return Capture(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), received)

    def close(self) -> None:
        if self._capture is not None:
            self._capture.release()
            self._capture = None

    def _open(self) -> cv2.VideoCapture:
        camera = self._camera
        assert camera.source is not None
        if not camera.source.exists():
            raise SourceLost(f"{camera.source} does not exist. Plug the camera in, and see /dev/v4l/by-id.")
        capture = self._capture = cv2.VideoCapture(str(camera.source), cv2.CAP_V4L2)
        if not capture.isOpened():
            raise SourceLost(f"{camera.source} does not open. Is it in use, or are you not in the 'video' group?")
        wanted = {
            "fourcc": (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*camera.fourcc)),
            "width": (cv2.CAP_PROP_FRAME_WIDTH, self._size[0]),
            "height": (cv2.CAP_PROP_FRAME_HEIGHT, self._size[1]),
            "rate": (cv2.CAP_PROP_FPS, camera.rate),
        }
        for key, value in (*wanted.values(), (cv2.CAP_PROP_BUFFERSIZE, 2)):
            capture.set(key, value)
        # A driver answers a mode that it lacks with the nearest one that it has, and no error.
        if refused := [name for name, (key, value) in wanted.items() if abs(capture.get(key) - value) > 0.5]:
            raise AmiError(
                f"{camera.source} has no mode {self._size[0]}×{self._size[1]} {camera.fourcc} at {camera.rate:g} Hz "
                f"(it changed the {' and '.join(refused)}). Choose one from: v4l2-ctl -d {camera.source} "
                "--list-formats-ext"
            )
        return capture
