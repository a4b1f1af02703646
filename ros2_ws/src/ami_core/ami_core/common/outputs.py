"""Atomic, exclusive writing of outputs: after a crash, either the old result or the new one is there, complete.

- `publishing_file` and `publishing_folder` wrap the work on a result that is written in one go.
- `claiming` wraps the work on a folder that grows and can be resumed, and `replacing` writes each file in it.
"""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ami_core.common.errors import OUT_OF_SPACE, AmiError
from ami_core.common.locks import SCRATCH_PREFIX, clear_abandoned, lock, scratch_in

READY = ".ami-ready"
"""The subfolder that holds an output's complete new files while they are moved into place."""
NEVER_OVERWRITTEN = "It is never overwritten: choose another --out."

_NOT_CONTENT = (SCRATCH_PREFIX, "lost+found", "System Volume Information", ".Trash", ".DS_Store")
_claimed: set[Path] = set()


@contextmanager
def claiming(folder: Path, resumable: bool = False) -> Iterator[None]:
    """Lock an output folder against other runs, creating it if needed. Do so before reading it or starting slow work.

    A folder created here is removed again if it stays empty, unless it is `resumable` and a write failed. Claims within
    one process may nest.
    """
    real = _real(folder)
    if real in _claimed:
        yield
        return
    if real.exists() and not real.is_dir():
        raise AmiError(f"{folder} exists and is not a folder. Choose a new or empty folder.")
    is_new = not real.exists()
    _make_folder(real, folder)
    try:
        handle = lock(real)
    except (BlockingIOError, FileNotFoundError):
        raise _Busy(folder) from None
    _claimed.add(real)
    try:
        clear_abandoned(real.parent)
        clear_abandoned(real)
        finish_publishing(real)
        yield
    except OSError:
        is_new = is_new and not resumable
        raise
    finally:
        if is_new:
            with suppress(OSError):
                real.rmdir()
        _claimed.remove(real)
        os.close(handle)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. If the block succeeds, that file atomically replaces `path`."""
    real = _real(path)
    if real.exists() and not real.is_file():
        raise AmiError(f"{path} exists and is not a file. Choose another name.")
    with _staging(path, real.parent) as new:
        yield new
        _sync(new)
        with suppress(OSError):  # There may be no old file, or no permissions on this file system.
            shutil.copymode(real, new)
        new.replace(real)
        _sync(real.parent)


@contextmanager
def publishing_file(out: Path, overwrite: bool = False, advice: str = NEVER_OVERWRITTEN) -> Iterator[Path]:
    """Lock `out`, and yield a temporary path to write to. If the block succeeds, that file becomes `out`.

    `overwrite` allows replacing a file that exists now. If another program creates `out` during the work, its file is
    kept, the result is saved under a numbered name, and AmiError says so.
    """
    real = _real(out)
    if overwrite and real.is_file():
        with _staging(out, real.parent, exclusive=True), replacing(out) as new:
            yield new
        return
    with _staging(out, real.parent, exclusive=True) as new:
        if real.exists():
            raise AmiError(f"{out} exists. {advice}")
        yield new
        _sync(new)
        kept, copies = real, 1
        while not _move_if_free(new, kept):
            copies += 1
            kept = real.with_stem(f"{real.stem}_{copies}")
        _sync(real.parent)
    if kept != real:
        raise AmiError(f"another program wrote {out} meanwhile. That file was kept, and this result is {kept}.")


@contextmanager
def publishing_folder(out: Path, replaces: str | None = None, advice: str = NEVER_OVERWRITTEN) -> Iterator[Path]:
    """Claim `out`, and yield an empty folder on its disk. Once the block has succeeded, its files are in `out`.

    `out` must be new or empty, unless `replaces` names the file that marks this kind of output, such as a bundle's
    manifest. Then an older output of that kind is replaced, and all other files stay. Whoever reads such a folder
    calls `finish_publishing` first.
    """
    real = _real(out)
    is_new = not real.exists()
    with claiming(out):
        if not replaces and is_occupied(real):
            raise AmiError(f"{out} exists. {advice}")
        # An existing folder may be a mount point or a shell's working directory, so it is filled and not replaced.
        with _staging(out, real.parent if is_new else real) as new:
            new.mkdir()
            yield new
            for path in (*new.rglob("*"), new):
                _sync(path)
            _require_no_clash(new, out, replacing_own=bool(replaces and (real / replaces).is_file()))
            if is_new and not any(real.iterdir()):
                new.replace(real)
                _sync(real.parent)
            else:
                new.rename(real / READY)
                _sync(real)
                finish_publishing(real)


def finish_publishing(folder: Path) -> None:
    """Move a complete new output into place, if its writer has not done so yet or was killed while it did."""
    ready = folder / READY
    if not ready.is_dir() or ready.is_symlink():
        return
    try:
        handle = lock(ready, wait=True)
    except FileNotFoundError:  # Its writer has just finished.
        return
    try:
        _merge(ready, folder)
    finally:
        os.close(handle)


def is_occupied(folder: Path) -> bool:
    """Whether the path is a file or a folder with content. System entries such as lost+found do not count."""
    if not folder.is_dir():
        return folder.exists()
    return any(not path.name.startswith(_NOT_CONTENT) for path in folder.iterdir())


def require_space(folder: Path, needed: int, advice: str = "Make room, or choose another folder.") -> None:
    """Raise AmiError unless the folder's disk has `needed` bytes free."""
    if (free := shutil.disk_usage(folder).free) < needed:
        raise AmiError(f"{folder} has {format_size(free)} free, and {format_size(needed)} is needed. {advice}")


