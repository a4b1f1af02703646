"""A gripper whose controller takes the joint's position on a std_msgs/Float64MultiArray topic."""

from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from ami_core.common.errors import AmiError
from ami_core.robot import Gripper
from ami_nodes.grippers.client import GripperClient


class TopicGripper(GripperClient):
    def __init__(self, node: Node, gripper: Gripper) -> None:
        self._gripper = gripper
        self._publisher = node.create_publisher(Float64MultiArray, str(gripper.command_topic), 1)

    def connect(self) -> None:
        if not self._publisher.get_subscription_count():
            raise AmiError(f"nothing listens on {self._gripper.command_topic}. Start the gripper's controller.")

    def send(self, width: float) -> float | None:
        self._publisher.publish(Float64MultiArray(data=[self._gripper.to_joint(width)]))
        return width
