"""An inbox on a host that is too slow for its topics, with a clock that only the reading advances."""

from collections import deque
from unittest.mock import MagicMock, Mock

from ami_nodes.common.inbox import Inbox

RATE, DEPTH = 500, 300


class SlowHost:
    """Each message is its own stamp, and takes `cost` seconds to handle. One second's worth is waiting."""

    def __init__(self, monkeypatch, cost):
        self.now, self.sent, self.queue, self.read, self._cost = 1.0, 0, deque(maxlen=DEPTH), [], cost
        monkeypatch.setattr("ami_nodes.common.inbox.time", Mock(monotonic=lambda: self.now))
        subscription = Mock(handle=MagicMock(take_message=self._take), qos_profile=Mock(depth=DEPTH))
        self.inbox = Inbox(Mock(create_subscription=lambda *_, **__: subscription))
        self.inbox.subscribe(float, "stamps", self._handle, DEPTH)

    def _take(self, *_):
        assert self.now < 60, "the reading never ends"
        self.now += self._cost / 2
        while self.sent / RATE <= self.now:
            self.queue.append((self.sent / RATE, {}))
            self.sent += 1
        return self.queue.popleft() if self.queue else None

    def _handle(self, batch):
        self.read += batch
        self.now += len(batch) * self._cost / 2


def test_the_time_spent_on_a_backlog_does_not_leave_the_newest_message_stale(monkeypatch):
    host = SlowHost(monkeypatch, cost=0.001)
    host.inbox.drain()
    assert host.now - host.read[-1] < 0.03


def test_a_flood_does_not_hold_the_reader_for_ever(monkeypatch):
    host = SlowHost(monkeypatch, cost=0.01)
    host.inbox.drain()
    assert host.read == sorted(host.read) and host.queue


def test_a_closed_inbox_reads_nothing(monkeypatch):
    host = SlowHost(monkeypatch, cost=0)
    host.inbox.close()
    host.inbox.drain()
    assert not host.read
