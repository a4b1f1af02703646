"""The base of formats that do not describe their cameras: names, lenses and masks come from the data map."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.names import Name
from ami_core.common.settings_files import Versioned
from ami_core.robot.rig import Rig
from ami_core.sensors.calibration import lens_for, load_mask
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import load_lens
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.mapping import DataMap


class Origin(Versioned):
    """The rig and the lenses, which `ami data convert` stores beside a format that has no place for them."""

    task: str
    rate: float
    rig: Rig | None
    views: dict[Name, View]
    """In the order of the dataset's cameras."""


class TrainingDefaults(Versioned):
    """What `ami demos` stores beside a dataset whose task needs a certain rate of its policies."""

    rate: Annotated[float, Field(ge=1, le=100)]


class ForeignDataset(Dataset):
    stored_views: Mapping[str, tuple[str, View]] = {}
    """By stream, the camera name and view that `ami data convert` stored with the dataset."""

    def __init__(self, path: Path, mapping: DataMap) -> None:
        super().__init__(path, mapping)
        self.view = cache(self._view)  # Otherwise the calibration files would be parsed again for every episode.

    def note_unread(self, streams: Sequence[str], reasons: Mapping[str, AmiError] | None = None) -> None:
        """Report image streams that are not used as cameras, unless the map chose the cameras on purpose."""
        for stream in streams if self.mapping.cameras is None else ():
            why = (reasons or {}).get(stream, "it is depth or a table, not colour.")
            self.note("unused", f"{stream} of {self.path} is not read: {why} Choose the cameras with --map.")

    def note_latencies(self, cameras: Mapping[str, str]) -> None:
        """Report camera latencies in the robot file that have no effect, because the format pairs frames with rows."""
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
            uncalibrated = (each for each in cameras.items() if each[0] not in self.mapping.calibration)
            if not all(self.mapping.robots_camera(*each) for each in uncalibrated):
                raise UnknownName(f"camera of {source} in the map's calibration", name, cameras)
            self.note("map", f"the calibration of '{name}' has no effect, since {self.path} has no such camera.")
        return cameras

    def _view(self, name: str, stream: str, width: int, height: int, is_cropped: bool = False) -> View:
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
