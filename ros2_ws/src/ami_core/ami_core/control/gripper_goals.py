"""Thins a stream of gripper widths to the goals that an action server should get. Each goal pre-empts the last."""

from ami_core.robot import Gripper

CLOSE_BELOW, OPEN_ABOVE = 0.6, 0.8
"""Shares of the stroke at which a binary gripper switches."""


class GripperGoals:
    def __init__(self, gripper: Gripper) -> None:
        self._gripper = gripper
        self._sent: float | None = None

    def next(self, width: float) -> float | None:
        """The width to send, or None if the last goal stands."""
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
        """Something else may have moved the gripper since, so the next width is sent whatever it is."""
        self._sent = None
