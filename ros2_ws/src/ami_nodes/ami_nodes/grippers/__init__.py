"""Clients of gripper drivers, one a file. A new one subclasses `GripperClient`, and is chosen in `open_gripper`."""

from rclpy.node import Node

from ami_core.robot import Gripper
from ami_nodes.grippers.action import ActionGripper
from ami_nodes.grippers.client import GripperClient
from ami_nodes.grippers.topic import TopicGripper


def open_gripper(node: Node, gripper: Gripper) -> GripperClient:
    return ActionGripper(node, gripper) if gripper.action else TopicGripper(node, gripper)
