"""Replay buffers in Zarr: UMI's hand-held poses, and Diffusion Policy's own vectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ami_core import pictures
from ami_core.errors import AmiError, UnknownName
from ami_core.files import read_yaml, validate
from ami_core.pictures import Mask, View
from ami_core.recording.facts import Rig
from ami_core.robot import Placement
from ami_core.share import share
from ami_tools.data.dataset import DataMap, Dataset, Origin
from ami_tools.data.episode import MAX_ROWS, Episode, Frames, Signal, pose_signal
from ami_tools.data.formats.zarr_store import Array, Store

UMI_RATE, DIFFUSION_POLICY_RATE = 59.94, 10.0
"""Neither format stores a rate. These are UMI's GoPro setting, and Push-T's."""
POSITION, ROTATION, WIDTH = "robot0_eef_pos", "robot0_eef_rot_axis_angle", "robot0_gripper_width"
UMI_TCP_FROM_CAMERA = (0, 0.086, 0.21965)


class ReplayBuffer(Dataset):
    def __init__(self, path: Path, mapping: DataMap) -> None:
        super().__init__(path, mapping)
        self._store = store = Store(path)
        self._names, self._arrays = store.arrays_in("data"), dict[str, Array]()
        ends = Array(store, "meta/episode_ends")
        if len(ends.shape) != 1 or not 0 < ends.shape[0] <= MAX_ROWS:
            raise AmiError(f"{path} must list 1 to {MAX_ROWS} episodes in meta/episode_ends.")
        self._bounds = [0, *ends.rows(0, ends.shape[0]).astype(int).tolist()]
        origin = store.json(".zattrs").get("ami")
        self._origin = validate(Origin, origin, str(path)) if origin else None
        self._umi = {POSITION, ROTATION, WIDTH} <= set(self._names) and mapping.state is None
        self.format = "umi" if self._umi else "diffusion_policy"
        self._rate = mapping.rate or (
            self._origin.rate if self._origin else UMI_RATE if self._umi else DIFFUSION_POLICY_RATE
        )
        streams = [name for name in self._names if len(store.json(f"data/{name}/.zarray").get("shape") or ()) == 4]
        self._cameras = mapping.name_cameras(streams, path)
        if self._origin and mapping.cameras is None:
            self._cameras = dict(zip(self._origin.views, streams, strict=False))
        if self._umi and "robot1_eef_pos" in self._names:
            self.notes.append(f"{path} has two grippers, and only robot0 is read.")

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def files(self) -> list[Path]:
        return sorted(file for file in self.path.rglob("*") if file.is_file()) if self.path.is_dir() else [self.path]

    def load(self, index: int) -> Episode:
        (start, stop), name = self._bounds[index : index + 2], f"{self.path} episode {index}"
        if not (start >= 0 and 0 < stop - start <= MAX_ROWS):
            raise AmiError(
                f"{name} has {stop - start} rows by meta/episode_ends, not 1 to {MAX_ROWS}. Mend that array."
            )
        times = np.arange(stop - start) / self._rate

        def column(*keys: str) -> np.ndarray:
            if any(len(self._array(key).shape) > 3 for key in keys):
                raise AmiError(f"{', '.join(keys)} of {self.path} is a picture, not a vector. Correct the map.")
            return np.hstack([self._array(key).rows(start, stop).reshape(stop - start, -1) for key in keys]).astype(
                float
            )

        frames = {}
        for camera, key in self._cameras.items():
            self._array(key).require(start, stop)
            read = partial(_pictures, self._array(key), start, stop)
            frames[camera] = Frames(self._view(camera, *next(read([0])).shape[1::-1]), times, read)
        task = self._origin.task if self._origin else ""
        if not self._umi:
            state, action = column(*self.mapping.state or ["state"]), column(self.mapping.action)
            return Episode(name, frames, {"state": Signal(times, state), "action": Signal(times, action)}, task)
        measured = column(POSITION, ROTATION, WIDTH)
        if measured.shape[1] != 7:
            raise AmiError(f"{name} has {measured.shape[1]} numbers of position, rotation and width, not 3, 3 and 1.")
        commands = column("action") if "action" in self._names else measured
        signals = {
            "tcp": pose_signal(times, measured[:, :3], measured[:, 3:6]),
            "width": Signal(times, measured[:, 6:]),
            "commanded_width": Signal(times, (commands if commands.shape[1] >= 7 else measured)[:, 6:7]),
        }
        return Episode(name, frames, signals, task, rig=self._rig())

    def _array(self, key: str) -> Array:
        if key not in self._names:
            raise UnknownName(f"array of {self.path} (name its state and action with --map)", key, self._names)
        return self._arrays.get(key) or self._arrays.setdefault(key, Array(self._store, f"data/{key}"))

    def _view(self, camera: str, width: int, height: int) -> View:
        if self._origin and camera in self._origin.views:
            return self._origin.views[camera]
        view = self.mapping.view(camera, width, height)
        if not self._umi or view.mask:
            return view
        # UMI's pictures are stored with this mask on them, so the robot's must get it too.
        return view.model_copy(update={"mask": read_yaml(share() / "calibration/umi_gripper_mask.yaml", Mask).polygons})

    def _rig(self) -> Rig:
        if self._origin and self._origin.rig:
            return self._origin.rig
        robot, camera = self.mapping.load_robot(), next(iter(self._cameras), "wrist")
        rig = Rig(
            simulated=False,
            gripper="umi",
            tcp=Placement(position=UMI_TCP_FROM_CAMERA),
            camera_mounts={camera: Placement(position=(0, 0, 0))},
        )
        if robot and (mount := robot.camera(camera).mount):  # The hand-held gripper is a copy of this robot's.
            rig = Rig.of(robot).model_copy(update={"simulated": False, "camera_mounts": {camera: mount}})
        return rig.model_copy(update={"handheld": True, "measured_widths": "action" not in self._names})


open_dataset = ReplayBuffer


def _pictures(array: Array, start: int, stop: int, indices: Sequence[int]) -> Iterator[np.ndarray]:
    brightest = float(np.nanmax([array.rows(row, row + 1) for row in (start, stop - 1)]))
    for index in indices:
        picture = array.rows(start + index, start + index + 1)[0]
        if picture.dtype != np.uint8:
            brightest = max(brightest, float(np.nanmax(picture)))
        yield pictures.from_array(picture, brightest)
