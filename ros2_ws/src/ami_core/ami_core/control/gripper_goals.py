"""Reduces a stream of gripper widths to occasional action goals, since each goal pre-empts the one before it."""

from ami_core.robot import Gripper

CLOSE_BELOW, OPEN_ABOVE = 0.6, 0.8
"""A binary gripper's hysteresis thresholds, as fractions of the stroke."""


class GripperGoals:
    def __init__(self, gripper: Gripper) -> None:
        self._gripper = gripper
        self._sent: float | None = None

    def next(self, width: float) -> float | None:
        """The width (m) to send as a new goal, or None if the last goal still applies."""
        gripper = self._gripper
        if gripper.binary:
            if CLOSE_BELOW <= width / gripper.stroke <= OPEN_ABOVE:
                return None
            width = gripper.stroke if width / gripper.stroke > OPEN_ABOVE else gripper.width_map[0][0]
        if self._sent is not None and abs(width - self._sent) <= gripper.deadband:
            return None
        self._sent = width
        return width

    def forget(self) -> None:
        """Send the next width whatever it is, because something else may have moved the gripper."""
        self._sent = None
