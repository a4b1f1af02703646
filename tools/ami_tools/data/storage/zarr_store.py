"""Zarr v2 arrays in a folder or a zip, read in place.

The zarr package runs whatever codec a file names, pickle included, and its versions 2 and 3 differ in
their API and their Pythons. The format is small, so this reads it with a fixed list of codecs.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Callable
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

import imagecodecs
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import refuse_pointer, require_content

MAX_CHUNK_BYTES = 512 << 20
MAX_ARCHIVE_BYTES = 4 << 40
MAX_JSON_BYTES = 1 << 20

_BYTE_CODECS = ("blosc", "zstd", "zlib", "gzip", "bz2")
_IMAGE_CODECS = {f"imagecodecs_{name}": name for name in ("jpegxl", "jpeg2k", "jpeg", "png", "webp")}


class ZarrStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read: Callable[[str], bytes]
        if path.is_dir():
            files = filter(Path.is_file, path.rglob("*"))
            self._sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in files}
            self._read = lambda name: (path / name).read_bytes()
        else:
            archive = _open_archive(path)
            self._sizes = {member.filename: member.file_size for member in archive.infolist()}
            self._read = archive.read
        marker = "meta/episode_ends/.zarray"
        roots = sorted((name.removesuffix(marker) for name in self._sizes if name.endswith(marker)), key=len)
        if not roots and any(name.endswith("zarr.json") for name in self._sizes):
            raise AmiError(f"{path} is in Zarr's version 3 format. Write it again with zarr_format=2.")
        if not roots and any(name.endswith("meta/info.json") for name in self._sizes):
            raise AmiError(f"{path} holds a LeRobot dataset. Unpack it, and give the folder.")
        if not roots:
            raise AmiError(f"{path} has no {marker}. Give a whole replay buffer, copied with its hidden files.")
        self._root, *self.other_roots = roots  # Some forks nest the group in a folder.

    def arrays_in(self, group: str) -> list[str]:
        names = (PurePosixPath(name.removeprefix(self._root)) for name in self._sizes if name.endswith("/.zarray"))
        return sorted(name.parts[1] for name in names if len(name.parts) == 3 and name.parts[0] == group)

    def has(self, name: str) -> bool:
        return bool(self._sizes.get(self._root + name))

    def read(self, name: str, limit: int = MAX_CHUNK_BYTES) -> bytes | None:
        if (size := self._sizes.get(self._root + name)) is None:
            return None
        if size > limit:
            raise AmiError(f"{name} in {self.path} unpacks past the limit of {limit >> 20} MiB. Use smaller chunks.")
        try:
            data = self._read(self._root + name)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError):
            raise self.damaged(name) from None
        refuse_pointer(data, f"{name} in {self.path}")
        return data

    def json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.read(name, MAX_JSON_BYTES) or b"{}"))
        except (ValueError, TypeError, RecursionError):
            raise self.damaged(name) from None

    def damaged(self, name: str) -> AmiError:
        return AmiError(f"{name} in {self.path} is missing or damaged. Download the dataset again.")


class Array:
    def __init__(self, store: ZarrStore, name: str) -> None:
        self._store, self.name = store, name
        header = store.json(f"{name}/.zarray")
        try:
            self.shape, self._chunks = (tuple(int(size) for size in header[key]) for key in ("shape", "chunks"))
            self.dtype, self._order = np.dtype(header["dtype"]), header["order"]
            self._codec = (header["compressor"] or {}).get("id")
            filters = [entry["id"] for entry in header.get("filters") or ()]
            if len(self.shape) != len(self._chunks) or min(self._chunks) < 1 or min(self.shape) < 0:
                raise ValueError
        except (KeyError, TypeError, ValueError, AttributeError):
            raise store.damaged(f"{name}/.zarray") from None
        self._separator = header.get("dimension_separator") or "."
        if filters or self.dtype.kind not in "biuf" or self._codec not in (None, *_BYTE_CODECS, *_IMAGE_CODECS):
            culprit = filters[0] if filters else self._codec if self.dtype.kind in "biuf" else self.dtype
            raise AmiError(
                f"{name} in {store.path} uses the unknown codec or type '{culprit}'. "
                f"ami reads numbers in: {', '.join([*_BYTE_CODECS, *_IMAGE_CODECS])}."
            )
        band_size = self._chunks[0] * math.prod(map(max, self._chunks[1:], self.shape[1:]))
        if band_size * self.dtype.itemsize > MAX_CHUNK_BYTES:
            raise AmiError(f"a chunk of {name} in {store.path} unpacks past the limit of 512 MiB. Use smaller chunks.")
        self._cached: tuple[int, np.ndarray] | None = None

    def require(self, start: int, stop: int) -> range:
        """The indices of the bands that hold these rows, or AmiError if one is missing. A band is one row of chunks."""
        size = self._chunks[0]
        if stop > self.shape[0]:
            raise AmiError(
                f"{self.name} in {self._store.path} ends at row {self.shape[0]}, before {stop}. Is it truncated?"
            )
        bands = range(start // size, -(-stop // size))
        for name in map(self._first_chunk, bands):
            if not self._store.has(name):
                raise self._store.damaged(name)
        return bands

    def present(self, start: int, stop: int) -> np.ndarray:
        """For each of these rows, whether its chunk is on the disk."""
        rows = np.arange(start, stop)
        bands, band_of = np.unique(rows // self._chunks[0], return_inverse=True)
        found = np.array([self._store.has(self._first_chunk(band)) for band in bands.tolist()])
        return found[band_of] & (rows < self.shape[0])

    def row(self, index: int) -> np.ndarray:
        return self.rows(index, index + 1)[0]

    def rows(self, start: int, stop: int) -> np.ndarray:
        size, bands = self._chunks[0], self.require(start, stop)
        return np.concatenate([self._band(i)[max(start - i * size, 0) : stop - i * size] for i in bands])

    def _band(self, index: int) -> np.ndarray:
        """All the chunks that hold one run of rows."""
        if self._cached is None or self._cached[0] != index:
            counts = [-(-size // chunk) for size, chunk in zip(self.shape[1:], self._chunks[1:], strict=True)]
            band = np.empty((self._chunks[0], *np.multiply(counts, self._chunks[1:]).astype(int)), self.dtype)
            for place in product(*map(range, counts)):
                region = (slice(i * size, (i + 1) * size) for i, size in zip(place, self._chunks[1:], strict=True))
                band[(slice(None), *region)] = self._chunk((index, *place))
            self._cached = index, band[(slice(None), *map(slice, self.shape[1:]))]
        return self._cached[1]

    def _first_chunk(self, band: int) -> str:
        return self._name_of((band, *[0] * len(self.shape[1:])))

    def _name_of(self, place: tuple[int, ...]) -> str:
        return f"{self.name}/{self._separator.join(map(str, place))}"

    def _chunk(self, place: tuple[int, ...]) -> np.ndarray:
        """Decode one chunk.

        A missing one is an error: Zarr's fill value would turn half a download into black images.
        """
        name = self._name_of(place)
        if (data := self._store.read(name)) is None:
            raise self._store.damaged(name)
        try:
            if self._codec in _IMAGE_CODECS:
                image = np.empty([size for size in self._chunks if size > 1], self.dtype)
                decode = getattr(imagecodecs, f"{_IMAGE_CODECS[self._codec]}_decode")
                return decode(data, out=image).reshape(self._chunks)
            if self._codec:
                size = math.prod(self._chunks) * self.dtype.itemsize
                data = getattr(imagecodecs, f"{self._codec}_decode")(data, out=size)
            return np.frombuffer(data, self.dtype).reshape(self._chunks, order=self._order)
        except (RuntimeError, ValueError):
            raise self._store.damaged(name) from None


def _open_archive(path: Path) -> zipfile.ZipFile:
    require_content(path)
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise AmiError(f"{path} is truncated, or not a zip file. Download it again.") from None
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:
            raise AmiError(
                f"{path} is refused: '{member.filename}' would unpack outside its folder. Ask for a clean copy."
            )
    if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
        raise AmiError(f"{path} is refused: it unpacks past the limit of 4 TiB. Split it.")
    return archive
