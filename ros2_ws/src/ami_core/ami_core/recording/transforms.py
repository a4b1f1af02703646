"""The TF messages of a roll-out, from the URDF and the joint states, as robot_state_publisher would send them."""

from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ami_core.common import poses, stamps
from ami_core.recording.schemas import new_header, new_message
from ami_core.robot import Robot
from ami_core.robot.joint_states import pick
from ami_core.robot.kinematics import Kinematics

TCP_FRAME = "ami_tcp"

Edge = tuple[str, str]
"""A parent frame and its child."""


class Transforms:
    """The tree holds the URDF's fixed joints, the arm's joints, the TCP, and each mounted camera under its own name."""

    def __init__(self, robot: Robot, urdf: str) -> None:
        self._robot, self._kinematics = robot, Kinematics.from_text(robot.arm, urdf)
        self._fixed: list[Edge] = []
        self._moving: list[Edge] = []
        for joint in ElementTree.fromstring(urdf).findall("joint"):
            links = {part.tag: part.get("link", "") for part in joint}
            if joint.get("type") == "fixed":
                self._fixed.append((links["parent"], links["child"]))
            elif joint.get("name") in robot.arm.joints:
                self._moving.append((links["parent"], links["child"]))

    def static(self) -> Any:
        """The tf2_msgs/TFMessage for /tf_static."""
        message = _tf_message(0, self._fixed, self._children(self._fixed, np.array(self._robot.arm.home)))
        message.transforms += mounted_frames(self._robot, self._kinematics).transforms
        return message

    def moving(self, joint_state: Any) -> Any | None:
        """The TFMessage for /tf, or None if this sensor_msgs/JointState has no finite position for each arm joint."""
        joints = pick(self._robot.arm.joints, joint_state.name, joint_state.position)
        if joints is None or not np.isfinite(joints).all():
            return None
        return _tf_message(stamps.seconds(joint_state.header.stamp), self._moving, self._children(self._moving, joints))

    def _children(self, edges: Sequence[Edge], joints: np.ndarray) -> np.ndarray:
        """(N, 4, 4): each child in its parent's frame."""
        links, index = self._kinematics.sweep(joints[None]).links[0], self._kinematics.links.index
        parents, children = ([index(edge[side]) for edge in edges] for side in (0, 1))
        return poses.relative(links[parents], links[children])


def mounted_frames(robot: Robot, kinematics: Kinematics) -> Any:
    """The tf2_msgs/TFMessage of the TCP and the mounted cameras, without those that the URDF has already."""
    mounts = {name: camera.mount for name, camera in robot.cameras.items()} | {TCP_FRAME: robot.arm.tcp}
    carried = {name: mount.matrix() for name, mount in mounts.items() if mount and name not in kinematics.links}
    edges = [(robot.arm.flange_frame, name) for name in carried]
    return _tf_message(0, edges, np.reshape(list(carried.values()), (-1, 4, 4)))


def _tf_message(stamp: float, edges: Sequence[Edge], placed: np.ndarray) -> Any:
    rows = np.column_stack([placed[:, :3, 3], poses.quaternion_of(placed)]).tolist()
    transforms = [
        new_message(
            "geometry_msgs/TransformStamped",
            header=new_header(stamp, parent),
            child_frame_id=child,
            transform=new_message(
                "geometry_msgs/Transform",
                translation=new_message("geometry_msgs/Vector3", x=x, y=y, z=z),
                rotation=new_message("geometry_msgs/Quaternion", x=qx, y=qy, z=qz, w=qw),
            ),
        )
        for (parent, child), (x, y, z, qx, qy, qz, qw) in zip(edges, rows, strict=True)
    ]
    return new_message("tf2_msgs/TFMessage", transforms=transforms)
