"""Keeps a camera's images, the arm's poses or both, for a calibration. It commands nothing."""

import os
import select
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common import poses
from ami_core.common.outputs import replacing
from ami_core.common.settings_files import write_mapping
from ami_core.robot.captures import MAX_POSES, POSES
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.images import to_png
from ami_nodes.common.node import AmiNode, run
from ami_nodes.drivers.camera_feed import CameraFeed

STILL_SECONDS, STILL_RADIANS = 0.5, 0.0005
"""Longer than any camera's latency, so the newest image shows the arm where it is."""
PATIENCE = 10.0
IMAGE_PERIOD = 0.5


class Capture(AmiNode):
    """With `seconds` it takes images by itself for that long. Otherwise each Enter takes the arm's pose."""

    def __init__(self) -> None:
        super().__init__("capture")
        self._folder = Path(self.parameter("folder", "Where to keep them."))
        self._seconds = float(self.parameter("seconds", "How long to take images for.") or 0)
        camera = self.parameter("camera", "The camera to take images with, if any.")
        self._frame: np.ndarray | None = None
        self._stops: list[dict[str, Any]] = []
        self._measured = JointStates(self.robot)
        if not self._seconds:
            self.load_urdf()
            self._kinematics = Kinematics(self.robot.arm)
            self._tcp_to_flange = poses.invert(self.robot.arm.tcp.matrix())
            self.follow_joint_states(self._measured)
            _say("Guide the arm to each pose and press Enter. Press Ctrl-D when you have them all.")
        self._feed = CameraFeed(self, self.robot.camera(camera), self._on_frame) if camera else None

    def work(self) -> None:
        if self._seconds:
            self._take_images()
        elif not select.select([sys.stdin], [], [], 0)[0]:
            self.spin_some(0.02)
        elif (typed := os.read(sys.stdin.fileno(), 1)) == b"\n":
            try:
                self._take_stop()
            except StaleData as error:
                _say(f"Not taken: {error}")
        else:
            self.finished = not typed

    def wind_down(self) -> None:
        if self._feed:
            self._feed.close()

    def _on_frame(self, _: float, image: np.ndarray, __: np.ndarray | None) -> None:
        self._frame = image

    def _take_images(self) -> None:
        for index in range(max(round(self._seconds / IMAGE_PERIOD), 1)):
            if self.finished:
                break
            self._save_image(index)
            self.spin_for(IMAGE_PERIOD)
        self.finished = True

    def _take_stop(self) -> None:
        self.spin_for(PATIENCE, until=lambda: len(self._measured.arm) > 0)
        self.spin_for(STILL_SECONDS)
        stamp, joints = self._measured.arm.newest(self.now(), self.robot.limits.joint_state_timeout)
        image = {"picture": self._save_image(len(self._stops))} if self._feed else {}
        recent = self._measured.arm.at(stamp + np.linspace(-STILL_SECONDS, 1, 30))
        if np.abs(recent - joints).max() > STILL_RADIANS:
            raise StaleData("the arm was moving. Let go of it, and press Enter again.")
        flange = self._kinematics.forward(joints) @ self._tcp_to_flange
        self._stops.append(
            {"position": flange[:3, 3].tolist(), "quaternion": poses.quaternion_of(flange).tolist()} | image
        )
        write_mapping(self._folder / POSES, {"format_version": 1, "stops": self._stops})
        _say(f"Pose {len(self._stops)} taken.")
        self.finished = len(self._stops) == MAX_POSES

    def _save_image(self, index: int) -> str:
        assert self._feed is not None
        self._frame, name = None, f"picture_{index:03d}.png"
        self.spin_for(PATIENCE, until=lambda: self._frame is not None)
        if self._frame is None:
            raise StaleData(self._feed.failure or self._feed.silence or "the camera gave no image.")
        with replacing(self._folder / name) as new:
            new.write_bytes(to_png(self._frame))
        return name


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    run(Capture)
