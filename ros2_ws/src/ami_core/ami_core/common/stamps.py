"""Converts between seconds and ROS times or durations."""

from typing import Protocol


class Stamp(Protocol):
    sec: int
    nanosec: int


def split(seconds: float) -> dict[str, int]:
    """The `sec` and `nanosec` fields of a time, rounded to a microsecond.

    A float holds a present-day Unix time no more finely, and the rounding keeps times on the plan's grid exact.
    """
    whole, microseconds = divmod(round(seconds * 1e6), 1_000_000)
    return {"sec": whole, "nanosec": microseconds * 1000}


def seconds(stamp: Stamp) -> float:
    return stamp.sec + stamp.nanosec * 1e-9
