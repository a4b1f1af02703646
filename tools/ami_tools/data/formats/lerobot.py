"""LeRobot's datasets, v2.0 to v3.0."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.placeholders import require_content
from ami_core.common.settings_files import read_yaml
from ami_core.policy.spaces import nearest
from ami_core.policy.units import Units
from ami_core.sensors.images import NotColour
from ami_tools.data.episodes.episode import MAX_ROWS, MAX_SIGNAL_BYTES, Episode, Signal
from ami_tools.data.episodes.findings import Finding
from ami_tools.data.episodes.frames import Frames, file_reader, usual_size
from ami_tools.data.formats.foreign import ForeignDataset, Origin, TrainingDefaults
from ami_tools.data.mapping import DataMap, is_named_depth
from ami_tools.data.storage import video
from ami_tools.data.storage.arm_columns import as_arm, matching_columns
from ami_tools.data.storage.lerobot_index import DAMAGE, EpisodeIndex, Row

STATE, IMAGES, ORIGIN = "observation.state", "observation.images.", "meta/ami.yaml"
TRAINING_DEFAULTS = "meta/ami_training.yaml"
ARM_COLUMNS = ("x", "y", "z", "r00", "r01", "r02", "r10", "r11", "r12", "gripper_width")


class LeRobot(ForeignDataset):
    def __init__(self, path: Path, mapping: DataMap) -> None:
        super().__init__(path, mapping)
        self._index = EpisodeIndex(path)
        info, features = self._index.info, self._index.info.features
        self.format, self.declared_rate = f"lerobot_{info.codebase_version}", info.fps
        self.labels = [row["episode_index"] for row in self._index.rows]
        self.notes += self._index.notes
        self.map_keys = ("robot", "cameras", "calibration", "state", "action", "columns", "units")
        self.origin = read_yaml(path / ORIGIN, Origin) if (path / ORIGIN).exists() else None
        if self.origin:
            self.stored_views = {IMAGES + each[0]: each for each in self.origin.views.items()}
        if (path / TRAINING_DEFAULTS).exists():
            self.policy_rate = read_yaml(path / TRAINING_DEFAULTS, TrainingDefaults).rate
        streams = [key for key, feature in features.items() if feature.is_image]
        colour = [
            key for key in streams if not (features[key].is_depth or is_named_depth(key)) or key in self.stored_views
        ]
        self.note_unread([key for key in streams if key not in colour])
        self._cameras = self.name_cameras(streams, colour, path)
        for key in (key for key in self._cameras.values() if features[key].is_depth):
            raise AmiError(f"{key} of {path} is depth, not colour. Leave it out of the map's cameras.")
        self.note_latencies(self._cameras)
        self._keys = {"state": mapping.state or (STATE,), "action": (mapping.action,)}
        vectors = [key for key, feature in features.items() if not feature.is_image and feature.dtype != "string"]
        for key in (key for keys in self._keys.values() for key in keys if key not in vectors):
            raise UnknownName(f"vector feature of {path} (name its state and action with --map)", key, vectors)

    def files(self) -> list[Path]:
        folders = [self.path / name for name in ("meta", "data", "videos")]
        return sorted(file for folder in folders for file in folder.rglob("*") if file.is_file())

    def read(self, index: int) -> Episode:
        row = self._index.rows[index]
        name, file = f"{self.path} episode {row['episode_index']}", self._index.data_file(row)
        require_content(file)
        try:
            table, findings = self._table(name, row, file)
            episode = self._episode(name, row, table)
        except DAMAGE:
            raise AmiError(f"{file} is truncated or damaged. Download it again.") from None
        ends_early = episode.lead_signal.times.max() < (row["length"] - 1.5) / self._index.info.fps
        return replace(episode, cut_short=len(table) < row["length"] and ends_early).with_findings(*findings)

    def _table(self, name: str, row: Row, file: Path) -> tuple[pa.Table, list[Finding]]:
        """The episode's rows, by time. They are checked against the count and the range that `meta` gives."""
        if (length := row["length"]) > MAX_ROWS:
            raise AmiError(f"{name} is over the limit of {MAX_ROWS} rows. Split it.")
        stills = [key for key in self._cameras.values() if self._index.info.features[key].dtype == "image"]
        columns = list(dict.fromkeys(["timestamp", *self._keys["state"], *self._keys["action"], *stills]))
        stored = pq.read_schema(file).names
        if lacking := [key for key in ("episode_index", *columns) if key not in stored]:
            raise AmiError(f"{file} has no column '{lacking[0]}', though meta/info.json lists it. See --map.")
        _require_size_limit(file, columns)
        columns += ["index"] * ("index" in stored and "index" not in columns)
        table = pq.read_table(file, columns=columns, filters=[("episode_index", "==", row["episode_index"])])
        findings, counted = [], f"it has {len(table)} rows in {file.name}, where meta lists {length}"
        if not len(table):
            raise AmiError(f"{name} has no rows in {file.name}. Download it again.")
        if len(table) > length and len(table["timestamp"].unique()) < len(table) - 1:
            if "index" in stored and "dataset_from_index" in row:
                numbers = table["index"].to_numpy()
                table = table.filter((row["dataset_from_index"] <= numbers) & (numbers < row["dataset_to_index"]))
            if len(table) != length or len(table["timestamp"].unique()) != length:
                raise AmiError(
                    f"{name}: {counted}. Two recordings share its index, and nothing tells them apart. Remove one."
                )
            findings.append(Finding("duplicate", f"{counted}. Two recordings share its index. The listed one is used."))
        elif len(table) != length:
            findings.append(Finding("length_mismatch", f"{counted}."))
        return table.sort_by("timestamp"), findings

    def _episode(self, name: str, row: Row, table: pa.Table) -> Episode:
        times = _numbers(table, "timestamp")[:, 0]
        frames = {}
        for camera, key in self._cameras.items():
            try:
                frames[camera] = self._frames(name, row, table, camera, key, times)
            except NotColour:
                if self.mapping.cameras is not None:
                    raise
                self.note_unread([key])
        signals, columns = {}, {}
        for signal, keys in self._keys.items():
            parts = [_numbers(table, key) for key in keys]
            signals[signal] = Signal(times, np.hstack(parts), is_table=True)
            names = [self._index.info.features[key].column_names for key in keys]
            if all(len(each) == part.shape[1] for each, part in zip(names, parts, strict=True)):
                prefixes = [f"{key}." * (len(keys) > 1) for key in keys]
                columns[signal] = tuple(p + column for p, each in zip(prefixes, names, strict=True) for column in each)
        tasks = row.get("tasks") or ()
        task, rig = tasks if isinstance(tasks, str) else "; ".join(map(str, tasks)), self.origin and self.origin.rig
        if not (rig and all(sorted(columns.get(signal, ())) == sorted(ARM_COLUMNS) for signal in signals)):
            return self._mapped(Episode(name, frames, signals, task, columns=columns))
        state, action = (signals[s].rows[:, [columns[s].index(column) for column in ARM_COLUMNS]] for s in signals)
        arm = {"tcp": state[:, :9], "width": state[:, 9:], "commanded_width": action[:, 9:]}
        tables = {key: Signal(times, rows, is_table=True) for key, rows in arm.items()}
        return Episode(name, frames, tables, task, rig=rig)

    def _mapped(self, raw: Episode) -> Episode:
        """As an arm's episode if the map's robot can be found in its columns, and otherwise as it is."""
        if (robot := self.mapping.robot_config) is None:
            return raw
        if columns := self.mapping.columns or matching_columns(raw.columns.get("state", ()), robot):
            return as_arm(raw, columns, self.mapping.units or Units(), robot)
        self.note(
            "map",
            f"the state of {self.path} does not name the robot's joints and gripper, so it is read as raw vectors. "
            "To train a policy that the robot runs, give 'columns' in the map.",
        )
        return raw

    def _frames(self, name: str, row: Row, table: pa.Table, camera: str, key: str, times: np.ndarray) -> Frames:
        source = f"{key} in {name}"
        if self._index.info.features[key].dtype == "image":
            read = file_reader([(cell or {}).get("bytes") or b"" for cell in table[key].to_pylist()], source)
            return Frames.of(self.view(camera, key, *usual_size(read, len(times))), times, read, source)
        if not self._index.info.video_path or (self.format.endswith("v3.0") and f"videos/{key}/file_index" not in row):
            raise AmiError(f"{self.path / 'meta'} does not say where the videos of {key} are. Download it again.")
        file, start = self._index.video_file(row, key), float(row.get(f"videos/{key}/from_timestamp", 0))
        stored, size = video.frame_times(file, start, float(row.get(f"videos/{key}/to_timestamp", np.inf)))
        # A container rounds its times, and a frame that came a hair early would be paired with the row before.
        rows = times[nearest(times, stored - start)]
        snapped = np.where(np.abs(rows - stored + start) < 0.25 / self._index.info.fps, rows, stored - start)
        return Frames.of(self.view(camera, key, *size), snapped, partial(video.read_frames, file, stored), source)


open_dataset = LeRobot


def _numbers(table: pa.Table, key: str) -> np.ndarray:
    """A column as floats (N, D). A row that is null, or of another length than most, becomes NaN."""
    cells = [np.array(cell, float).ravel() for cell in table[key].to_pylist()]
    size = int(np.bincount([len(cell) for cell in cells]).argmax())
    return np.array([cell if len(cell) == size else np.full(size, np.nan) for cell in cells])


def _require_size_limit(file: Path, columns: list[str]) -> None:
    """Check the columns' unpacked size in the Parquet footer, since a small file can unpack to any size."""
    footer = pq.read_metadata(file)
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema.startswith(tuple(columns)) and 8 * chunk.num_values > MAX_SIGNAL_BYTES:
                raise AmiError(f"a column of {file} unpacks past the limit of 1 GiB. Write smaller row groups.")
