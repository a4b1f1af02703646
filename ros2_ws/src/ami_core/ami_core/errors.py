"""Errors that a user can act on. Commands and nodes print them without a traceback."""

import difflib
from collections.abc import Iterable


class AmiError(Exception):
    """Bad input or a refused request. The message names the cause and the fix."""


class UnknownName(AmiError):
    def __init__(self, kind: str, name: str, choices: Iterable[str]) -> None:
        super().__init__(f"unknown {kind} '{name}'. {suggest(name, choices)}")


def suggest(name: str, choices: Iterable[str]) -> str:
    """The nearest valid name, if one is near, and then all of them."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), valid, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{guess}Valid: {', '.join(valid)}."


def describe(error: AmiError | OSError) -> str:
    """The line that a user reads."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
    return str(error)
