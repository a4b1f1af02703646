"""Lets one browser steer at a time, and turns its keys into the axes and buttons of Joy messages."""

import threading
from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, Field, StrictBool

from ami_core.common.errors import AmiError

HOLD_SECONDS = 1.0
"""How long a browser keeps the lock after its last message. It is well over the input's limit of silence."""


class Keys(BaseModel):
    browser: str = Field(min_length=1, max_length=64)
    """A page picks a new one each time that it loads."""
    axes: list[Annotated[float, Field(ge=-1, le=1, allow_inf_nan=False)]] = Field(min_length=6, max_length=6)
    held: StrictBool
    gripper: StrictBool


class SteeringLock:
    def __init__(self, publish: Callable[[list[float], list[int]], None]) -> None:
        self._publish, self._mutex = publish, threading.Lock()
        self._browser, self._heard_at = "", -HOLD_SECONDS

    def holder(self, now: float) -> str:
        """The browser that has the lock, or an empty text."""
        return self._browser if now - self._heard_at < HOLD_SECONDS else ""

    def send(self, keys: Keys, now: float) -> None:
        with self._mutex:
            if self.holder(now) not in ("", keys.browser):
                if keys.held:
                    raise AmiError("another browser is steering. Press Space again once it has let go.")
                return
            if keys.browser != self._browser:  # The last one may have vanished with its dead-man key down.
                self._publish([0.0] * 6, [0, 0])
            self._browser, self._heard_at = keys.browser, now
            self._publish(keys.axes, [int(keys.held), int(keys.gripper)])
