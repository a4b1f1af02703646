"""The base class of camera sources, and the thread that keeps only a source's newest frame."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ami_core.common.errors import AmiError

RETRY_SECONDS = 0.5


class SourceLost(AmiError):
    """The device is unplugged or silent. It is worth opening again."""


@dataclass(frozen=True)
class Capture:
    image: np.ndarray
    received: float
    """Seconds on the monotonic clock."""
    depth: np.ndarray | None = None
    """Metres along the optical axis for each of the image's pixels, NaN where unknown."""


class Source(ABC):
    @abstractmethod
    def read(self) -> Capture:
        """Wait for the next frame, opening the source first if need be."""

    @abstractmethod
    def close(self) -> None: ...


class FrameGrabber:
    """Reads as fast as frames come, so that none waits in a driver's queue, and reconnects after a loss."""

    def __init__(self, source: Source, on_frame: Callable[[], None]) -> None:
        self.problem: AmiError | None = None
        self._source, self._on_frame = source, on_frame
        self._newest: list[Capture] = []
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def pop(self) -> Capture | None:
        """Remove and return the newest frame, or None if there is no new one."""
        return self._newest.pop() if self._newest else None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=2)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._newest[:] = [self._source.read()]
                self.problem = None
            except AmiError as error:
                self.problem = error
                self._source.close()
                time.sleep(RETRY_SECONDS)
            if not self._closing.is_set():
                self._on_frame()
        self._source.close()
