"""Errors that a user can act on. Commands and nodes print them without a traceback."""

import difflib
import errno
import os
import sys
import zlib
from collections.abc import Iterable

OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
WARNED = "AMI_WARNED"
"""An environment variable with a checksum of each warning printed, so that child processes do not repeat it."""


class AmiError(Exception):
    """Bad input or a refused request. The message names the cause and the fix."""


class UnknownName(AmiError):
    def __init__(self, kind: str, name: str, choices: Iterable[str]) -> None:
        super().__init__(f"unknown {kind} '{name}'. {suggest(name, choices)}")


def suggest(name: str, choices: Iterable[str]) -> str:
    """A hint for a misspelt name: the closest match, if there is one, and then the valid names."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), valid, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{guess}Valid: {', '.join(valid) or 'none'}."


def describe(error: AmiError | OSError) -> str:
    """An error as one line for the user, with advice added to an OSError."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
    if isinstance(error, OSError) and error.errno in OUT_OF_SPACE:
        return f"a file could not be written: {error.strerror}. Make room on the disk, and run the command again."
    return str(error)


def warn(message: str) -> None:
    """Print a warning to standard error, once for this process and the processes that it starts afterwards."""
    given, mark = os.environ.get(WARNED, "").split(), f"{zlib.crc32(ascii(message).encode()):x}"
    if mark not in given:
        os.environ[WARNED] = " ".join([*given[-999:], mark])
        print(f"warning: {message}", file=sys.stderr, flush=True)
