"""Detects a gripper that does not follow its commands."""

from ami_core.robot import Gripper

RESPONSE_TIMEOUT = 1.0
"""Seconds, beyond the gripper's latency, within which commanded fingers must start to move."""
FAR, MOVED = 0.01, 0.001
"""Metres: the least width error that counts as not having arrived, and the least change that counts as motion."""


class FingerWatch:
    def __init__(self, gripper: Gripper) -> None:
        self._gripper, self._far = gripper, max(FAR, 2 * gripper.deadband)
        self._commanded: float | None = None
        self._stuck: tuple[float, float] | None = None
        """The time since which the fingers have not moved, and their width."""

    def command(self, width: float | None) -> None:
        """Record the commanded width (m). None suspends the check, since something else may move an idle gripper."""
        self._commanded = width

    def is_open(self, width: float) -> bool:
        return width > self._gripper.stroke - 2 * MOVED

    def is_near_open(self, width: float) -> bool:
        return width >= self._gripper.stroke - self._far

    def problem(self, now: float, width: float) -> str | None:
        """The fault's text if the fingers are stuck, or None.

        Stopping part-way while closing is a grasp, not a fault.
        """
        gripper, commanded, far = self._gripper, self._commanded, self._far
        if commanded is None or not (commanded > width + far or (commanded < width - far and self.is_open(width))):
            self._stuck = None
        elif self._stuck is None or abs(width - self._stuck[1]) > MOVED or now < self._stuck[0]:
            self._stuck = now, width
        elif now - self._stuck[0] > gripper.latency + RESPONSE_TIMEOUT:
            self._commanded = self._stuck = None
            return (
                f"the gripper does not follow: it stays at {1000 * width:.0f} mm, and was sent to "
                f"{1000 * commanded:.0f} mm. Check its power, and that its controller is active."
            )
        return None
