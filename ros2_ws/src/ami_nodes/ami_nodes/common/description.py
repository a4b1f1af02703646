"""The URDF that a driver publishes, which holds the arm's factory calibration."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from ami_core.common.caches import reserve
from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.robot import Arm

WAIT_SECONDS = 10.0
DESCRIPTION_QOS = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def fetch_urdf(node: Node, spin: Callable[[float], None], arm: Arm, seconds: float = WAIT_SECONDS) -> Path:
    """Wait for the URDF, and cache it in a file. A gripper's driver may publish one too, so it must name our joints."""
    heard: list[str] = []
    subscription = node.create_subscription(String, str(arm.urdf), lambda m: heard.append(m.data), DESCRIPTION_QOS)
    deadline = time.monotonic() + seconds
    while not (ours := [text for text in heard if all(joint in text for joint in arm.joints)]):
        if time.monotonic() > deadline:
            cause = (
                f"the URDF on {arm.urdf_topic} lacks some of arm.joints" if heard else f"no URDF is on {arm.urdf_topic}"
            )
            raise AmiError(f"{cause}. Start the arm's driver first, and check the joint names and ROS_DOMAIN_ID.")
        spin(0.05)
    node.destroy_subscription(subscription)
    path = reserve("urdf", hashlib.sha256(ours[0].encode()).hexdigest()[:16]) / "robot_description.urdf"
    with replacing(path) as temporary:
        temporary.write_text(ours[0], encoding="utf-8")
    return path
