"""An array on disk, whose rows are read on demand.

It is not memory-mapped, so resident memory does not grow with it.
"""

import math
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np


class Spread(NamedTuple):
    """The minimum, maximum, mean and standard deviation of each element, over all rows."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, pieces: Iterable[np.ndarray]) -> "Spread":
        sums = [
            (len(p), p.min(axis=0), p.max(axis=0), p.sum(axis=0, dtype=float), (p.astype(float) ** 2).sum(axis=0))
            for p in pieces
        ]
        counts, lows, highs, totals, squares = map(np.array, zip(*sums, strict=True))
        mean = totals.sum(axis=0) / counts.sum()
        variance = (squares.sum(axis=0) / counts.sum() - mean**2).clip(min=0)
        return cls(lows.min(axis=0), highs.max(axis=0), mean, np.sqrt(variance))


class RowFile:
    def __init__(self, file: BinaryIO, dtype: str, row_shape: tuple[int, ...]) -> None:
        self._file, self._dtype, self._shape = file, np.dtype(dtype), row_shape
        self._row_bytes = self._dtype.itemsize * math.prod(row_shape)

    def __len__(self) -> int:
        return os.fstat(self._file.fileno()).st_size // self._row_bytes

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        descriptor, size = self._file.fileno(), self._row_bytes
        data = bytearray().join(os.pread(descriptor, size, row * size) for row in rows.ravel().tolist())
        return np.frombuffer(data, self._dtype).reshape(*rows.shape, *self._shape)

    def pieces(self) -> Iterator[np.ndarray]:
        return (self[rows] for rows in np.array_split(np.arange(len(self)), len(self) // 4096 + 1))

    def spread(self) -> Spread:
        return Spread.of(self.pieces())

    def append(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).data)
        self._file.flush()

    def __del__(self) -> None:
        self._file.close()
