"""The on-disk cache of everything that can be recomputed. It has one size budget, and is always safe to delete.

An entry is a folder, KIND/KEY, whose key is a hash of its inputs. A process keeps a shared lock on each entry that it
opens until it exits, and locked entries are never evicted.
"""

import hashlib
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ami_core.common.errors import OUT_OF_SPACE, AmiError, warn
from ami_core.common.locks import LOCK_FILE, SCRATCH_PREFIX, clear_abandoned, lock, scratch_in
from ami_core.common.outputs import format_size, publishing_folder, replacing, require_space

KINDS = {
    "samples": "training samples",
    "latents": "embeddings of those samples",
    "digests": "hashes of datasets",
    "depth": "exported depth models",
    "tensorrt": "TensorRT engines",
    "urdf": "robot descriptions from a topic",
}
BUDGET_VARIABLE, DEFAULT_BUDGET_GB = "AMI_CACHE_GB", 20
SPARE_BYTES = 200 << 20
"""Disk space that the cache leaves free for checkpoints and recordings. On a small disk it is a twentieth instead."""

_EVICTED_LAST = ("depth", "tensorrt", "urdf")
"""These entries are small and slow to rebuild: a robot waits minutes for a TensorRT engine."""
_ADVICE = "Make room, or set XDG_CACHE_HOME to a folder on a larger disk."
_held: dict[Path, int] = {}

Value = TypeVar("Value")


@dataclass(frozen=True)
class Entry:
    kind: str
    path: Path
    size: int
    used_at: float


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "ami"


def budget() -> int:
    """The cache's size limit, in bytes."""
    text = os.environ.get(BUDGET_VARIABLE) or DEFAULT_BUDGET_GB
    with suppress(ValueError):
        if 0 <= float(text) * 1e9 < math.inf:
            return round(float(text) * 1e9)
    raise AmiError(f"{BUDGET_VARIABLE} is '{text}'. Give a number of gigabytes, such as 50 or 0.5.")


def cached(kind: str, key: str, build: Callable[[Path], object], read: Callable[[Path], Value], size: int = 0) -> Value:
    """Return `read(folder)` of an entry. If it is absent or damaged, `build` first fills an empty folder.

    `read` signals damage by raising OSError, ValueError or AmiError. `size` is the expected size in bytes. A `build`
    that only learns the size as it goes calls `make_room` itself.
    """
    folder = cache_root() / kind / key
    with suppress(OSError, ValueError, AmiError):
        _hold(folder)
        return read(folder)
    make_room(size)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(folder.parent) as scratch, _naming_a_full_disk():
        with publishing_folder(scratch / key) as new:
            build(new)
        with suppress(OSError, ValueError, AmiError):  # Another run may have built the same meanwhile.
            _hold(folder)
            return read(folder)
        discard(folder)
        _hold(scratch / key)
        _held[folder] = _held.pop(scratch / key)
        with suppress(OSError):  # As above. If it failed for another reason, `read` says so.
            (scratch / key).rename(folder)
    make_room(0)
    return read(folder)


def reserve(kind: str, key: str, size: int = 0) -> Path:
    """Create and lock an entry for a library that writes its own files, such as TensorRT. `discard` it if damaged."""
    folder = cache_root() / kind / key
    if not folder.is_dir():
        make_room(size)
        folder.mkdir(parents=True, exist_ok=True)
    _hold(folder)
    return folder


def discard(path: Path) -> None:
    """Delete an entry. It is renamed first, so that no process finds it half deleted."""
    if path in _held:
        os.close(_held.pop(path))
    if os.path.lexists(path):
        with scratch_in(path.parent) as scratch, suppress(FileNotFoundError):
            path.rename(scratch / "discarded")


