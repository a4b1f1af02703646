"""One line of `ami doctor`."""

from collections.abc import Callable
from typing import NamedTuple

from ami_core.common.errors import AmiError, describe

WARNING = "warning: "
"""The detail of a check that passed, and should be read all the same, begins with this."""


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


def check(name: str, test: Callable[[], str]) -> Check:
    """A test returns what it found, or raises the error that a run would end in."""
    try:
        return Check(name, True, test())
    except (AmiError, OSError) as error:
        return Check(name, False, describe(error))
