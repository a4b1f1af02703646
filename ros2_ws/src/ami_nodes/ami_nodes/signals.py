"""The driver's topics that say whether the arm may move."""

from contextlib import suppress

import numpy as np
from geometry_msgs.msg import WrenchStamped
from std_msgs.msg import Bool, Float64

from ami_core import stamps
from ami_core.motion.interlocks import Interlocks
from ami_nodes import messages
from ami_nodes.node import LATCHED, AmiNode, sensor_qos


def follow_signals(node: AmiNode, into: Interlocks) -> None:
    """The newest reading is dated when it is read: a force sensor's own clock need not be ours."""
    signals = node.robot.signals

    def on_scaling(batch: list[Float64]) -> None:
        into.scaling.add(node.now(), np.array([min(message.data for message in batch)]))

    def on_wrench(batch: list[WrenchStamped]) -> None:
        offset = node.now() - stamps.seconds(batch[-1].header.stamp)
        for message in batch:
            wrench = messages.to_vector(message.wrench.force, message.wrench.torque)
            into.wrench.add(stamps.seconds(message.header.stamp) + offset, wrench)

    if signals.speed_scaling:
        node.inbox.subscribe(Float64, signals.speed_scaling, on_scaling, sensor_qos(10))
    if signals.wrench:
        node.inbox.subscribe(WrenchStamped, signals.wrench, on_wrench, sensor_qos(12))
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
