"""What the executor node needs of a gripper's driver."""

from abc import ABC, abstractmethod


class GripperClient(ABC):
    has_finished = True
    """Whether the driver has finished the last command. True for a driver that does not report it."""

    @abstractmethod
    def connect(self) -> None:
        """Raise an AmiError unless the driver is listening."""

    @abstractmethod
    def send(self, width: float) -> float | None:
        """Command an opening in metres. Returns the width that was sent, or None if nothing was."""

    def problem(self) -> str | None:
        """A failure that the driver has reported since the last call."""
        return None
