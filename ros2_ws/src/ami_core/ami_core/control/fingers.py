"""Whether the gripper's fingers follow their commands."""

from ami_core.robot import Gripper

PATIENCE = 1.0
"""Beyond the gripper's latency, the time in which commanded fingers must begin to move."""
FAR, MOVED = 0.01, 0.001
"""In metres: fingers are far from their command, or have moved."""


class FingerWatch:
    def __init__(self, gripper: Gripper) -> None:
        self._gripper, self._far = gripper, max(FAR, 2 * gripper.deadband)
        self._commanded: float | None = None
        self._stuck: tuple[float, float] | None = None
        """Since when, and at what width."""

    def command(self, width: float | None) -> None:
        """None forgets the last one: something else may move an idle gripper."""
        self._commanded = width

    def is_open(self, width: float) -> bool:
        return width > self._gripper.stroke - 2 * MOVED

    def is_near_open(self, width: float) -> bool:
        return width >= self._gripper.stroke - self._far

    def problem(self, now: float, width: float) -> str | None:
        """Fingers that have closed part of the way and stopped hold an object, which is no problem."""
        gripper, commanded, far = self._gripper, self._commanded, self._far
        if commanded is None or not (commanded > width + far or (commanded < width - far and self.is_open(width))):
            self._stuck = None
        elif self._stuck is None or abs(width - self._stuck[1]) > MOVED or now < self._stuck[0]:
            self._stuck = now, width
        elif now - self._stuck[0] > gripper.latency + PATIENCE:
            self._commanded = self._stuck = None
            return (
                f"the gripper does not follow: it stays at {1000 * width:.0f} mm, and was sent to "
                f"{1000 * commanded:.0f} mm. Check its power, and that its controller is active."
            )
        return None
