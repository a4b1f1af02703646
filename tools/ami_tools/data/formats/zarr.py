"""Replay buffers in Zarr: UMI's hand-held poses, and Diffusion Policy's own vectors and videos."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.settings_files import read_yaml, validate
from ami_core.common.share import share
from ami_core.policy.spaces import nearest
from ami_core.robot.fields import Placement
from ami_core.robot.rig import Rig
from ami_core.sensors import images
from ami_core.sensors.image_files import require_size
from ami_core.sensors.images import Mask, View
from ami_core.sensors.sources.playback import natural_order
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import MAX_ROWS, MAX_SIGNAL_BYTES, Episode, Signal, pose_signal
from ami_tools.data.episodes.findings import Finding, listed
from ami_tools.data.episodes.frames import Frames
from ami_tools.data.formats.foreign import ForeignDataset, Origin
from ami_tools.data.mapping import DataMap, is_named_depth
from ami_tools.data.storage import video
from ami_tools.data.storage.zarr_store import Array, ZarrStore

UMI_RATE, DIFFUSION_POLICY_RATE = 59.94, 10.0
"""The rates (Hz) assumed for a store without timestamps: UMI's GoPro setting, and Push-T's."""
POSITION, ROTATION, WIDTH = "robot0_eef_pos", "robot0_eef_rot_axis_angle", "robot0_gripper_width"
UMI_TCP_FROM_CAMERA = (0, 0.086, 0.21965)
UMI_ACTION_SIZES = (7, 8, 10)
"""For one gripper: a position, then a rotation vector, a quaternion or two rows of a rotation, and last the width."""


class ReplayBuffer(ForeignDataset):
    def __init__(self, path: Path, mapping: DataMap) -> None:
        super().__init__(path, mapping)
        self._store = store = ZarrStore(path)
        self._names, self._arrays = store.arrays_in("data"), dict[str, Array]()
        ends = Array(store, "meta/episode_ends")
        if len(ends.shape) != 1 or not 0 < ends.shape[0] <= MAX_ROWS:
            raise AmiError(f"{path} must list 1 to {MAX_ROWS} episodes in meta/episode_ends.")
        self._bounds = [0, *ends.rows(0, ends.shape[0]).astype(int).tolist()]
        self.labels = range(ends.shape[0])
        origin = store.json(".zattrs").get("ami")
        self.origin = validate(Origin, origin, str(path)) if origin else None
        self._umi = {POSITION, ROTATION, WIDTH} <= set(self._names) and mapping.state is None
        self.format = "umi" if self._umi else "diffusion_policy"
        self.map_keys = ("robot", "cameras", "calibration", "rate", "state", "action")
        self._rate = mapping.rate or (self.origin.rate if self.origin else None)
        self._videos = _videos_beside(path) if path.stem == "replay_buffer" else {}
        self._cameras = self._find_cameras()
        self._width_column = self._find_width_column() if self._umi else None
        if not self._umi:
            self.note_latencies(self._cameras)
        self._note_leftovers()

    def files(self) -> list[Path]:
        own = sorted(file for file in self.path.rglob("*") if file.is_file()) if self.path.is_dir() else [self.path]
        return own + [file for key in self._cameras.values() for file in self._videos.get(key, {}).values()]

    def read(self, index: int) -> Episode:
        (start, stop), name = self._bounds[index : index + 2], f"{self.path} episode {index}"
        if not (start >= max(self._bounds[: index + 1]) and 0 < stop - start <= MAX_ROWS):
            raise AmiError(
                f"{name} runs from row {start} to {stop} by meta/episode_ends. Those must rise, by up to {MAX_ROWS} "
                "rows each. Correct that array."
            )
        column, findings = partial(self._columns, start, stop), list[Finding]()
        times = self._times(start, stop)
        frames = {}
        for camera, key in self._cameras.items():
            if key in self._videos:
                frames[camera] = self._video_frames(camera, key, index, times)
            else:
                frames[camera] = self._array_frames(camera, key, start, times, findings)
        task, table = self.origin.task if self.origin else "", partial(Signal, times, is_table=True)
        if not self._umi:
            state, action = column(*self.mapping.state or ["state"]), column(self.mapping.action)
            vectors = {"state": table(state), "action": table(action)}
            return Episode(name, frames, vectors, task).with_findings(*findings)
        position, rotation, width = map(column, (POSITION, ROTATION, WIDTH))
        if (sizes := [rows.shape[1] for rows in (position, rotation, width)]) != [3, 3, 1]:
            raise AmiError(f"{self.path} has {listed(sizes)} numbers of position, rotation and width, not 3, 3, 1.")
        commands = width if self._width_column is None else column(self.mapping.action)[:, [self._width_column]]
        tcp = table(pose_signal(times, position, rotation).rows)
        signals = {"tcp": tcp, "width": table(width), "commanded_width": table(commands)}
        return Episode(name, frames, signals, task, rig=self._rig()).with_findings(*findings)

    def _find_cameras(self) -> dict[str, str]:
        shapes = {name: self._shape(name) for name in sorted(self._names, key=lambda name: natural_order(Path(name)))}
        stacks = [
            name for name, shape in shapes.items() if len(shape) == 4 or (len(shape) == 3 and min(shape[1:]) >= 32)
        ]
        colour = [name for name in stacks if self._is_colour(name) and not is_named_depth(name)]
        self.note_unread([name for name in stacks if name not in colour])
        videos = [key for key in self._videos if key not in stacks]
        self._videos = {key: self._videos[key] for key in videos}
        if self.origin:
            self.stored_views = {f"camera{number}_rgb": each for number, each in enumerate(self.origin.views.items())}
        return self.name_cameras([*stacks, *videos], [*colour, *videos], self.path)

    def _shape(self, name: str) -> list[int]:
        shape = self._store.json(f"data/{name}/.zarray").get("shape")
        return shape if isinstance(shape, list) and all(isinstance(size, int) for size in shape) else []

    def _is_colour(self, name: str) -> bool:
        """Whether an array holds images of three or four channels, or of one 8-bit channel.

        One wider channel is depth.
        """
        shape = self._shape(name)[1:]
        *sides, channels = [*shape[1:], shape[0]] if shape[0] in (1, 3) and shape[-1] > 4 else shape
        is_bytes = self._store.json(f"data/{name}/.zarray").get("dtype") == "|u1"
        return len(sides) == 2 and min(sides) >= 8 and (channels in (3, 4) or (channels == 1 and is_bytes))

    def _find_width_column(self) -> int | None:
        """The action column that holds the first gripper's commanded width, or None if the layout is unknown."""
        if self.mapping.action == "action" and "action" not in self._names:
            return None
        size = math.prod(self._array(self.mapping.action).shape[1:])
        grippers = sum(bool(re.fullmatch(r"robot\d+_eef_pos", name)) for name in self._names)
        if each := next((each for each in UMI_ACTION_SIZES if size in (each, each * grippers)), None):
            return each - 1
        self.note(
            "columns",
            f"{self.path} has actions of {size} numbers, not {listed(UMI_ACTION_SIZES)} a gripper, so the commanded "
            "width is unknown. The measured one is used.",
        )
        return None

    def _note_leftovers(self) -> None:
        path, last = self.path, max(self._bounds)
        if self._umi and "robot1_eef_pos" in self._names:
            self.notes.append(f"{path} has two grippers, and only robot0 is read. ami drives one arm.")
        if self._store.other_roots:
            self.notes.append(
                f"{path} holds more replay buffers, which are not read: {listed(self._store.other_roots)}."
            )
        lead = POSITION if self._umi else self.mapping.action
        if lead in self._names and (rows := [*self._shape(lead), 0][0]) > last:
            self.notes.append(
                f"{path}: rows {last} to {rows} belong to no episode of meta/episode_ends, and are left out."
            )
        used = {file for files in self._videos.values() for index, file in files.items() if index < len(self)}
        if path.stem == "replay_buffer" and (spare := sorted(set(path.parent.glob("videos/**/[!.]*.*")) - used)):
            self.notes.append(f"Not read: {listed(spare)}: they belong to no episode of {path}.")

    def _times(self, start: int, stop: int) -> np.ndarray:
        """The rows' times (s), from the map's rate, or else the store's timestamps, or else the format's usual rate."""
        if not self._rate and self._shape("timestamp")[1:] in ([], [1]) and "timestamp" in self._names:
            stamps = self._columns(start, stop, "timestamp")[:, 0]
            rising = stamps[timeline.order_of(stamps).kept]
            if len(rising) == stop - start == 1 or 1 <= round(timeline.rate_of(rising), 3) <= 1000:
                return stamps - rising[0]
            self.note("stamps", f"the timestamps of {self.path} are not seconds at 1 to 1000 Hz. Give 'rate' in --map.")
        return np.arange(stop - start) / (self._rate or (UMI_RATE if self._umi else DIFFUSION_POLICY_RATE))

    def _columns(self, start: int, stop: int, *keys: str) -> np.ndarray:
        for key in keys:
            shape = self._array(key).shape
            if len(shape) > 3:
                raise AmiError(f"{key} of {self.path} is an image, not a vector. Correct the map.")
            if 8 * (stop - start) * math.prod(shape[1:]) > MAX_SIGNAL_BYTES:
                raise AmiError(f"one episode of {key} in {self.path} is over the limit of 1 GiB. Correct the map.")
        return np.hstack([self._array(key).rows(start, stop).reshape(stop - start, -1) for key in keys]).astype(float)

    def _array(self, key: str) -> Array:
        if key not in self._names:
            raise UnknownName(f"array of {self.path} (name its state and action with --map)", key, self._names)
        return self._arrays.get(key) or self._arrays.setdefault(key, Array(self._store, f"data/{key}"))

    def _array_frames(self, camera: str, key: str, start: int, times: np.ndarray, findings: list[Finding]) -> Frames:
        array, stop = self._array(key), start + len(times)
        if array.dtype != np.uint8 and not self._is_colour(key):
            raise AmiError(f"{key} of {self.path} is depth or a table, not colour. Leave it out of the map's cameras.")
        shape = array.shape[1:]
        height, width = shape[1:] if len(shape) == 3 and shape[0] in (1, 3) and shape[2] > 4 else shape[:2]
        require_size(width, height, f"{key} of {self.path}")
        present = array.present(start, stop)
        try:
            array.require(start, stop)
        except AmiError as error:
            if present.mean() < 0.5:
                raise
            findings.append(Finding("missing", f"{error} Until then {(~present).sum()} frames are left out."))
        rows = start + np.flatnonzero(present)
        read = partial(_images, array, rows, f"{key} in {self.path}")
        return Frames(self._masked_view(camera, key, width, height), times[present], read)

    def _video_frames(self, camera: str, key: str, index: int, times: np.ndarray) -> Frames:
        """A video begins with its episode's first row. As in Diffusion Policy, each row takes the nearest frame."""
        file = self._videos[key].get(index, self.path.parent / f"videos/{index}/{key.removeprefix('camera_')}.mp4")
        stored, size = video.frame_times(file, 0, np.inf)
        chosen, period = nearest(stored, times), timeline.period_of(np.unique(times[np.isfinite(times)]))
        rows = np.flatnonzero(np.abs(stored[chosen] - times) <= period / 2 + timeline.EPSILON)
        rows = rows[np.unique(chosen[rows], return_index=True)[1]]
        read = partial(video.read_frames, file, stored[chosen[rows]])
        return Frames(self.view(camera, key, *size), times[rows], read)

    def _masked_view(self, camera: str, key: str, width: int, height: int) -> View:
        view = self.view(camera, key, width, height, is_cropped=self._umi)
        if not self._umi or view.mask or self.origin:
            return view
        # UMI's images are stored with this mask on them, so the robot's must get it too.
        return view.model_copy(update={"mask": read_yaml(share() / "calibration/umi_gripper_mask.yaml", Mask).polygons})

    def _rig(self) -> Rig:
        if self.origin and self.origin.rig:
            return self.origin.rig
        robot, camera = self.mapping.robot_config, next(iter(self._cameras), "wrist")
        rig = Rig(
            simulated=False,
            gripper="umi",
            tcp=Placement(position=UMI_TCP_FROM_CAMERA),
            camera_mounts={camera: Placement(position=(0, 0, 0))},
        )
        if robot and (mount := robot.camera(camera).mount):  # The hand-held gripper is a copy of this robot's.
            rig = Rig.of(robot).model_copy(update={"simulated": False, "camera_mounts": {camera: mount}})
        return rig.model_copy(update={"handheld": True, "measured_widths": self._width_column is None})


open_dataset = ReplayBuffer


def _videos_beside(store: Path) -> dict[str, dict[int, Path]]:
    """By camera and episode: Diffusion Policy's real robot writes videos/EPISODE/CAMERA.mp4."""
    found: dict[str, dict[int, Path]] = {}
    for file in sorted(store.parent.glob("videos/*/[!.]*.mp4"), key=natural_order):
        if file.parent.name.isdecimal():
            found.setdefault(f"camera_{file.stem}", {})[int(file.parent.name)] = file
    return found


def _images(array: Array, rows: np.ndarray, source: str, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Decode rows as RGB. Whether floats range to 1 or to 255 is decided from several frames, since one may be dark."""
    is_bytes = array.dtype == np.uint8
    brightest = 255.0 if array.dtype.kind != "f" else max(np.nan_to_num(array.row(row)).max() for row in rows[[0, -1]])
    for row in rows[list(indices)].tolist():
        image = array.row(row)
        brightest = brightest if is_bytes else max(brightest, np.nan_to_num(image).max())
        try:
            yield images.from_array(image, brightest)
        except AmiError as error:
            raise AmiError(f"row {row} of {source} is no image: {error}") from None