def format_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


class _Busy(AmiError):
    def __init__(self, out: Path) -> None:
        super().__init__(f"another run of ami is writing to {out}. Wait for it, stop it, or choose another name.")


def _real(path: Path) -> Path:
    """Resolve symbolic links, so that a link is kept and the work is done on its target's disk."""
    return Path(os.path.realpath(path))


def _make_folder(folder: Path, out: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise AmiError(f"{out} cannot be written, because a part of its path is a file. Choose another.") from None


@contextmanager
def _staging(out: Path, folder: Path, exclusive: bool = False) -> Iterator[Path]:
    """Yield an unused path with `out`'s name, hidden in `folder`. A failure to write it is reported under `out`."""
    name = hashlib.sha256(os.fsencode(_real(out).name)).hexdigest()[:16] if exclusive else ""
    _make_folder(folder, out)
    try:
        with ExitStack() as stack:
            try:
                scratch = stack.enter_context(scratch_in(folder, name))
            except BlockingIOError:
                raise _Busy(out) from None
            yield scratch / (out.name if out.name.strip(".") else "out")
    except OSError as error:
        if SCRATCH_PREFIX in str(error.filename) or (error.filename is None and error.errno in OUT_OF_SPACE):
            raise OSError(error.errno, error.strerror, str(out)) from error
        raise


def _move_if_free(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError:  # The name is taken, or the file system has no hard links, as on FAT.
        if os.path.lexists(target):
            return False
        source.rename(target)
    return True


def _require_no_clash(new: Path, out: Path, replacing_own: bool) -> None:
    for path in new.rglob("*"):
        old = out / path.relative_to(new)
        if old.exists() and (old.is_dir() != path.is_dir() or (path.is_file() and not replacing_own)):
            raise AmiError(f"{old} belongs to something else, and is not replaced. Move it, or choose another --out.")


def _merge(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir()):
        if path.is_dir() and (target / path.name).is_symlink():  # What it leads to is not this output's.
            (target / path.name).unlink()
        if path.is_dir() and not path.is_symlink() and (target / path.name).is_dir():
            _merge(path, target / path.name)
        else:
            path.replace(target / path.name)
    _sync(target)
    source.rmdir()


def _sync(path: Path) -> None:
    """`fsync` a file or a folder, so that it survives a power cut."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
            raise
    finally:
        os.close(handle)
