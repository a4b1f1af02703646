"""A camera in the robot file: the source of its frames, its calibration files and its mount."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from ami_core.common.settings_files import LocalPath, Strict
from ami_core.robot.fields import Latency, Placement, Side, ToolLength, Topic


class Camera(Strict):
    calibration: LocalPath
    mount: Placement | None = None
    """Its optical frame on the flange. A camera that the arm does not carry has none."""
    radius: ToolLength = 0.048
    """Of the collision sphere around its body, centred 2 cm behind the lens."""
    source: LocalPath | None = None
    """A V4L2 device, a video file or a folder of frames."""
    topic: Topic | None = None
    """In place of `source`: a driver's Image topic, or its CompressedImage topic ending in /compressed."""
    realsense: str | None = None
    """In place of `source`: a RealSense's serial number, `any`, or the absolute path of its recording."""
    depth_topic: Topic | None = None
    """Beside `topic`: the driver's depth, aligned to those images and with their stamps."""
    depth_noise: Annotated[float, Field(ge=0, le=0.2)] = 0.0
    """In the simulator: makes its depth a stereo camera's, with this error in metres at a distance of one metre."""
    size: tuple[Side, Side] | None = None
    """The (width, height) to ask of a device. By default, the calibration's."""
    fourcc: Annotated[str, Field(min_length=4, max_length=4)] = "MJPG"
    rate: Annotated[float, Field(ge=1, le=240)] = 30
    latency: Latency = 0.0
    """Seconds from a frame's capture to its arrival."""
    record_height: Side = 720
    """Demonstrations keep its frames unmasked, and no taller than this."""
    fit: Literal["exact", "centred"] = "exact"
    """With `centred`, the frames may be the calibration's view, cropped or padded equally left and right."""
    masks: tuple[LocalPath, ...] = ()

    @model_validator(mode="after")
    def _one_source(self) -> "Camera":
        if [self.source, self.topic, self.realsense].count(None) != 2:
            raise ValueError("give exactly one of 'source', 'topic' and 'realsense'")
        if self.depth_topic and not self.topic:
            raise ValueError("'depth_topic' goes with 'topic'. A RealSense that ami opens gives its own depth")
        return self

    def idle_keys(self) -> dict[str, str]:
        idle = {} if self.mount else {"radius": "the camera has no mount, so the arm does not carry it"}
        return idle | ({} if self.source else {"fourcc": "only a V4L2 'source' is asked for a format"})

    @property
    def measures_depth(self) -> bool:
        return bool(self.realsense or self.depth_topic)
