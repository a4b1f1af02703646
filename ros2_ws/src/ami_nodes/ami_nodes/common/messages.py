"""ami_core's objects as standard ROS messages, and back."""

import array

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Pose, Twist, Vector3, Wrench, WrenchStamped
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import ColorRGBA, Float64MultiArray, Header, MultiArrayDimension, MultiArrayLayout
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from visualization_msgs.msg import Marker

from ami_core.common import poses, stamps
from ami_core.control.chunks import Chunk
from ami_core.control.plan import Trajectory
from ami_core.robot import Arm
from ami_core.sensors import images
from ami_core.sensors.intrinsics import Lens, lens_of_message
from ami_nodes.common.states import NodeState


def header(stamp: float, frame: str = "") -> Header:
    return Header(stamp=Time(**stamps.split(stamp)), frame_id=frame)


def from_image(stamp: float, camera: str, image: np.ndarray) -> Image:
    """A fourth channel, which is depth, goes as alpha."""
    height, width, channels = image.shape
    encoding = "rgba8" if channels == 4 else "rgb8"
    data = array.array("B", image.tobytes())  # Any other type is checked byte by byte.
    return Image(
        header=header(stamp, camera), width=width, height=height, step=channels * width, encoding=encoding, data=data
    )


def from_depth(stamp: float, camera: str, depth: np.ndarray) -> Image:
    height, width = depth.shape
    data = array.array("B", depth.astype("<f4").tobytes())
    return Image(header=header(stamp, camera), width=width, height=height, step=4 * width, encoding="32FC1", data=data)


def from_compressed(stamp: float, camera: str, data: np.ndarray, codec: str = "jpeg") -> CompressedImage:
    return CompressedImage(header=header(stamp, camera), format=codec, data=array.array("B", data.tobytes()))


def image_type(topic: str) -> type[Image] | type[CompressedImage]:
    """The type of a camera driver's topic, by its name."""
    return CompressedImage if topic.endswith("/compressed") else Image


def to_image(message: Image | CompressedImage) -> np.ndarray:
    return images.from_message(message, "a compressed image")


def from_lens(camera: str, lens: Lens) -> CameraInfo:
    matrix = lens.matrix
    return CameraInfo(
        header=Header(frame_id=camera),
        width=lens.width,
        height=lens.height,
        distortion_model=lens.model,
        d=[float(k) for k in lens.k],
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([matrix, np.zeros(3)]).ravel(),
    )


def to_lens(message: CameraInfo) -> Lens:
    return lens_of_message(message)


def from_chunk(chunk: Chunk, arm: Arm) -> JointTrajectory:
    rows = Trajectory(chunk.stamp, chunk.channels(arm.joints), chunk.offsets, chunk.to_rows(), None)
    return from_trajectory(rows, arm.base_frame)


def from_parts(parts: dict[str, np.ndarray]) -> Float64MultiArray:
    layout = MultiArrayLayout(dim=[MultiArrayDimension(label=name, size=len(part)) for name, part in parts.items()])
    return Float64MultiArray(layout=layout, data=array.array("d", np.concatenate(list(parts.values()))))


def to_vector(*triples: Vector3) -> np.ndarray:
    return np.array([(triple.x, triple.y, triple.z) for triple in triples]).ravel()


def to_pose(pose: Pose) -> np.ndarray | None:
    """A (4, 4) pose, or None for the NaN or zero quaternion that a tracker sends when it has lost its target."""
    position, rotation = pose.position, pose.orientation
    numbers = np.array([position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w])
    valid = np.isfinite(numbers).all() and abs(np.linalg.norm(numbers[3:]) - 1) < 0.1
    return poses.from_quaternion(numbers[:3], numbers[3:]) if valid else None


def from_twist(twist: np.ndarray) -> Twist:
    linear, angular = _triples(twist)
    return Twist(linear=linear, angular=angular)


def _triples(vector: np.ndarray) -> list[Vector3]:
    return [Vector3(x=x, y=y, z=z) for x, y, z in vector.reshape(-1, 3).tolist()]


def from_wrench(stamp: float, frame: str, wrench: np.ndarray) -> WrenchStamped:
    force, torque = _triples(wrench)
    return WrenchStamped(header=header(stamp, frame), wrench=Wrench(force=force, torque=torque))


def from_trajectory(trajectory: Trajectory, frame: str = "") -> JointTrajectory:
    velocities = np.empty((len(trajectory.offsets), 0)) if trajectory.velocities is None else trajectory.velocities
    rows = zip(trajectory.offsets.tolist(), trajectory.positions.tolist(), velocities.tolist(), strict=True)
    points = [
        JointTrajectoryPoint(
            positions=array.array("d", position),
            velocities=array.array("d", velocity),
            time_from_start=Duration(**stamps.split(offset)),
        )
        for offset, position, velocity in rows
    ]
    return JointTrajectory(header=header(trajectory.stamp, frame), joint_names=list(trajectory.names), points=points)


def to_trajectory(message: JointTrajectory) -> Trajectory | None:
    """None if its arrays are ragged or it holds efforts: a position controller drops such a message."""
    points = message.points
    if len({(len(p.positions), len(p.velocities)) for p in points}) != 1 or any(p.effort for p in points):
        return None
    return Trajectory(
        stamps.seconds(message.header.stamp),
        tuple(message.joint_names),
        np.array([stamps.seconds(point.time_from_start) for point in points]),
        np.array([point.positions for point in points]),
        np.array([point.velocities for point in points]) if points[0].velocities else None,
    )


def path_marker(stamp: float, frame: str, positions: np.ndarray, colour: tuple[float, float, float]) -> Marker:
    """A line through positions (N, 3), for RViz."""
    red, green, blue = colour
    marker = Marker(header=header(stamp, frame), type=Marker.LINE_STRIP, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
    marker.points = [Point(x=x, y=y, z=z) for x, y, z in positions.tolist()]
    marker.scale.x, marker.lifetime.sec = 0.003, 1
    return marker


def from_state(stamp: float, full_name: str, state: NodeState) -> DiagnosticArray:
    values = [KeyValue(key=key, value=value) for key, value in state.diagnostic_values().items()]
    status = DiagnosticStatus(level=bytes([state.level]), name=full_name, message=state.message, values=values)
    return DiagnosticArray(header=header(stamp), status=[status])


def statuses(message: DiagnosticArray, namespace: str = "/") -> dict[str, dict[str, str]]:
    """For display only: the values, `message` and `level` of each node in the namespace, by its name."""
    return {
        status.name.rpartition("/")[2]: {"message": status.message, "level": str(ord(status.level))}
        | {pair.key: pair.value for pair in status.values}
        for status in message.status
        if status.name.rpartition("/")[0] == namespace.rstrip("/")
    }
