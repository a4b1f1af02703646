"""What every format's reader offers, and the map that tells it what a foreign dataset's streams are."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ami_core.errors import AmiError, UnknownName, describe
from ami_core.files import LocalPath, Versioned, read_yaml
from ami_core.lens import load_lens
from ami_core.pictures import View
from ami_core.recording.facts import Rig
from ami_core.robot import Name, Robot
from ami_tools.data.episode import Episode

_EDGE_BYTES = 1 << 16


class DataMap(Versioned):
    """docs/datasets.md explains each key."""

    cameras: dict[Name, str] | None = None
    calibration: dict[Name, LocalPath] = Field(default_factory=dict)
    rate: Annotated[float, Field(ge=1, le=1000)] | None = None
    state: tuple[str, ...] | None = None
    action: str = "action"
    robot: LocalPath | None = None
    joint_states: tuple[str, ...] | None = None
    tcp_pose: str | None = None
    gripper_command: str | None = None

    def load_robot(self) -> Robot | None:
        return read_yaml(self.robot, Robot) if self.robot else None

    def name_cameras(self, streams: Sequence[str], source: Path) -> dict[str, str]:
        """By camera name, the stream to read."""
        for stream in (self.cameras or {}).values():
            if stream not in streams:
                raise UnknownName(f"camera stream of {source}", stream, streams)
        return self.cameras if self.cameras is not None else {_camera_name(stream): stream for stream in streams}

    def view(self, camera: str, width: int, height: int) -> View:
        robot = self.load_robot()
        known = robot.cameras.get(camera) if robot else None
        if camera in self.calibration:
            return View(lens=load_lens(self.calibration[camera]).rescaled(width, height))
        if known:
            return View(lens=known.lens_for(width, height), mask=known.load_mask())
        return View.uncalibrated(width, height)


class Origin(Versioned):
    """What `ami data convert` leaves beside a foreign format, so that nothing about the rig is lost."""

    task: str
    rate: float
    rig: Rig | None
    views: dict[Name, View]
    """In the order of the dataset's cameras."""


class Dataset(ABC):
    format: str
    declared_rate: float | None = None

    def __init__(self, path: Path, mapping: DataMap) -> None:
        self.path, self.mapping = path, mapping
        self.notes: list[str] = []
        """What the whole set lacks."""

    @abstractmethod
    def __len__(self) -> int:
        """How many episodes it claims."""

    @abstractmethod
    def load(self, index: int) -> Episode: ...

    @abstractmethod
    def files(self) -> list[Path]: ...

    def episodes(self, skipped: list[str]) -> Iterator[Episode]:
        """Those that open. Why any other does not is added to `skipped`."""
        for index in range(len(self)):
            try:
                yield self.load(index)
            except (AmiError, OSError) as error:
                skipped.append(describe(error))


def fingerprint(datasets: Sequence[Dataset]) -> str:
    """Tells datasets apart wherever they are kept. These formats' files end with an index or a checksum."""
    digest = hashlib.sha256()
    for dataset in datasets:
        mapping = dataset.mapping
        digest.update(mapping.model_dump_json(exclude={"robot", "calibration"}).encode())
        robot = mapping.load_robot()
        named = [*mapping.calibration.values(), *filter(None, [mapping.robot])]
        named += (
            [path for camera in robot.cameras.values() for path in (camera.calibration, *camera.masks)] if robot else []
        )
        for path in (*dataset.files(), *named):
            size = path.stat().st_size
            with path.open("rb") as file:
                head = file.read(_EDGE_BYTES)
                file.seek(max(size - _EDGE_BYTES, 0))
                digest.update(size.to_bytes(8, "big") + head + file.read())
    return digest.hexdigest()


def _camera_name(stream: str) -> str:
    if stream == "camera0_rgb":
        return "wrist"
    name = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"^observation\.(images\.)?|_rgb$|/compressed$", "", stream)).strip("_")
    return name if name[:1].isalpha() else f"camera_{name}"
