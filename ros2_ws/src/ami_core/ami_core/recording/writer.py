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
from ami_core.recording.schemas import new_header, new_message, serialise, typestore
from ami_core.sensors.depth.depth_images import PNG_FORMAT

FLUSH_SECONDS = 0.5
_NONE = np.empty(0)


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
        self._write(topics.JOINT_STATES, now, new_message("sensor_msgs/JointState", header=new_header(stamp), **fields))

    def tcp_pose(self, now: float, stamp: float, pose: np.ndarray) -> None:
        position = new_message("geometry_msgs/Point", **dict(zip("xyz", pose[:3, 3], strict=True)))
        turn = new_message("geometry_msgs/Quaternion", **dict(zip("xyzw", poses.quaternion_of(pose), strict=True)))
        body = new_message("geometry_msgs/Pose", position=position, orientation=turn)
        header = new_header(stamp, self._metadata.base_frame)
        self._write(topics.TCP_POSE, now, new_message("geometry_msgs/PoseStamped", header=header, pose=body))

    def sensor(self, now: float, stamp: float, name: str, reading: np.ndarray) -> None:
        """Write a reading (6,): force and torque for `wrench`, or acceleration and turn rate for `imu`."""
        first, second = (new_message("geometry_msgs/Vector3", x=x, y=y, z=z) for x, y, z in reading.reshape(2, 3))
        if name == "wrench":
            wrench = new_message("geometry_msgs/Wrench", force=first, torque=second)
            message = new_message("geometry_msgs/WrenchStamped", header=new_header(stamp), wrench=wrench)
        else:
            message = new_message(
                "sensor_msgs/Imu",
                header=new_header(stamp),
                orientation=new_message("geometry_msgs/Quaternion", x=0, y=0, z=0, w=1),
                orientation_covariance=np.array([-1.0] + [0.0] * 8),  # ROS's sign for "not measured".
                linear_acceleration=first,
                linear_acceleration_covariance=np.zeros(9),
                angular_velocity=second,
                angular_velocity_covariance=np.zeros(9),
            )
        self._write(topics.SENSORS[name], now, message)

    def frame(self, now: float, stamp: float, camera: str, data: np.ndarray, codec: str = "jpeg") -> None:
        message = new_message("sensor_msgs/CompressedImage", header=new_header(stamp, camera), format=codec, data=data)
        self._write(topics.recorded_image(camera), now, message)

    def depth(self, now: float, stamp: float, camera: str, png: np.ndarray) -> None:
        message = new_message(
            "sensor_msgs/CompressedImage", header=new_header(stamp, camera), format=PNG_FORMAT, data=png
        )
        self._write(topics.recorded_depth(camera), now, message)

    def chunk(self, now: float, chunk: Chunk) -> None:
        points = [
            new_message(
                "trajectory_msgs/JointTrajectoryPoint",
                positions=row,
                velocities=_NONE,
                accelerations=_NONE,
                effort=_NONE,
                time_from_start=new_message("builtin_interfaces/Duration", **stamps.split(offset)),
            )
            for offset, row in zip(chunk.offsets, np.ascontiguousarray(chunk.to_rows()), strict=True)
        ]
        header = new_header(chunk.stamp, self._metadata.base_frame)
        names = list(chunk.channels(self._metadata.joints))
        message = new_message("trajectory_msgs/JointTrajectory", header=header, joint_names=names, points=points)
        self._write(topics.CHUNK, now, message)

    def demonstrating(self, now: float, value: bool) -> None:
        """Mark whether training should imitate the motion from now on. Until the first mark, it does."""
        self._write(topics.DEMONSTRATING, now, new_message("std_msgs/Bool", data=value))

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
        kind, data = serialise(message)
        self.serialised(topic, kind, now, data)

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
