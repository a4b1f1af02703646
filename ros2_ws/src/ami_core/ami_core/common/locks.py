"""File locks that the kernel releases when their process dies, and scratch folders that are cleaned up after it."""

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
    """`flock` a folder or a `LOCK_FILE`, which is created if absent. Closing the returned descriptor unlocks it.

    Raises BlockingIOError if another process holds the lock, and FileNotFoundError if the path was deleted meanwhile.
    On NFS, other hosts see only the lock of a file, not of a folder.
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
    """Yield a hidden temporary folder inside `folder`. If this process dies, the next one to work there deletes it.

    A `name` makes it exclusive: a second caller with the same name gets BlockingIOError.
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
