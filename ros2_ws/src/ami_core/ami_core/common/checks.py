"""The result of one check of `ami doctor`."""

from collections.abc import Callable
from typing import NamedTuple

from ami_core.common.errors import AmiError, describe

WARNING = "warning: "
"""The prefix of the detail of a check that passed with a warning."""


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


def check(name: str, test: Callable[[], str]) -> Check:
    """Run `test`, which returns a description of what it found, or raises the error that a real run would end in."""
    try:
        return Check(name, True, test())
    except (AmiError, OSError) as error:
        return Check(name, False, describe(error))
