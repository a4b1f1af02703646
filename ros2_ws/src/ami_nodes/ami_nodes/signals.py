"""The driver's topics that say whether the arm may move, and what it feels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import Imu
from std_msgs.msg import Bool, Float64

from ami_core import stamps
from ami_core.motion.interlocks import Interlocks
from ami_core.sensors import reading
from ami_nodes.node import LATCHED, AmiNode, sensor_qos


def follow_sensor(node: AmiNode, name: str, add: Callable[[float, np.ndarray], None], backlog: int) -> None:
    """If the robot has it. The newest reading is dated when it is read: a sensor's own clock need not be ours."""

    def on_batch(batch: list[Any]) -> None:
        offset = node.now() - stamps.seconds(batch[-1].header.stamp)
        for message in batch:
            add(stamps.seconds(message.header.stamp) + offset, reading(message))

    if topic := getattr(node.robot.signals, name):
        node.inbox.subscribe({"wrench": WrenchStamped, "imu": Imu}[name], topic, on_batch, sensor_qos(backlog))


def follow_signals(node: AmiNode, into: Interlocks) -> None:
    signals = node.robot.signals

    def on_scaling(batch: list[Float64]) -> None:
        into.scaling.add(node.now(), np.array([min(message.data for message in batch)]))

    if signals.speed_scaling:
        node.inbox.subscribe(Float64, signals.speed_scaling, on_scaling, sensor_qos(10))
    follow_sensor(node, "wrench", into.wrench.add, backlog=12)
    if signals.program_running:
        node.create_subscription(
            Bool, signals.program_running, lambda m: setattr(into, "program_running", m.data), LATCHED
        )
    if signals.safety_mode:
        with suppress(ImportError):  # The mode only names the cause: every safety stop also drops the scaling to 0.
            from ur_dashboard_msgs.msg import SafetyMode

            node.create_subscription(
                SafetyMode, signals.safety_mode, lambda m: setattr(into, "safety_mode", m.mode), LATCHED
            )
