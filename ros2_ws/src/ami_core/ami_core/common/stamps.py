"""Seconds as ROS stamps and durations, and back."""

from typing import Protocol


class Stamp(Protocol):
    sec: int
    nanosec: int


def split(seconds: float) -> dict[str, int]:
    """Rounded to a microsecond: a float cannot hold today's date any finer, and the plan's grid must be exact."""
    whole, microseconds = divmod(round(seconds * 1e6), 1_000_000)
    return {"sec": whole, "nanosec": microseconds * 1000}


def seconds(stamp: Stamp) -> float:
    return stamp.sec + stamp.nanosec * 1e-9
