"""Counts the frames that are missing from a camera's stream."""


class DroppedFrameCounter:
    """Counts by the stamps, at `rate` in Hz. A late frame is followed by an early one, and is not counted."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._last: float | None = None
        self._just_missed = self.missing = 0

    def add(self, stamp: float) -> None:
        periods = 1 if self._last is None else round((stamp - self._last) * self._rate)
        if periods > 0:
            self._just_missed = periods - 1
            self.missing += self._just_missed
        elif self._just_missed:
            self._just_missed, self.missing = self._just_missed - 1, self.missing - 1
        self._last = stamp
