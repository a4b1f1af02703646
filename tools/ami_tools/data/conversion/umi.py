"""Writes UMI's dataset.zarr.zip, as UMI's own training code reads it."""

import json
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common.errors import AmiError
from ami_tools.data.episodes.episode import Episode, Segment
from ami_tools.data.formats.foreign import Origin
from ami_tools.data.formats.zarr import POSITION, ROTATION, WIDTH

SIDE = 224
POLICY_RATE = 20
"""The rate (Hz) of UMI's stock policy, which uses every third row of 60 Hz data."""
ROWS_PER_CHUNK = 4096
JPEG_XL = {"id": "imagecodecs_jpegxl", "level": 99, "lossless": False, "numthreads": 1}


class Writer:
    format = "umi"

    def __init__(self, path: Path, first: Episode) -> None:
        if not (first.has_arm and first.frames):
            raise AmiError(f"UMI's format needs TCP poses and a camera, and {first.name} lacks them. Try --to lerobot.")
        self.rate = round(first.rate, 2)
        views = {name: frames.view.at_size(SIDE, SIDE) for name, frames in first.frames.items()}
        self._origin = Origin(task=first.task, rate=self.rate, rig=first.rig, views=views)
        self._zip = zipfile.ZipFile(path, "w")
        self._columns: dict[str, list[np.ndarray]] = defaultdict(list)
        self._ends = [0]

    @property
    def advice(self) -> str:
        """The settings with which UMI's policy steps in real time, as near to its usual rate as whole rows allow."""
        stride = max(round(self.rate / POLICY_RATE), 1)
        return (
            f"UMI stores no rate, and by default takes every third row. Train it with "
            f"task.obs_down_sample_steps={stride}, and run it with --frequency {self.rate / stride:.4g}."
        )

    def add(self, segment: Segment) -> None:
        encode = partial(imagecodecs.jpegxl_encode, level=99, lossless=False, effort=3)
        views = self._origin.views.items()
        encoded = [[encode(view.prepare(image)) for image in segment.images(camera)] for camera, view in views]
        for number, chunks in enumerate(encoded):
            for row, chunk in enumerate(chunks, self._ends[-1]):
                self._zip.writestr(f"data/camera{number}_rgb/{row}.0.0.0", chunk)
        motion = segment.episode.motion_at(segment.times, "width")
        pose = np.hstack([motion.tcp[:, :3, 3], Rotation.from_matrix(motion.tcp[:, :3, :3]).as_rotvec()])
        vectors = {POSITION: pose[:, :3], ROTATION: pose[:, 3:], WIDTH: motion.widths[:, None]}
        vectors["action"] = np.hstack([pose, segment.episode.signals["commanded_width"].at(segment.times)])
        for name, rows in vectors.items():
            self._columns[name].append(rows.astype(np.float32))
        for name, row in (("start", 0), ("end", -1)):
            self._columns[f"robot0_demo_{name}_pose"].append(np.tile(pose[row], (len(pose), 1)))
        self._ends.append(self._ends[-1] + len(pose))

    def close(self) -> None:
        """Close the archive, whether or not it was finished."""
        with suppress(OSError):  # A full disk has been reported by whatever met it first.
            self._zip.close()

    def finish(self) -> None:
        with self._zip:
            for group in ("", "data/", "meta/"):
                self._json(f"{group}.zgroup", {"zarr_format": 2})
            self._json(".zattrs", {"ami": self._origin.model_dump(mode="json")})
            for number in range(len(self._origin.views)):
                self._header(f"data/camera{number}_rgb", (self._ends[-1], SIDE, SIDE, 3), 1, "|u1", JPEG_XL)
            for name, pieces in self._columns.items():
                self._array(f"data/{name}", np.concatenate(pieces))
            self._array("meta/episode_ends", np.array(self._ends[1:], np.int64))

    def _array(self, name: str, rows: np.ndarray) -> None:
        size = min(len(rows), ROWS_PER_CHUNK)
        self._header(name, rows.shape, size, rows.dtype.str, None)
        for index, start in enumerate(range(0, len(rows), size)):
            chunk = rows[start : start + size].tobytes().ljust(size * rows[0].nbytes, b"\0")
            self._zip.writestr(f"{name}/{index}" + ".0" * (rows.ndim - 1), chunk)

    def _header(self, name: str, shape: tuple[int, ...], rows: int, dtype: str, codec: dict[str, Any] | None) -> None:
        layout = {"shape": shape, "chunks": (rows, *shape[1:]), "dtype": dtype, "compressor": codec}
        self._json(f"{name}/.zarray", layout | {"fill_value": 0, "filters": None, "order": "C", "zarr_format": 2})

    def _json(self, name: str, value: dict[str, Any]) -> None:
        self._zip.writestr(name, json.dumps(value))
