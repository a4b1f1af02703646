"""Reads LeRobot's `meta` folder, and checks it against the files that are on the disk."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field, field_validator

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import require_content
from ami_core.common.settings_files import read_mapping, validate
from ami_tools.data.episodes.findings import listed

MAX_INDEX_BYTES = 256 << 20
MAX_EPISODES = 10_000_000
VERSIONS = ("v2.0", "v2.1", "v3.0")
DAMAGE = (KeyError, TypeError, ValueError, OSError, pa.ArrowException)

Row = dict[str, Any]


class Feature(BaseModel):
    dtype: str
    shape: Any = None
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None

    @property
    def is_image(self) -> bool:
        return self.dtype in ("video", "image")

    @property
    def is_depth(self) -> bool:
        details = (self.info or {}) | (self.video_info or {})
        return bool(details.get("is_depth_map") or details.get("video.is_depth_map"))

    @property
    def column_names(self) -> tuple[str, ...]:
        """LeRobot stores the names as a list, a nested list, a list under one key, or a mapping to column numbers."""
        names = self.names
        if isinstance(names, dict):
            is_numbered = all(isinstance(value, int) for value in names.values())
            names = sorted(names, key=names.__getitem__) if is_numbered else list(names.values())
        parts = names if isinstance(names, list) else []
        return tuple(str(name) for part in parts for name in (part if isinstance(part, list) else [part]))


class Info(BaseModel):
    codebase_version: str
    fps: float = Field(gt=0, le=1000)
    total_episodes: int | None = Field(None, ge=0, le=MAX_EPISODES)
    chunks_size: int = Field(1000, gt=0)
    data_path: str
    video_path: str | None = None
    features: dict[str, Feature]

    @field_validator("codebase_version")
    @classmethod
    def _known(cls, version: str) -> str:
        if version not in VERSIONS:
            raise ValueError(f"ami reads {', '.join(VERSIONS)}, not '{version}'. Convert the dataset with LeRobot")
        return version


class EpisodeIndex:
    def __init__(self, path: Path) -> None:
        require_content(path / "meta/info.json")
        self.path, self.info = path, validate(Info, read_mapping(path / "meta/info.json"), str(path / "meta/info.json"))
        self._shares_files = self.info.codebase_version == "v3.0"
        self.notes: list[str] = []
        """What is absent, damaged or not listed."""
        every = self._read()
        known = list({row["episode_index"]: row for row in every}.values())
        self.rows = [row for row in known if self.data_file(row).is_file()]
        """One for each episode whose table is on the disk."""
        self._note_differences(every, known)

    def data_file(self, row: Row) -> Path:
        return self._file(self.info.data_path, row, "data")

    def video_file(self, row: Row, key: str) -> Path:
        return self._file(self.info.video_path or "", row, f"videos/{key}", video_key=key)

    def _read(self) -> list[Row]:
        meta = self.path / "meta"
        files = sorted(meta.glob("episodes/*/*.parquet") if self._shares_files else meta.glob("episodes.jsonl"))
        if not files:
            raise AmiError(
                f"{meta} has no list of episodes. Download the rest or, if its recording was killed, record it again."
            )
        if sum(file.stat().st_size for file in files if file.exists()) > MAX_INDEX_BYTES:
            raise AmiError(f"the list of episodes in {meta} is over the limit of 256 MiB. Split the dataset.")
        rows = []
        for file in files:
            try:
                require_content(file)
                found = _parquet_rows(file) if self._shares_files else _json_rows(file)
            except AmiError as error:
                self.notes.append(str(error))
                continue
            except DAMAGE:
                found = [None]
            rows += (valid := [row for row in found if row and self._is_valid(row)])
            if len(valid) < len(found):
                self.notes.append(f"{file} is truncated or damaged, in part or whole. Download it again.")
        if not rows:
            raise AmiError(self.notes[0] if self.notes else f"{meta} lists no episodes. Record some first.")
        return rows

    def _is_valid(self, row: Row) -> bool:
        with suppress(*DAMAGE):
            return all(isinstance(row[key], int) for key in ("episode_index", "length")) and bool(self.data_file(row))
        return False

    def _note_differences(self, every: list[Row], known: list[Row]) -> None:
        path, counts = self.path, Counter(row["episode_index"] for row in every)
        if twice := [number for number, count in counts.items() if count > 1]:
            self.notes.append(f"{path} lists episodes twice ({listed(twice)}). Only the last entry of each is used.")
        if (total := self.info.total_episodes or 0) > len(known):
            self.notes.append(
                f"{path}: meta/info.json counts {total} episodes, and {total - len(known)} are missing from its list "
                f"({listed([number for number in range(total) if number not in counts])}). Download the rest of meta."
            )
        if absent := [row for row in known if not self.data_file(row).is_file()]:
            self.notes.append(
                f"{path}: {len(absent)} of its {len(known)} episodes are missing from the disk "
                f"({listed([row['episode_index'] for row in absent])}). The first needs "
                f"{self.data_file(absent[0]).relative_to(path)}. Download the rest."
            )
        if total <= len(known) and (unlisted := self._unlisted(counts)):
            self.notes.append(f"{path}: {listed(unlisted)} hold episodes that meta does not list. They are left out.")

    def _unlisted(self, numbers: Counter[int]) -> list[Path]:
        """The data files that hold episodes which `meta` does not list, as after a killed or resumed recording."""
        lengths = Counter[Path]()
        for row in self.rows:
            lengths[self.data_file(row)] += row["length"]
        found = []
        for file in sorted((self.path / "data").rglob("[!.]*.parquet")):
            with suppress(*DAMAGE):  # A listed file that is damaged is named when it is read.
                if file not in lengths or (
                    pq.read_metadata(file).num_rows > lengths[file]
                    and set(pq.read_table(file, columns=["episode_index"])[0].unique().to_pylist()) - set(numbers)
                ):
                    found.append(file.relative_to(self.path))
        return found

    def _file(self, template: str, row: Row, prefix: str, **values: Any) -> Path:
        number = row["episode_index"]
        values |= {"episode_index": number, "episode_chunk": number // self.info.chunks_size}
        values |= {key: row[f"{prefix}/{key}"] for key in ("chunk_index", "file_index") if self._shares_files}
        name = PurePosixPath(re.sub(r"\{(\w+)(?::(\d{0,2}d))?\}", lambda m: format(values[m[1]], m[2] or ""), template))
        if name.is_absolute() or ".." in name.parts:
            raise AmiError(f"{self.path} is refused: its meta/info.json points outside its folder, to '{name}'.")
        return self.path / name


def _parquet_rows(file: Path) -> list[Row | None]:
    if pq.read_metadata(file).num_rows > MAX_EPISODES:
        raise AmiError(f"{file} is over the limit of {MAX_EPISODES} episodes. Split the dataset.")
    columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
    return pq.read_table(file, columns=columns).to_pylist()


def _json_rows(file: Path) -> list[Row | None]:
    """The rows of a JSON Lines file, with None for each damaged line."""
    rows: list[Row | None] = []
    for line in filter(bytes.strip, file.read_bytes().split(b"\n")):
        try:
            rows.append(json.loads(line))
        except (ValueError, RecursionError):
            rows.append(None)
    return rows
