"""A force sensor's or an IMU's message, live or recorded, as two vectors of three axes."""

from typing import Any

import numpy as np


def reading(message: Any) -> np.ndarray:
    if hasattr(message, "wrench"):
        vectors = message.wrench.force, message.wrench.torque
    else:
        vectors = message.linear_acceleration, message.angular_velocity
    return np.array([value for vector in vectors for value in (vector.x, vector.y, vector.z)])
