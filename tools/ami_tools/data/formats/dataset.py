"""What every format's reader offers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ami_core.common.errors import AmiError, UnknownName, describe
from ami_core.common.names import Name
from ami_core.common.placeholders import LfsPointer
from ami_core.common.settings_files import Versioned
from ami_core.robot.rig import Rig
from ami_core.sensors.calibration import lens_for, load_mask
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import load_lens
from ami_tools.data.episodes.alignment import aligned
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import Finding, Warnings, listed
from ami_tools.data.mapping import DataMap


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
        self.map_keys: set[str] = set()
        """The keys of a map that have an effect on it."""
        self.notes: list[str] = []
        """What the whole set lacks."""
        self.findings: list[Finding] = []
        """What else is wrong with the whole set."""
        self.stored_views: dict[str, tuple[str, View]] = {}
        """By stream, the name and the view that `ami data convert` stored of its camera."""
        self.warnings = Warnings()
        self.originals: dict[str, str] = {}
        """By content, the name of each episode read so far. Datasets read together share it, and `warnings`."""

    @abstractmethod
    def __len__(self) -> int:
        """How many episodes it claims."""

    @abstractmethod
    def read(self, index: int) -> Episode:
        """As it is stored: its streams may be out of order, or hold NaN."""

    @abstractmethod
    def files(self) -> list[Path]: ...

    def label(self, index: int) -> str:
        """What the user knows an episode by."""
        return str(index)

    def load(self, index: int) -> Episode:
        return self._marked_if_copy(aligned(self.read(index)))

    def episodes(self, skipped: list[str]) -> Iterator[Episode]:
        """Those that open. Why others do not is added to `skipped`: each cause once, with the episodes it costs."""
        causes: dict[str, tuple[int, str, list[str]]] = {}
        for index in range(len(self)):
            try:
                episode = self.load(index)
            except (AmiError, OSError) as error:
                cause = "LFS" if isinstance(error, LfsPointer) else describe(error)
                place, text, labels = causes.setdefault(cause, (len(skipped), describe(error), []))
                labels.append(self.label(index))
                costs = f" This costs {len(labels)} episodes: {listed(labels)}." if len(labels) > 1 else ""
                skipped[place : place + 1] = [text + costs]
                continue
            for source, findings in (("", self.findings), (episode.name, episode.findings)):
                for finding in findings:
                    self.warnings.add(source, finding)
            yield episode

    def note(self, kind: str, detail: str) -> None:
        if Finding(kind, detail) not in self.findings:
            self.findings.append(Finding(kind, detail))

    def note_unread(self, streams: Sequence[str], reasons: Mapping[str, AmiError] | None = None) -> None:
        """Image streams that are no camera. A map that chooses the cameras has left them out on purpose."""
        for stream in streams if self.mapping.cameras is None else ():
            why = (reasons or {}).get(stream, "it is depth or a table, not colour.")
            self.note("unused", f"{stream} of {self.path} is not read: {why} Choose the cameras with --map.")

    def note_latencies(self, cameras: Mapping[str, str]) -> None:
        """For a format that has paired its frames with its rows already."""
        for name, stream in cameras.items():
            if (camera := self.mapping.robots_camera(name, stream)) and camera.latency:
                self.note(
                    "map", f"the latency of camera '{name}' has no effect: {self.path} pairs its frames and rows."
                )

    def name_cameras(self, streams: Sequence[str], colour: Sequence[str], source: Path) -> dict[str, str]:
        """By camera name, the stream to read: those that the map chooses from `streams`, or else all of `colour`."""
        stored = {stream: name for stream, (name, _) in self.stored_views.items()}
        cameras = self.mapping.name_cameras(streams, colour, stored, source)
        for name in sorted(self.mapping.calibration.keys() - cameras.keys()):
            # If it leaves a camera without a lens, it is most likely that camera's name, misspelt.
            if any(
                not (each[0] in self.mapping.calibration or self.mapping.robots_camera(*each))
                for each in cameras.items()
            ):
                raise UnknownName(f"camera of {source} in the map's calibration", name, cameras)
            self.note("map", f"the calibration of '{name}' has no effect, since {self.path} has no such camera.")
        return cameras

    def view(self, name: str, stream: str, width: int, height: int, is_cropped: bool = False) -> View:
        """A camera's lens and mask: by the map's calibration, or else by what ami stored, or else by the robot file.

        `is_cropped` says that the format keeps only the centre of the camera's frames.
        """
        _, stored = self.stored_views.get(stream, (name, None))
        camera, calibration = self.mapping.robots_camera(name, stream), self.mapping.calibration.get(name)
        if stored and not calibration and (stored.calibrated or not camera):
            if camera:
                self.note(
                    "map", f"camera '{name}' keeps the lens and mask stored in {self.path}, not the robot file's."
                )
            return stored
        if camera and not calibration and not is_cropped:
            return View(lens=lens_for(camera, width, height), mask=load_mask(camera))
        if not (calibration := calibration or (camera.calibration if camera else None)):
            if self.mapping.robot:
                self.note(
                    "map", f"the robot file has no camera '{name}', so it has no lens, mask or latency. Name it so."
                )
            return View.uncalibrated(width, height)
        whole = View(lens=load_lens(calibration), mask=load_mask(camera) if camera else ())
        if is_cropped or (stored and width == height):
            view = whole.at_size(width, height)
        else:
            view = whole.model_copy(update={"lens": whole.lens.rescaled(width, height)})
            if not whole.lens.has_shape(width, height) and not (camera and camera.fit == "centred"):
                self.note(
                    "map",
                    f"{calibration} is for {whole.lens.width}×{whole.lens.height}, and camera '{name}' has "
                    f"{width}×{height}. That is taken for the same view, cropped or padded equally left and right.",
                )
        return view.model_copy(update={"mask": stored.mask}) if stored and stored.mask else view

    def _marked_if_copy(self, episode: Episode) -> Episode:
        content = hashlib.sha256(episode.lead_signal.rows.tobytes())
        with suppress(AmiError):  # An unreadable frame is named where it is needed.
            for frames in list(episode.frames.values())[:1]:
                content.update(next(frames.read([0])).tobytes())
        if (original := self.originals.setdefault(content.hexdigest(), episode.name)) == episode.name:
            return episode
        return episode.with_findings(Finding("duplicate", f"it is a copy of {original}, and counts twice. Remove one."))
