"""The two ends of a stream of images and small messages: `stream_ends.py SIZE` sends, and with no size it listens."""

import sys
import time
from contextlib import suppress

import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

rclpy.init()
node, qos = rclpy.create_node("end"), QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
if sys.argv[1:]:
    images, states = (node.create_publisher(String, topic, qos) for topic in ("pictures", "states"))
    while True:
        images.publish(String(data=f"{time.time()} ".ljust(int(sys.argv[1]))))
        for _ in range(6):
            states.publish(String(data=" " * 200))
            time.sleep(0.005)
node.create_subscription(String, "pictures", lambda message: print(message.data.split()[0], flush=True), qos)
node.create_subscription(String, "states", lambda _: None, qos)
print(0, flush=True)
with suppress(KeyboardInterrupt):
    rclpy.spin(node)
