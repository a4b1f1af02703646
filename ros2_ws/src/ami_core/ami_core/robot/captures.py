"""The flange poses and images that a calibration captures, stored so that it can be fitted again without the robot."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ami_core.common import poses
from ami_core.common.settings_files import LocalPath, Strict, Versioned
from ami_core.robot.fields import CellPoint, Quaternion

POSES = "poses.yaml"
MAX_POSES = 200


class CapturedPose(Strict):
    """The arm at rest: its flange in the base frame, and the image taken there."""

    position: CellPoint
    quaternion: Quaternion
    picture: LocalPath | None = None


class CapturedPoses(Versioned):
    stops: Annotated[tuple[CapturedPose, ...], Field(max_length=MAX_POSES)]

    def flanges(self) -> np.ndarray:
        return np.array([poses.from_quaternion(stop.position, stop.quaternion) for stop in self.stops])
