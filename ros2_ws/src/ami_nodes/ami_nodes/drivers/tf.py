"""Adds the TCP and the mounted cameras to the TF tree of the robot's driver."""

from ami_core.common import topics
from ami_core.recording.schemas import serialise
from ami_core.recording.transforms import mounted_frames
from ami_core.robot.kinematics import Kinematics
from ami_nodes.common.node import LATCHED, AmiNode


def publish_mounted_frames(node: AmiNode, kinematics: Kinematics) -> None:
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError:  # Every distribution has it. The wheels do not, and nothing among them could listen.
        return
    publisher = node.create_publisher(TFMessage, topics.TF_STATIC, LATCHED)
    publisher.publish(serialise(mounted_frames(node.robot, kinematics))[1])
