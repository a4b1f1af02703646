"""Films the simulation, with the wrist camera's view in a corner."""

import time

import cv2

from ami_core.errors import AmiError
from ami_core.options import VIDEO_CODECS
from ami_nodes.node import run
from ami_nodes.simulator.viewer import Viewer
from ami_sim import room
from ami_sim.rendering import Canvas
from ami_sim.snapshot import FRAME_RATE

VIDEO_SIZE, INSET = (640, 400), 160
DRAIN_SECONDS = 3.0


class Film(Viewer):
    def __init__(self) -> None:
        super().__init__("video", backlog=200)
        path = self.options.video
        assert path is not None
        path.parent.mkdir(parents=True, exist_ok=True)
        codec = cv2.VideoWriter.fourcc(*VIDEO_CODECS[path.suffix.lower()])
        self._writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, FRAME_RATE, VIDEO_SIZE)
        if not self._writer.isOpened():
            raise AmiError(f"{path} cannot be written. Choose another file for 'video'.")
        self._canvas = Canvas(self.cell.model, *VIDEO_SIZE)

    def draw(self, new_scene: bool) -> None:
        cell = self.cell
        if new_scene:
            self._canvas.upload_textures()
        frame = self._canvas.draw(cell.data, room.OVERVIEW)
        wrist = cell.render(self.task.cameras[0])
        wrist = cv2.resize(wrist, (round(INSET * wrist.shape[1] / wrist.shape[0]), INSET), interpolation=cv2.INTER_AREA)
        frame[8 : 8 + INSET, -8 - wrist.shape[1] : -8] = wrist
        caption = f"seed {cell.seed}" + (": success" if cell.succeeded else "")
        cv2.putText(
            frame, caption, (12, VIDEO_SIZE[1] - 14), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA
        )
        self._writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    def wind_down(self) -> None:
        deadline, idle_turns = time.monotonic() + DRAIN_SECONDS, 0
        while idle_turns < 5 and time.monotonic() < deadline:
            before = self.shown
            self.spin_some(0.01)
            idle_turns = idle_turns + 1 if self.shown == before else 0
        self._writer.release()
        self.get_logger().info(f"wrote {self.shown / FRAME_RATE:.0f} s of video to {self.options.video}")


def main() -> None:
    run(Film)


if __name__ == "__main__":
    main()
