"""Locks that end with their process, however it ends, and scratch folders that are cleared once it has."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = ".ami-partial-"
LOCK_FILE = ".lock"


def lock(path: Path, shared: bool = False, wait: bool = False) -> int:
    """Lock a folder or a `LOCK_FILE`, which is made if need be, and return the descriptor that holds the lock.

    Raises BlockingIOError if another holds it, and FileNotFoundError if it was deleted meanwhile. On NFS, only a
    file's lock is seen by other hosts.
    """
    handle = os.open(path, os.O_RDWR | os.O_CREAT if path.name == LOCK_FILE else os.O_RDONLY, 0o666)
    try:
        fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        if not os.path.samestat(os.fstat(handle), path.stat()):
            raise FileNotFoundError(path)
    except BaseException:
        os.close(handle)
        raise
    return handle


@contextmanager
def scratch_in(folder: Path, name: str = "") -> Iterator[Path]:
    """Yield a hidden folder that is deleted afterwards or, if this process dies, by the next to work there.

    A `name` has one holder at a time, and any other gets BlockingIOError.
    """
    clear_abandoned(folder)
    while True:
        scratch = folder / f"{SCRATCH_PREFIX}{name or secrets.token_hex(8)}"
        scratch.mkdir(exist_ok=True)
        try:
            handle = lock(scratch / LOCK_FILE, wait=not name)
            break
        except FileNotFoundError:  # Another process cleared it before it was locked.
            continue
    try:
        yield scratch
    finally:
        _delete(scratch, handle)


def clear_abandoned(folder: Path) -> None:
    """Delete the scratch folders whose processes have ended."""
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if not scratch.is_symlink():
                _delete(scratch, lock(scratch / LOCK_FILE))


def _delete(scratch: Path, handle: int) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.close(handle)
    with suppress(OSError):  # NFS keeps the folder while its lock file is open.
        scratch.rmdir()
