"""The excitation signal for measuring latencies: a small oscillation of the last joint, and then of the gripper."""

import numpy as np

from ami_core.robot import Gripper

ARM_SECONDS, GRIPPER_SECONDS = 9.0, 7.0
AMPLITUDE = 0.1
"""In radians."""


def latency_excitation(times: np.ndarray, start: np.ndarray, gripper: Gripper) -> tuple[np.ndarray, np.ndarray]:
    """Joints (N, J) and widths (N,) at `times` (s) from the start, around the configuration `start`.

    The joint follows a sum of two sines, so that the cross-correlation has a single clear peak.
    """
    waves = 0.6 * np.sin(2 * np.pi * 0.45 * times) + 0.4 * np.sin(2 * np.pi * 0.8 * times)
    ease = np.clip(np.minimum(times - 0.5, ARM_SECONDS - 0.5 - times), 0, 1)
    joints = np.tile(start, (len(times), 1))
    joints[:, -1] += AMPLITUDE * waves * ease
    depth, frequency = (0.6, 0.3) if gripper.binary else (0.25, 0.5)
    closing = (1 - np.cos(2 * np.pi * frequency * np.maximum(times - ARM_SECONDS, 0))) / 2
    return joints, gripper.stroke * (1 - depth * closing)
