"""Writes one episode so that a crash loses at most its last second."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer

from ami_core.common import poses, stamps, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.recording.metadata import RECORD_NAME, EpisodeMetadata, Outcome
from ami_core.recording.schemas import typestore
from ami_core.sensors.depth.depth_images import PNG_FORMAT

FLUSH_SECONDS = 0.5
_NONE = np.empty(0)


def _new(kind: str, /, **fields: Any) -> Any:
    return typestore().types[kind.replace("/", "/msg/")](**fields)


def _header(stamp: float, frame: str = "") -> Any:
    return _new("std_msgs/Header", stamp=_new("builtin_interfaces/Time", **stamps.split(stamp)), frame_id=frame)


class EpisodeWriter:
    """In every method `now` is the time of receipt, and `stamp` that of the measurement."""

    def __init__(self, path: Path, metadata: EpisodeMetadata) -> None:
        try:
            self._file = path.open("xb")
        except FileExistsError:
            raise AmiError(f"{path} exists, and a recording is never overwritten. Choose another name.") from None
        self._metadata = metadata
        self._channels: dict[str, int] = {}
        self._flushed_at = -np.inf
        self._mcap = Writer(self._file)
        self._mcap.start(profile="ros2", library="ami")
        self._write_metadata(metadata.model_copy(update={"outcome": "unfinished"}))

    def joint_state(self, now: float, stamp: float, names: Sequence[str], positions: Sequence[float]) -> None:
        fields = {"name": list(names), "position": np.array(positions, float), "velocity": _NONE, "effort": _NONE}
        self._write(topics.JOINT_STATES, now, _new("sensor_msgs/JointState", header=_header(stamp), **fields))

    def tcp_pose(self, now: float, stamp: float, pose: np.ndarray) -> None:
        position = _new("geometry_msgs/Point", **dict(zip("xyz", pose[:3, 3], strict=True)))
        turn = _new("geometry_msgs/Quaternion", **dict(zip("xyzw", poses.quaternion_of(pose), strict=True)))
        body = _new("geometry_msgs/Pose", position=position, orientation=turn)
        header = _header(stamp, self._metadata.base_frame)
        self._write(topics.TCP_POSE, now, _new("geometry_msgs/PoseStamped", header=header, pose=body))

    def sensor(self, now: float, stamp: float, name: str, reading: np.ndarray) -> None:
        """Write a reading (6,): force and torque for `wrench`, or acceleration and turn rate for `imu`."""
        first, second = (_new("geometry_msgs/Vector3", x=x, y=y, z=z) for x, y, z in reading.reshape(2, 3))
        if name == "wrench":
            wrench = _new("geometry_msgs/Wrench", force=first, torque=second)
            message = _new("geometry_msgs/WrenchStamped", header=_header(stamp), wrench=wrench)
        else:
            message = _new(
                "sensor_msgs/Imu",
                header=_header(stamp),
                orientation=_new("geometry_msgs/Quaternion", x=0, y=0, z=0, w=1),
                orientation_covariance=np.array([-1.0] + [0.0] * 8),  # ROS's sign for "not measured".
                linear_acceleration=first,
                linear_acceleration_covariance=np.zeros(9),
                angular_velocity=second,
                angular_velocity_covariance=np.zeros(9),
            )
        self._write(topics.SENSORS[name], now, message)

    def frame(self, now: float, stamp: float, camera: str, data: np.ndarray, codec: str = "jpeg") -> None:
        message = _new("sensor_msgs/CompressedImage", header=_header(stamp, camera), format=codec, data=data)
        self._write(topics.recorded_image(camera), now, message)

    def depth(self, now: float, stamp: float, camera: str, png: np.ndarray) -> None:
        message = _new("sensor_msgs/CompressedImage", header=_header(stamp, camera), format=PNG_FORMAT, data=png)
        self._write(topics.recorded_depth(camera), now, message)

    def chunk(self, now: float, chunk: Chunk) -> None:
        points = [
            _new(
                "trajectory_msgs/JointTrajectoryPoint",
                positions=row,
                velocities=_NONE,
                accelerations=_NONE,
                effort=_NONE,
                time_from_start=_new("builtin_interfaces/Duration", **stamps.split(offset)),
            )
            for offset, row in zip(chunk.offsets, chunk.to_rows(), strict=True)
        ]
        header = _header(chunk.stamp, self._metadata.base_frame)
        names = list(chunk.channels(self._metadata.joints))
        message = _new("trajectory_msgs/JointTrajectory", header=header, joint_names=names, points=points)
        self._write(topics.CHUNK, now, message)

    def demonstrating(self, now: float, value: bool) -> None:
        """Mark whether training should imitate the motion from now on. Until the first mark, it does."""
        self._write(topics.DEMONSTRATING, now, _new("std_msgs/Bool", data=value))

    @property
    def size(self) -> int:
        """Bytes on disk so far."""
        return self._file.tell()

    def close(self, outcome: Outcome, **metadata: Any) -> None:
        with self._file:
            self._mcap.flush()
            self._write_metadata(self._metadata.model_copy(update={"outcome": outcome} | metadata))
            self._mcap.finish()
            self._file.flush()
            os.fsync(self._file.fileno())

    def _write_metadata(self, metadata: EpisodeMetadata) -> None:
        self._mcap.add_metadata(RECORD_NAME, {"facts": metadata.model_dump_json()})

    def _write(self, topic: str, now: float, message: Any) -> None:
        kind = message.__msgtype__
        self.serialised(topic, kind, now, bytes(typestore().serialize_cdr(message, kind)))

    def serialised(self, topic: str, kind: str, now: float, data: bytes) -> None:
        """Write a standard message of the type `kind`, given as CDR bytes."""
        if topic not in self._channels:
            definition = typestore().generate_msgdef(kind, ros_version=2)[0]
            schema = self._mcap.register_schema(kind, "ros2msg", definition.encode())
            self._channels[topic] = self._mcap.register_channel(
                "/" + topic.lstrip("/"), "cdr", schema, {"offered_qos_profiles": ""}
            )
        nanoseconds = round(now * 1e6) * 1000
        self._mcap.add_message(self._channels[topic], log_time=nanoseconds, data=data, publish_time=nanoseconds)
        if abs(now - self._flushed_at) >= FLUSH_SECONDS:
            self._mcap.flush()
            self._file.flush()
            self._flushed_at = now
