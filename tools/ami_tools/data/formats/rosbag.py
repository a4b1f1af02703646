"""Anybody's rosbag2 recordings, MCAP or sqlite3: one bag an episode, read through a map of its topics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader

from ami_core import pictures, poses, stamps
from ami_core.errors import AmiError, UnknownName
from ami_core.kinematics import Kinematics
from ami_core.recording.facts import Rig
from ami_core.recording.reader import Messages, joint_samples, width_samples
from ami_core.recording.schemas import typestore
from ami_core.robot import Robot
from ami_tools.data.dataset import DataMap, Dataset
from ami_tools.data.episode import MAX_ROWS, Episode, Frames, Signal, stamped_poses

_PICTURES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_JOINTS = "joints"


class Rosbags(Dataset):
    format = "rosbag2"

    def __init__(self, path: Path, mapping: DataMap, bags: list[Path]) -> None:
        super().__init__(path, mapping)
        self._bags, self._robot = bags, mapping.load_robot()

    def __len__(self) -> int:
        return len(self._bags)

    def files(self) -> list[Path]:
        return [
            file for bag in self._bags for file in (sorted(bag.iterdir()) if bag.is_dir() else [bag]) if file.is_file()
        ]

    def load(self, index: int) -> Episode:
        bag, mapping = self._bags[index], self.mapping
        kinds = _topics(bag)
        cameras = mapping.name_cameras(
            [t for t, kind in kinds.items() if kind in _PICTURES and (mapping.cameras or "depth" not in t.lower())], bag
        )
        joint_topics = mapping.joint_states or [t for t, kind in kinds.items() if kind.endswith("/JointState")]
        wanted = dict.fromkeys(joint_topics, "JointState") | {
            mapping.tcp_pose: "PoseStamped",
            mapping.gripper_command: "Float64MultiArray",
        }
        for topic, kind in wanted.items():
            if topic and not kinds.get(topic, "").endswith(f"/{kind}"):
                raise UnknownName(f"{kind} topic of {bag}", topic, [t for t in kinds if kinds[t].endswith(f"/{kind}")])
        self._note_what_lacks(kinds, cameras)
        messages: Messages = defaultdict(list)
        times: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for topic, received, message in _read(bag, [*filter(None, wanted), *cameras.values(), "/robot_description"]):
            if hasattr(message, "header"):
                times[topic].append((received, stamps.seconds(message.header.stamp)))
            if topic not in cameras.values():
                messages[_JOINTS if topic in joint_topics else topic].append((received, message))
        if not messages[_JOINTS]:
            raise AmiError(f"{bag} holds no JointState messages, only: {', '.join(kinds)}. Record the arm's too.")
        lags = {topic: float(np.median(np.subtract(*np.transpose(pairs)))) for topic, pairs in times.items()}
        frames = {name: self._frames(bag, name, topic, times[topic]) for name, topic in cameras.items()}
        if self._robot is None:
            names = tuple(max((message.name for _, message in messages[_JOINTS]), key=len))
            state = Signal.of(joint_samples(messages, names, _JOINTS), "joint positions", bag)
            return Episode(str(bag), frames, {"state": state}, columns={"state": names}, lags=lags)
        signals = self._arm_signals(bag, self._robot, messages, lags[next(t for t in joint_topics if t in lags)])
        rig = Rig.of(self._robot).model_copy(update={"measured_widths": mapping.gripper_command is None})
        return Episode(str(bag), frames, signals, rig=rig, columns={"joints": self._robot.arm.joints}, lags=lags)

    def _note_what_lacks(self, kinds: dict[str, str], cameras: dict[str, str]) -> None:
        lacks = [] if cameras else ["it has no Image or CompressedImage topic, so there is no camera"]
        lacks += [] if self._robot else ["its TCP, gripper and actions are unknown until --map names a robot file"]
        if lacks and not self.notes:
            self.notes.append(f"{self.path}: {', and '.join(lacks)}. Its topics: {', '.join(kinds)}.")

    def _frames(self, bag: Path, camera: str, topic: str, times: list[tuple[float, float]]) -> Frames:
        stamped = np.array([stamp for _, stamp in times])
        if not len(stamped) or (np.diff(stamped) <= 0).any():
            raise AmiError(f"{topic} of {bag} has no frames, or stamps that do not rise. Leave it out of --map.")
        read = partial(_pictures, bag, topic)
        return Frames(self.mapping.view(camera, *next(read([0])).shape[1::-1]), stamped, read)

    def _arm_signals(self, bag: Path, robot: Robot, messages: Messages, lag: float) -> dict[str, Signal]:
        gripper, mapping = robot.gripper, self.mapping
        joints = Signal.of(
            joint_samples(messages, robot.arm.joints, _JOINTS), f"states of {', '.join(robot.arm.joints)}", bag
        )
        widths = width_samples(messages, gripper, _JOINTS)
        width = Signal.of(widths, f"states of the gripper's joint, {gripper.joint}", bag)
        commanded = width
        if mapping.gripper_command:  # It has no stamp, so it is dated as the joint states are.
            commands = [
                (t - lag, gripper.to_width(m.data[0])) for t, m in messages[mapping.gripper_command] if len(m.data)
            ]
            commanded = Signal(
                width.times, Signal.of([(-np.inf, widths[0][1]), *commands], "", bag).latest_at(width.times)
            )
        if mapping.tcp_pose:
            tcp = stamped_poses([(stamps.seconds(m.header.stamp), m) for _, m in messages[mapping.tcp_pose]], bag)
        else:
            tcp = Signal(joints.times, poses.encode(_kinematics(bag, robot, messages).forward(joints.rows)))
        return {"tcp": tcp, "joints": joints, "width": width, "commanded_width": commanded}


def _kinematics(bag: Path, robot: Robot, messages: Messages) -> Kinematics:
    if not robot.arm.urdf_topic:
        return Kinematics(robot.arm)
    for _, message in messages["/robot_description"]:
        if robot.arm.joints[0] in message.data:
            return Kinematics.from_text(robot.arm, message.data)
    raise AmiError(f"{bag} holds no /robot_description. Give arm.urdf as a file, or tcp_pose in the map.")


@contextmanager
def _opened(bag: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([bag], default_typestore=typestore()) as reader:
            yield reader
    except AmiError:
        raise
    except Exception as error:  # rosbags passes on whatever SQLite, zstd and its parsers raise.
        raise AmiError(f"{bag} is truncated or damaged ({error}). Copy it again, or try: ros2 bag reindex") from None


def _topics(bag: Path) -> dict[str, str]:
    with _opened(bag) as reader:
        return {connection.topic: connection.msgtype for connection in reader.connections}


def _read(bag: Path, topics: Sequence[str]) -> Iterator[tuple[str, float, Any]]:
    with _opened(bag) as reader:
        chosen = [connection for connection in reader.connections if connection.topic in topics]
        if any(connection.msgcount > MAX_ROWS for connection in chosen):
            raise AmiError(f"{bag} has over {MAX_ROWS} messages on one topic. Split it into episodes.")
        for connection, nanoseconds, data in reader.messages(chosen) if chosen else ():
            yield connection.topic, nanoseconds * 1e-9, reader.deserialize(data, connection.msgtype)


def _pictures(bag: Path, topic: str, indices: Sequence[int]) -> Iterator[np.ndarray]:
    wanted = set(indices)
    for index, (_, _, message) in zip(range(max(wanted, default=-1) + 1), _read(bag, [topic]), strict=False):
        if index in wanted:
            yield pictures.from_message(message, f"frame {index} of {topic} in {bag}")
