"""Calls a service that needs an idle arm, such as `home`, for an operator who has not stopped the executor yet."""

from collections.abc import Callable
from dataclasses import dataclass

from ami_core.control.executor import State

PATIENCE = 2.0
"""Seconds that the arm has to come to rest. A refusal after that is final."""

OnAnswer = Callable[[bool, str], None]
"""Takes a response's `success` and `message`."""
Call = Callable[[str, OnAnswer], None]
"""Calls a Trigger service by its name, without waiting."""


def ignore_answer(success: bool, message: str) -> None:
    pass


@dataclass
class _Request:
    service: str
    deadline: float
    on_answer: OnAnswer
    in_flight: bool = False


class StopFirst:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._request: _Request | None = None

    def request(self, service: str, now: float, on_answer: OnAnswer) -> None:
        self.cancel()
        self._request = _Request(service, now + PATIENCE, on_answer)
        self._call("stop", ignore_answer)

    def cancel(self) -> None:
        request, self._request = self._request, None
        if request:
            request.on_answer(False, "it was cancelled by a later command")

    def update(self, now: float, executor: State | None) -> None:
        if (request := self._request) is None or request.in_flight:
            return
        is_last = now >= request.deadline

        def on_answer(success: bool, message: str) -> None:
            request.in_flight = False
            if request is self._request and (success or is_last):
                self._request = None
                request.on_answer(success, message)

        if executor is State.IDLE or is_last:
            request.in_flight = True
            self._call(request.service, on_answer)
