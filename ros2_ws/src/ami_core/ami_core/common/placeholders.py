"""Detects what an incomplete download leaves in place of data: empty files, broken links and Git LFS pointers."""

from pathlib import Path

from ami_core.common.errors import AmiError

_LFS_HEAD = b"version https://git-lfs"


class LfsPointer(AmiError):
    def __init__(self, name: object) -> None:
        super().__init__(f"{name} is a Git LFS pointer, not the file itself. Install Git LFS and run: git lfs pull")


def refuse_pointer(head: bytes, name: object) -> None:
    """Raise if a file that begins with `head` is a Git LFS pointer."""
    if head.startswith(_LFS_HEAD):
        raise LfsPointer(name)


def require_content(path: Path) -> None:
    """Raise if the file is absent, empty, a link to nothing or a Git LFS pointer."""
    if path.is_symlink() and not path.exists():
        raise AmiError(f"{path} is a link to {path.readlink()}, which is missing. Copy the files, not links to them.")
    if not path.is_file():
        raise AmiError(f"{path} is missing. Download or copy it again.")
    with path.open("rb") as file:
        head = file.read(len(_LFS_HEAD))
    if not head:
        raise AmiError(f"{path} is empty. Download or copy it again, or remove it.")
    refuse_pointer(head, path)
