"""Hashes that identify datasets by their content, wherever they are stored."""

import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path

from ami_core.common.caches import content_digest
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.mapping import LATER_KEYS

_EDGE_BYTES = 1 << 16
_ADDED_LINES = re.compile(rb"^ +(back_off|wrench_payload):.*\n", re.MULTILINE)
"""The shipped robot files gained these after version 0.1. They change no sample, so its runs must still resume."""


def fingerprint(datasets: Sequence[Dataset]) -> str:
    """A quick hash of the maps, and of each file's size, first 64 KiB and last 64 KiB.

    That tells datasets apart, because these formats' files end with an index or a checksum.
    """
    digest = hashlib.sha256()
    for dataset in datasets:
        mapping = dataset.mapping
        unset = (key for key in LATER_KEYS if getattr(mapping, key) is None)
        digest.update(mapping.model_dump_json(exclude={"robot", "calibration", *unset}).encode())
        named = [*mapping.calibration.values(), *filter(None, [mapping.robot])]
        named += [path for camera in mapping.robot_cameras.values() for path in (camera.calibration, *camera.masks)]
        for path in (*dataset.files(), *named):
            is_robot = path == mapping.robot
            with io.BytesIO(_ADDED_LINES.sub(b"", path.read_bytes())) if is_robot else path.open("rb") as file:
                head, size = file.read(_EDGE_BYTES), file.seek(0, io.SEEK_END)
                file.seek(max(size - _EDGE_BYTES, 0))
                digest.update(size.to_bytes(8, "big") + head + file.read())
    return digest.hexdigest()


def content_of(datasets: Sequence[Dataset]) -> str:
    """A hash of the maps, and of every byte of the files that samples are made from, wherever those are kept."""
    digests = [fingerprint(datasets)]
    for dataset in datasets:
        named = list(dataset.mapping.calibration.values())
        if robot := dataset.mapping.robot_config:
            named += [robot.arm.urdf, *(path for each in robot.cameras.values() for path in each.masks)]
        digests.append(content_digest([*dataset.files(), *filter(Path.is_file, named)]))
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()