def make_room(size: int, written: int = 0) -> None:
    """Evict the least recently used entries until `size` more bytes fit the budget and the disk.

    `written` is the size so far of the entry being built. Entries in use are kept even if they exceed the budget.
    """
    found, root = entries(), cache_root()
    require_room(size, found)
    total, free, needed = sum(entry.size for entry in found), shutil.disk_usage(root).free, _with_spare(size)
    for entry in sorted(found, key=lambda entry: (entry.kind in _EVICTED_LAST, entry.used_at)):
        over_budget = total + size + written > budget()
        if entry.kind in _EVICTED_LAST:  # They do not make way for a dataset that is over the budget by itself.
            over_budget = sum(e.size for e in found if e.kind in _EVICTED_LAST and e.path.exists()) > budget()
        if (over_budget or free < needed) and evict(entry):
            total, free = total - entry.size, free + entry.size
    require_space(root, needed, _ADVICE)
    if total + size + written > budget():
        warn(
            f"what is in use now takes more than the cache's budget of {format_size(budget())}. It is kept until "
            f"something else is cached. {BUDGET_VARIABLE} sets the budget."
        )


def require_room(size: int, found: Sequence[Entry] | None = None) -> None:
    """Refuse if `size` more bytes would not fit on the disk even with every entry deleted."""
    cache_root().mkdir(parents=True, exist_ok=True)
    deletable = sum(entry.size for entry in (entries() if found is None else found) if entry.path not in _held)
    if _with_spare(size) > shutil.disk_usage(cache_root()).free + deletable:
        require_space(cache_root(), _with_spare(size), _ADVICE)


def entries() -> list[Entry]:
    """List the cache, and delete the scratch folders of processes that have died."""
    found = []
    for kind in KINDS:
        folder = cache_root() / kind
        clear_abandoned(folder)
        for path in folder.glob("*"):
            with suppress(FileNotFoundError):
                if not path.name.startswith(SCRATCH_PREFIX):
                    found.append(Entry(kind, path, _size_of(path), path.lstat().st_mtime))
    return [entry for entry in found if not (_is_unlocked_leftover(entry) and evict(entry))]


def evict(entry: Entry) -> bool:
    """Delete an entry unless a running process has locked it. Returns whether it is gone."""
    if entry.path in _held:
        return False
    try:
        is_folder = entry.path.is_dir() and not entry.path.is_symlink()
        handle = lock(entry.path / LOCK_FILE) if is_folder else None
    except OSError:
        return not entry.path.exists()
    try:
        discard(entry.path)
    finally:
        if handle is not None:
            os.close(handle)
    return True


def content_digest(paths: Sequence[Path]) -> str:
    """The SHA-256 of these files' sizes and bytes. It is cached until one of them is modified or moved."""

    def compute() -> str:
        digest = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                digest.update(os.fstat(file.fileno()).st_size.to_bytes(8, "big"))
                while block := file.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    stats = [path.stat() for path in paths]
    if any(time.time() - stat.st_ctime < 3 for stat in stats):  # A change within one tick of its clock would not show.
        return compute()
    marks = [(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    memo = cache_root() / "digests" / hashlib.sha256(repr((paths, marks)).encode()).hexdigest()[:24]
    with suppress(OSError, ValueError):
        if len(remembered := bytes.fromhex(memo.read_text())) == 32:
            return remembered.hex()
    found = compute()
    with suppress(OSError), replacing(memo) as new:
        new.write_text(found)
    return found


def _hold(folder: Path) -> None:
    handle = lock(folder / LOCK_FILE, shared=True, wait=True)
    if folder in _held:
        os.close(_held[folder])
    _held[folder] = handle
    os.utime(folder)


def _with_spare(size: int) -> int:
    return size and size + min(SPARE_BYTES, shutil.disk_usage(cache_root()).total // 20)


def _size_of(path: Path) -> int:
    return sum(each.lstat().st_size for each in (path, *path.rglob("*")) if each.is_file())


def _is_unlocked_leftover(entry: Entry) -> bool:
    """Whether this is a scratch folder of version 0.1, which took no locks, and is over a day old."""
    return entry.path.name.startswith(("tmp", ".")) and time.time() - entry.used_at > 24 * 3600


@contextmanager
def _naming_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in OUT_OF_SPACE:
            raise AmiError(f"the cache in {cache_root()} cannot be written: {error.strerror}. {_ADVICE}") from None
        raise
