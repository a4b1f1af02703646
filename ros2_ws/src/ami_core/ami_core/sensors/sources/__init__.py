"""Where a camera's frames come from: a device, a video file or a folder of images."""

from pathlib import Path

from ami_core.robot import Camera
from ami_core.sensors.calibration import frame_size
from ami_core.sensors.sources.playback import Playback
from ami_core.sensors.sources.realsense import RealSense
from ami_core.sensors.sources.source import Source
from ami_core.sensors.sources.v4l2 import V4l2


def is_recorded(camera: Camera) -> bool:
    if camera.realsense:
        return Path(camera.realsense).is_absolute()
    return camera.source is not None and not camera.source.is_relative_to("/dev")


def open_source(camera: Camera) -> Source:
    if camera.realsense:
        return RealSense(camera.realsense, frame_size(camera), camera.rate)
    assert camera.source is not None
    return Playback(camera.source, camera.rate) if is_recorded(camera) else V4l2(camera)
