"""Fast topics, read in batches when they are needed.

rclpy spends most of a millisecond on each message that wakes a node, and a UR sends a thousand a second.
"""

import time
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile

MAX_READINGS = 3
LONG_READING = 0.03
"""In seconds."""


class _NeverRun(CallbackGroup):
    """An executor does not wait for what it may not run."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    def __init__(self, node: Node) -> None:
        self._node, self._group = node, _NeverRun()
        self._readers: list[tuple[Any, Callable[[list[Any]], None], bool]] = []

    def subscribe(
        self,
        kind: Any,
        topic: str,
        on_batch: Callable[[list[Any]], None],
        qos: QoSProfile | int,
        raw: bool = False,
        with_info: bool = False,
    ) -> None:
        subscription = self._node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._group, raw=raw
        )
        self._readers.append((subscription, on_batch, with_info))

    def drain(self) -> None:
        """Read what has arrived, and again if that took long: the time spent on a backlog would pass for staleness."""
        for _ in range(MAX_READINGS):
            began = time.monotonic()
            self._read()
            if time.monotonic() - began < LONG_READING:
                break

    def close(self) -> None:
        """Stop receiving every topic."""
        while self._readers:
            self._node.destroy_subscription(self._readers.pop()[0])

    def _read(self) -> None:
        """It takes two queues' worth of a topic at most, so it returns even if messages come faster than it reads."""
        for subscription, on_batch, with_info in self._readers:
            batch: list[Any] = []
            handle, most = subscription.handle, 2 * subscription.qos_profile.depth
            with handle:
                while len(batch) < most and (taken := handle.take_message(subscription.msg_type, subscription.raw)):
                    batch.append(taken if with_info else taken[0])
            if batch:
                on_batch(batch)
