"""Subscriptions to the arm driver's safety signals, its controller's state, and the wrench and IMU sensors."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import Imu
from std_msgs.msg import Bool, Float64

from ami_core.common import stamps
from ami_core.control.interlocks import Interlocks
from ami_core.control.tracking import Tracking
from ami_core.robot.joint_states import CONFIRMING_SAMPLES, pick
from ami_core.sensors.force_and_imu import reading
from ami_nodes.common.node import LATCHED, AmiNode, sensor_qos


def follow_sensor(node: AmiNode, name: str, add: Callable[[float, np.ndarray], None], backlog: int) -> None:
    """Subscribe to a sensor, if the robot has it. Readings are restamped on our clock, since its own may differ."""

    def on_batch(batch: list[Any]) -> None:
        offset = node.now() - stamps.seconds(batch[-1].header.stamp)
        for message in batch:
            add(stamps.seconds(message.header.stamp) + offset, reading(message))

    if topic := getattr(node.robot.signals, name):
        node.inbox.subscribe({"wrench": WrenchStamped, "imu": Imu}[name], topic, on_batch, sensor_qos(backlog))


def follow_controller(node: AmiNode, into: Tracking) -> str | None:
    """Read the trajectory controller's own command. It returns the topic, or None without control_msgs."""
    try:
        from control_msgs.msg import JointTrajectoryControllerState
    except ImportError:
        return None

    def on_batch(batch: list[Any]) -> None:
        for message in batch:
            names, reference = message.joint_names, message.reference
            positions = pick(node.robot.arm.joints, names, reference.positions)
            velocities = pick(node.robot.arm.joints, names, reference.velocities or [0.0] * len(names))
            if positions is not None and velocities is not None:
                into.controller.add(stamps.seconds(message.header.stamp), np.concatenate([positions, velocities]))

    topic = f"{owner_of(node, node.robot.arm.trajectory_topic)}/controller_state"
    node.inbox.subscribe(JointTrajectoryControllerState, topic, on_batch, sensor_qos(CONFIRMING_SAMPLES))
    return topic


def owner_of(node: AmiNode, topic: str) -> str:
    """The full name of the node that a private topic or action, such as `~/gripper_cmd`, belongs to."""
    return node.resolve_topic_name(topic).rpartition("/")[0]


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
