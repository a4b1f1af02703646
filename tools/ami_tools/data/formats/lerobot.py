"""LeRobot's datasets, v2.0 to v3.0. Its metadata is trusted only as far as the files are really there."""

import json
import re
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from ami_core.errors import AmiError, UnknownName
from ami_core.files import read_mapping, read_yaml, validate
from ami_tools.data.dataset import DataMap, Dataset, Origin
from ami_tools.data.episode import MAX_ROWS, Episode, Frames, Signal
from ami_tools.data.formats import video

STATE, ORIGIN = "observation.state", "meta/ami.yaml"
ARM_COLUMNS = ("x", "y", "z", "r00", "r01", "r02", "r10", "r11", "r12", "gripper_width")
MAX_INDEX_BYTES = 256 << 20


class Feature(BaseModel):
    dtype: str
    names: Any = None


class Info(BaseModel):
    codebase_version: str = Field(pattern=r"^v(2\.[01]|3\.0)$")
    fps: float = Field(gt=0, le=1000)
    chunks_size: int = Field(1000, gt=0)
    data_path: str
    video_path: str | None = None
    features: dict[str, Feature]


class LeRobot(Dataset):
    def __init__(self, path: Path, mapping: DataMap) -> None:
        super().__init__(path, mapping)
        self._info = info = validate(Info, read_mapping(path / "meta/info.json"), str(path / "meta/info.json"))
        self.format, self._shared_files = f"lerobot_{info.codebase_version}", info.codebase_version == "v3.0"
        self.declared_rate = info.fps
        self._origin = read_yaml(path / ORIGIN, Origin) if (path / ORIGIN).exists() else None
        self._cameras = mapping.name_cameras(
            [key for key, f in info.features.items() if f.dtype in ("video", "image")], path
        )
        self._keys = {"state": mapping.state or (STATE,), "action": (mapping.action,)}
        for key in (key for keys in self._keys.values() for key in keys if key not in info.features):
            raise UnknownName(f"feature of {path} (name its state and action with --map)", key, info.features)
        try:
            listed = self._read_index()
            self._rows = [row for row in listed if self._data_file(row).is_file()]
        except (KeyError, TypeError, ValueError, pa.ArrowException) as error:
            raise AmiError(
                f"the list of episodes in {path / 'meta'} is damaged ({error}). Download it again."
            ) from None
        if missing := [row for row in listed if not self._data_file(row).is_file()]:
            numbers = ", ".join(str(row["episode_index"]) for row in missing[:8]) + ", …" * (len(missing) > 8)
            self.notes.append(
                f"{path}: {len(missing)} of its {len(listed)} episodes are missing from the disk ({numbers}). The "
                f"first needs {self._data_file(missing[0]).relative_to(path)}. Download the rest."
            )

    def __len__(self) -> int:
        return len(self._rows)

    def files(self) -> list[Path]:
        return sorted(
            file for part in ("meta", "data", "videos") for file in (self.path / part).rglob("*") if file.is_file()
        )

    def load(self, index: int) -> Episode:
        row = self._rows[index]
        name, file = f"{self.path} episode {row['episode_index']}", self._data_file(row)
        try:
            return self._episode(name, row, file)
        except (KeyError, TypeError, ValueError, OSError, pa.ArrowException) as error:
            cause = " ".join(str(error).split())[:120]
            raise AmiError(f"{name}: {file.name} is truncated or damaged ({cause}). Download it again.") from None

    def _episode(self, name: str, row: dict[str, Any], file: Path) -> Episode:
        features = self._info.features
        stills = [key for key in self._cameras.values() if features[key].dtype == "image"]
        columns = list(dict.fromkeys(["timestamp", *self._keys["state"], *self._keys["action"], *stills]))
        if int(row["length"]) > MAX_ROWS:
            raise AmiError(f"{name} is over the limit of {MAX_ROWS} rows. Split it.")
        table = pq.read_table(file, columns=columns, filters=[("episode_index", "==", row["episode_index"])]).sort_by(
            "timestamp"
        )
        if not len(table):
            raise AmiError(f"{name} has no rows in {file.name}. Download it again.")

        def numbers(*keys: str) -> np.ndarray:
            return np.hstack([np.array(table[key].to_pylist(), float).reshape(len(table), -1) for key in keys])

        times, frames = numbers("timestamp")[:, 0], {}
        for camera, key in self._cameras.items():
            if key in stills:
                frames[camera] = Frames.compressed(
                    None, times, [cell["bytes"] for cell in table[key].to_pylist()], name
                )
            else:
                frames[camera] = self._video_frames(row, camera, key)
        state, action = (numbers(*self._keys[signal]) for signal in ("state", "action"))
        names = {signal: _column_names(features[keys[0]]) for signal, keys in self._keys.items() if len(keys) == 1}
        task = "; ".join(map(str, row.get("tasks") or ()))
        if self._origin and self._origin.rig and names.get("state") == names.get("action") == ARM_COLUMNS:
            parts = {"tcp": state[:, :9], "width": state[:, 9:], "commanded_width": action[:, 9:]}
            return Episode(
                name, frames, {key: Signal(times, rows) for key, rows in parts.items()}, task, rig=self._origin.rig
            )
        return Episode(
            name, frames, {"state": Signal(times, state), "action": Signal(times, action)}, task, columns=names
        )

    def _video_frames(self, row: dict[str, Any], camera: str, key: str) -> Frames:
        file = self._file(self._info.video_path or "", row, f"videos/{key}", video_key=key)
        start = float(row.get(f"videos/{key}/from_timestamp", 0))
        times, size = video.frame_times(file, start, float(row.get(f"videos/{key}/to_timestamp", np.inf)))
        view = self._origin.views.get(camera) if self._origin else None
        return Frames(view or self.mapping.view(camera, *size), times - start, partial(video.read_frames, file, times))

    def _read_index(self) -> list[dict[str, Any]]:
        meta = self.path / "meta"
        files = sorted(meta.glob("episodes/*/*.parquet") if self._shared_files else meta.glob("episodes.jsonl"))
        if not files:
            raise AmiError(f"{meta} has no list of episodes. Download the rest of the dataset.")
        if sum(file.stat().st_size for file in files) > MAX_INDEX_BYTES:
            raise AmiError(f"the list of episodes in {meta} is over the limit of 256 MiB. Split the dataset.")
        if not self._shared_files:
            return [json.loads(line) for line in files[0].read_text("utf-8-sig").split("\n") if line.strip()]
        tables = (
            pq.read_table(file, columns=[c for c in pq.read_schema(file).names if not c.startswith("stats/")])
            for file in files
        )
        return [row for table in tables for row in table.to_pylist()]

    def _data_file(self, row: dict[str, Any]) -> Path:
        return self._file(self._info.data_path, row, "data")

    def _file(self, template: str, row: dict[str, Any], prefix: str, **values: Any) -> Path:
        values |= {
            "episode_index": row["episode_index"],
            "episode_chunk": row["episode_index"] // self._info.chunks_size,
        }
        values |= {key: row[f"{prefix}/{key}"] for key in ("chunk_index", "file_index") if self._shared_files}
        name = PurePosixPath(re.sub(r"\{(\w+)(?::(\d{0,2}d))?\}", lambda m: format(values[m[1]], m[2] or ""), template))
        if name.is_absolute() or ".." in name.parts:
            raise AmiError(f"{self.path} is refused: its meta/info.json points outside its folder, to '{name}'.")
        return self.path / name


open_dataset = LeRobot


def _column_names(feature: Feature) -> tuple[str, ...]:
    """They come as a list, a list in a list, or a list under one key."""
    names = feature.names
    if isinstance(names, dict):
        names = list(names.values())
    if isinstance(names, list) and names and isinstance(names[0], list):
        names = names[0]
    return tuple(map(str, names)) if isinstance(names, list) else ()
