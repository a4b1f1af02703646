"""Reads untrusted .npz files: nothing is unpickled, and the size is checked before anything is unpacked."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ami_core.common.errors import AmiError


def read_npz(path: Path, names: Sequence[str], max_bytes: int) -> dict[str, np.ndarray] | None:
    """The named arrays, or None if the file is damaged or lacks one. Raises if it unpacks to over `max_bytes`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) <= max_bytes:
                with np.load(path, allow_pickle=False) as arrays:
                    found = {name: arrays[name] for name in names}
                return found if all(isinstance(array, np.ndarray) for array in found.values()) else None
    except Exception:  # NumPy passes on whatever its zip and header parsers raise.
        return None
    raise AmiError(f"{path} unpacks to more than the limit of {max_bytes >> 20} MiB. Is it the right file?")
