"""Progress and notes on standard error: a bar on a terminal, a line now and then in a log."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import rich.console
import rich.progress

LOG_PERIOD = 30.0

Item = TypeVar("Item")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(items: Iterable[Item], label: str, total: int, done: int = 0) -> Iterator[Item]:
    if sys.stderr.isatty():
        console = rich.console.Console(stderr=True)
        yield from rich.progress.track(items, label, total, completed=done, console=console)
        return
    logged = began = time.monotonic()
    for count, item in enumerate(items, done + 1):
        yield item
        if time.monotonic() - logged > LOG_PERIOD:
            logged = time.monotonic()
            left = (logged - began) / (count - done) * max(total - count, 0)
            say(f"{label}: {count} of {total}, about {math.ceil(left / 60)} min left")
