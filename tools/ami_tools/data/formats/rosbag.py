"""rosbag2 recordings, MCAP or sqlite3. Each bag is one episode, whose topics are interpreted as they would be live."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError

from ami_core.common.errors import AmiError
from ami_core.recording.schemas import typestore
from ami_core.robot.rig import Rig
from ami_core.sensors import images
from ami_core.sensors.depth import depth_images
from ami_tools.data.episodes.episode import MAX_ROWS, Episode
from ami_tools.data.episodes.findings import Finding
from ami_tools.data.episodes.frames import SIZE_VOTES, Frames, usual_size
from ami_tools.data.formats.foreign import ForeignDataset
from ami_tools.data.mapping import DataMap, absolute, is_named_depth
from ami_tools.data.storage.bag_signals import JOINT_STATE, BagSignals
from ami_tools.data.storage.bag_storage import METADATA, Bag
from ami_tools.data.storage.stamped import StampedMessages

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_OWN_CAMERAS = "/ami/camera/"
"""The camera node has already taken the latency off the stamps of these topics."""


class Rosbags(ForeignDataset):
    format = "rosbag2"

    def __init__(self, path: Path, mapping: DataMap, bags: list[Bag]) -> None:
        super().__init__(path, mapping)
        self._bags, self._robot, self.labels = bags, mapping.robot_config, [bag.path.name for bag in bags]
        self.map_keys = ("robot", "cameras", "calibration", "joint_states")
        self.map_keys += ("tcp_pose", "gripper_command") if self._robot else ()
        self._depth_topics = {absolute(each.depth_topic) for each in mapping.robot_cameras.values() if each.depth_topic}

    def files(self) -> list[Path]:
        listings = [sorted(bag.path.iterdir()) if bag.path.is_dir() else bag.parts for bag in self._bags]
        return [file for files in listings for file in files if file.is_file()]

    def read(self, index: int) -> Episode:
        bag = self._bags[index]
        stamped, places, findings = self._scan(bag)
        reader = BagSignals(bag, stamped, self.mapping)
        frames = self._cameras(bag, stamped, places)
        lacks = [] if frames else ["it has no Image or CompressedImage topic in colour, so there is no camera"]
        lacks += [] if self._robot else ["its TCP, gripper and actions are unknown until --map names a robot file"]
        if lacks and not any(note.startswith(f"{self.path}: it") for note in self.notes):
            self.notes.append(f"{self.path}: {', and '.join(lacks)}. Its topics: {', '.join(bag.types)}.")
        if self._robot:
            signals, columns = reader.of_arm(self._robot), {"joints": self._robot.arm.joints}
            rig = Rig.of(self._robot).model_copy(update={"measured_widths": self.mapping.gripper_command is None})
        else:
            names, state = reader.of_any_joints()
            signals, columns, rig = {"state": state}, {"state": names}, None
        findings += stamped.findings
        cut_short = bag.parts[-1] in bag.damage
        episode = Episode(
            str(bag.path), frames, signals, rig=rig, columns=columns, lags=stamped.lags, cut_short=cut_short
        )
        return episode.with_findings(*findings)

    def _scan(self, bag: Bag) -> tuple[StampedMessages, dict[str, list[int]], list[Finding]]:
        """Read the relevant messages, with each one's index in its topic.

        Only the first few images keep their pixels.
        """
        others = BagSignals.topics(self.mapping)

        def wanted(topic: str, kind: str) -> bool:
            return kind in (JOINT_STATE, *_IMAGES) or others.get(topic) == kind

        messages: dict[str, list[Any]] = defaultdict(list)
        places, counts = defaultdict(list), Counter[str]()
        for topic, received, data in bag.messages(wanted):
            counts[topic] += 1
            if counts[topic] > MAX_ROWS:
                raise AmiError(f"{bag.path} has over {MAX_ROWS} messages on {topic}. Split it into episodes.")
            with suppress(SerdeError, AmiError):
                message: Any = typestore().deserialize_cdr(data, bag.types[topic])
                if topic in self._depth_topics and hasattr(message, "encoding"):
                    message = replace(message, data=depth_images.to_png(depth_images.from_message(message)))
                elif bag.types[topic] in _IMAGES and len(messages[topic]) >= SIZE_VOTES:
                    message = replace(message, data=None)
                messages[topic].append((received, message))
                places[topic].append(counts[topic] - 1)
        if bag.damage and not counts:
            raise next(iter(bag.damage.values()))
        findings = [Finding("missing", f"{error} The rest is used.") for error in bag.damage.values()]
        if len(bag.parts) > 1 and not bag.has_metadata:
            detail = f"it has no readable {METADATA}, so its {len(bag.parts)} parts are joined by their times."
            findings.append(Finding("unfinished", f"{detail} Was the recorder killed?"))
        for topic, count in counts.items():
            if lost := count - len(messages[topic]):
                findings.append(Finding("unreadable", f"{lost} messages on {topic} are unreadable, and are left out."))
        joint_topics = [topic for topic in counts if bag.types[topic] == JOINT_STATE]
        return StampedMessages(messages, joint_topics), places, findings

    def _cameras(self, bag: Bag, stamped: StampedMessages, places: dict[str, list[int]]) -> dict[str, Frames]:
        sizes, reasons = {}, {}
        topics = [topic for topic, kind in bag.types.items() if kind in _IMAGES]
        for topic in topics:
            try:
                sizes[topic] = _frame_size([message for _, message in stamped.messages[topic][:SIZE_VOTES]])
            except AmiError as error:
                reasons[topic] = error
        colour = [topic for topic in sizes if not is_named_depth(topic)]
        self.note_unread([t for t in topics if t not in colour and t not in self._depth_topics], reasons)
        frames = {}
        for name, topic in self.name_cameras(topics, colour, bag.path).items():
            if topic in reasons:
                raise AmiError(f"{topic} of {bag.path} is no camera: {reasons[topic]}")
            camera = self.mapping.robots_camera(name, topic)
            latency = camera.latency if camera and _OWN_CAMERAS not in topic else 0.0
            read = partial(_images, bag, topic, places[topic])
            times, view = stamped.times(topic) - latency, self.view(name, topic, *sizes[topic])
            frames[name] = Frames.of(view, times, read, f"{topic} in {bag.path}")
            if camera and camera.depth_topic:
                frames[name] = replace(frames[name], depths=stamped.depths(topic, absolute(camera.depth_topic)))
        return frames


def _frame_size(first: list[Any]) -> tuple[int, int]:
    if not first:
        raise AmiError("it has no messages.")
    return usual_size(lambda indices: (images.from_message(first[i], "its frame") for i in indices), len(first))


def _images(bag: Bag, topic: str, places: list[int], indices: Sequence[int]) -> Iterator[np.ndarray]:
    stored = enumerate(bag.messages(lambda name, _: name == topic))
    for index in indices:
        name = f"frame {index} of {topic} in {bag.path}"
        if (data := next((message.data for place, message in stored if place == places[index]), None)) is None:
            raise AmiError(f"{name} is gone. Was the bag changed while it was read?")
        try:
            image = images.from_message(typestore().deserialize_cdr(data, bag.types[topic]), name)
        except AmiError as error:
            raise error if name in str(error) else AmiError(f"{name}: {error}") from None
        yield image
