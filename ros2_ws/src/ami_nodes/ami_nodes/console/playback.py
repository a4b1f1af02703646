"""A recording's frames for the page's player, thinned so that an episode of any length takes little memory."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mcap import records
from rosbags.serde import SerdeError

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.recording.metadata import RECORD_NAME, EpisodeMetadata
from ami_core.recording.reader import TORN, mcap_records, metadata_in
from ami_core.recording.schemas import typestore
from ami_core.sensors import images

MAX_FRAMES, MAX_HEIGHT = 300, 360
"""For each camera. The height is in pixels."""
LEAST_PERIOD = 0.07


class _Track:
    """The serialised messages of one topic. When it is full, it drops every second one and halves its rate."""

    def __init__(self) -> None:
        self.messages: list[tuple[float, bytes]] = []
        self._period = LEAST_PERIOD

    def add(self, time: float, data: bytes) -> None:
        if not self.messages or abs(time - self.messages[-1][0]) >= self._period:
            self.messages.append((time, data))
        if len(self.messages) > MAX_FRAMES:
            self.messages, self._period = self.messages[::2], 2 * self._period


def playback(path: Path) -> dict[str, Any]:
    """By camera, the `times` (s from the first frame) and base64 `jpegs`. A damaged file plays up to the damage."""
    metadata, tracks = _read(path)
    cameras = {}
    for camera, view in metadata.cameras.items():
        if whole := tracks[topics.recorded_image(camera)].messages or tracks[topics.preview(camera)].messages:
            cameras[camera] = [(time, _whole_frame(data, path)) for time, data in whole]
        elif observed := tracks[topics.observed(camera)].messages:
            cameras[camera] = [(time, _newest_frame(data, view.lens.height)) for time, data in observed]
    if not cameras:
        raise AmiError(f"{path.name} holds no frames.")
    first = min(frames[0][0] for frames in cameras.values())
    return {
        camera: {"times": [time - first for time, _ in frames], "jpegs": [jpeg for _, jpeg in frames]}
        for camera, frames in cameras.items()
    }


def shrunk(image: np.ndarray) -> np.ndarray:
    """The image, at no more than `MAX_HEIGHT`."""
    scale = MAX_HEIGHT / len(image)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else image


def _read(path: Path) -> tuple[EpisodeMetadata, dict[str, _Track]]:
    metadata, tracks, channels = None, dict[str, _Track](), {}
    with path.open("rb") as file, suppress(*TORN):
        for record in mcap_records(file, path):
            if isinstance(record, records.Metadata) and record.name == RECORD_NAME and metadata is None:
                metadata = metadata_in(record, path)
                kinds = (topics.recorded_image, topics.preview, topics.observed)
                tracks = {topic(camera): _Track() for camera in metadata.cameras for topic in kinds}
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic.lstrip("/")
            elif isinstance(record, records.Message) and (track := tracks.get(channels[record.channel_id])):
                track.add(record.log_time * 1e-9, record.data)
    if metadata is None:
        raise AmiError(f"{path.name} is not an ami recording, or its start is damaged.")
    return metadata, tracks


def _whole_frame(data: bytes, path: Path) -> str:
    return _jpeg(images.from_message(_message(data, "CompressedImage"), f"a frame of {path.name}"))


def _newest_frame(data: bytes, height: int) -> str:
    """Older roll-outs hold only the policy's input, which is a history of frames."""
    return _jpeg(images.newest_observed(_message(data, "Image"), height))


def _message(data: bytes, kind: str) -> Any:
    try:
        return typestore().deserialize_cdr(data, f"sensor_msgs/msg/{kind}")
    except SerdeError:
        raise AmiError("a frame of the recording is damaged. See: ami data check") from None


def _jpeg(image: np.ndarray) -> str:
    return images.to_base64(shrunk(image))
