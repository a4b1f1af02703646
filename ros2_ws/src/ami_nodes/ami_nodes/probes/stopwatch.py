"""For `ami bench live`: from each frame's publication to that of its trajectory, by the senders' own clocks."""

from typing import Any

from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_nodes.common.node import AmiNode, run

BACKLOG = 100


class Stopwatch(AmiNode):
    """It reads in batches, so that it takes no processor from what it times."""

    def __init__(self) -> None:
        super().__init__("stopwatch", "bundle")
        camera = self.deployment.bundles[0].spaces.lead_camera
        self._frames: dict[float, int] = {}
        self._followed: dict[float, int] = {}
        self.inbox.subscribe(Image, topics.image(camera), self._on_frames, BACKLOG, with_info=True)
        self.inbox.subscribe(Header, topics.FOLLOWED, self._on_followed, BACKLOG, with_info=True)

    def metrics(self) -> dict[str, Any]:
        both = sorted(self._frames.keys() & self._followed.keys())
        return {"loop_ms": [(self._followed[stamp] - self._frames[stamp]) / 1e6 for stamp in both]}

    def _on_frames(self, batch: list[tuple[Image, Any]]) -> None:
        self._frames |= {stamps.seconds(image.header.stamp): _sent(info) for image, info in batch}

    def _on_followed(self, batch: list[tuple[Header, Any]]) -> None:
        self._followed |= {stamps.seconds(header.stamp): _sent(info) for header, info in batch}


def _sent(info: Any) -> int:
    if not info["source_timestamp"]:
        raise AmiError("this DDS does not say when a message was sent. Use Fast DDS or Cyclone DDS.")
    return info["source_timestamp"]


if __name__ == "__main__":
    run(Stopwatch)
