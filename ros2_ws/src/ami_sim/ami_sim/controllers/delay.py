"""Latency, as cables, capture cards and drivers add it."""

from collections import deque
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


class Delays(NamedTuple):
    """Seconds, on top of the servos' own lag."""

    camera: float = 0.0
    arm: float = 0.0
    gripper: float = 0.0


class DelayLine(Generic[Item]):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._items: deque[tuple[float, Item]] = deque()

    def put(self, now: float, item: Item) -> None:
        self._items.append((now, item))

    def take(self, now: float) -> list[Item]:
        """Remove and return the items whose delay has passed, oldest first."""
        due = []
        while self._items and self._items[0][0] + self.seconds <= now + 1e-6:
            due.append(self._items.popleft()[1])
        return due
