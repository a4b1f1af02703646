"""Reads a WrenchStamped or an Imu message, live or recorded."""

from typing import Any

import numpy as np


def reading(message: Any) -> np.ndarray:
    """(6,): force (N) and torque (N·m), or acceleration (m/s²) and turn rate (rad/s)."""
    if hasattr(message, "wrench"):
        vectors = message.wrench.force, message.wrench.torque
    else:
        vectors = message.linear_acceleration, message.angular_velocity
    return np.array([value for vector in vectors for value in (vector.x, vector.y, vector.z)])
