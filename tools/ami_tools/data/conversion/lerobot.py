"""Writes a LeRobot v3.0 dataset, with one data file and one video a camera for each episode."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ami_core.common import poses
from ami_core.common.settings_files import write_yaml
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Segment
from ami_tools.data.formats.foreign import Origin
from ami_tools.data.formats.lerobot import ARM_COLUMNS, IMAGES, ORIGIN, STATE
from ami_tools.data.storage.video import write_video

FILES_PER_CHUNK = 1000
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
PIXELS_PER_FRAME = 16
"""How many pixels of each image are sampled for LeRobot's image statistics."""


class Writer:
    format = "lerobot_v3.0"

    def __init__(self, folder: Path, first: Episode) -> None:
        self.rate, self._folder, self._first = max(round(first.rate), 1), folder, first
        self._episodes: list[dict[str, Any]] = []
        self._tasks: dict[str, int] = {}
        self._values: dict[str, list[np.ndarray]] = {}
        self._rows, self._rng = 0, np.random.default_rng(0)

    def add(self, segment: Segment) -> None:
        index, count, task = len(self._episodes), len(segment.times), segment.episode.task or "task"
        place = _place(index)
        row = {"episode_index": index, "tasks": [task], "length": count}
        row |= {"dataset_from_index": self._rows, "dataset_to_index": self._rows + count}
        row |= {f"data/{key}": value for key, value in place.items()} | {f"meta/episodes/{key}": 0 for key in place}
        values = {}
        for camera in segment.episode.frames:
            key, pixels = IMAGES + camera, list[np.ndarray]()
            path = self._new_file(VIDEO_PATH.format(video_key=key, **place))
            images = self._sampling(segment.images(camera), pixels)
            write_video(path, images, self.rate, g="2", crf="18", preset="veryfast")
            values[key] = (np.concatenate(pixels)[:, :, None, None] / 255).astype(np.float32)
            row |= {f"videos/{key}/{name}": value for name, value in place.items()}
            row |= {f"videos/{key}/from_timestamp": 0.0, f"videos/{key}/to_timestamp": count / self.rate}
        frame = np.arange(count)
        columns: dict[str, np.ndarray] = {key: rows.astype(np.float32) for key, rows in self._vectors(segment).items()}
        columns |= {
            "timestamp": (frame / self.rate).astype(np.float32),
            "frame_index": frame,
            "episode_index": 0 * frame + index,
            "index": frame + self._rows,
            "task_index": 0 * frame + self._tasks.setdefault(task, len(self._tasks)),
        }
        arrays = {
            key: pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]) if rows.size > count else rows.ravel()
            for key, rows in columns.items()
        }
        pq.write_table(pa.table(arrays), self._new_file(DATA_PATH.format(**place)))
        for key, rows in (values | {key: rows.reshape(count, -1) for key, rows in columns.items()}).items():
            self._values.setdefault(key, []).append(rows)
            row |= {f"stats/{key}/{name}": value for name, value in _statistics(rows, count).items()}
        self._episodes.append(row)
        self._rows += count

    def close(self) -> None:
        """No file stays open between episodes."""

    def finish(self) -> None:
        for camera in self._first.frames:  # The last episode may have failed half-way.
            unused = VIDEO_PATH.format(video_key=IMAGES + camera, **_place(len(self._episodes)))
            (self._folder / unused).unlink(missing_ok=True)
        pq.write_table(pa.Table.from_pylist(self._episodes), self._new_file("meta/episodes/chunk-000/file-000.parquet"))
        # LeRobot reads the tasks with pandas, and expects their text as the index.
        types = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
        described = [
            {"name": n, "field_name": n, "pandas_type": p, "numpy_type": t, "metadata": None}
            for n, (p, t) in types.items()
        ]
        pandas = {"index_columns": ["task"], "column_indexes": [], "columns": described, "pandas_version": "2.0.0"}
        columns = {"task_index": list(self._tasks.values()), "task": list(self._tasks)}
        tasks = pa.table(columns, metadata={"pandas": json.dumps(pandas)})
        pq.write_table(tasks, self._new_file("meta/tasks.parquet"))
        totals = {key: _statistics(np.concatenate(pieces), self._rows) for key, pieces in self._values.items()}
        self._new_file("meta/stats.json").write_text(json.dumps(totals, indent=1))
        self._new_file("meta/info.json").write_text(json.dumps(self._info(), indent=1))
        views = {name: frames.view.at_size(*self._size(name)) for name, frames in self._first.frames.items()}
        origin = Origin(task=self._first.task, rate=self.rate, rig=self._first.rig, views=views)
        write_yaml(self._folder / ORIGIN, origin)

    def _vectors(self, segment: Segment) -> dict[str, np.ndarray]:
        """An arm's action is its next pose, or joints if it has only five, and the commanded width."""
        episode, times = segment.episode, segment.times
        if not episode.has_arm:
            state, action = (episode.signals[name].latest_at(times) for name in ("state", "action"))
            return {STATE: state, "action": action}
        later = np.minimum(times + 1 / self.rate, timeline.next_hole(episode.holes(), times))
        if self._first.needs_joint_space:
            now, then = (episode.signals["joints"].at(at) for at in (times, later))
        else:
            now, then = (poses.encode(episode.tcp_at(at)) for at in (times, later))
        width, commanded = (episode.signals[name].at(times) for name in ("width", "commanded_width"))
        return {STATE: np.hstack([now, width]), "action": np.hstack([then, commanded])}

    def _info(self) -> dict[str, Any]:
        first, features = self._first, dict[str, Any]()
        for key, pieces in self._values.items():
            names: tuple[str, ...] | None = None
            if key in (STATE, "action") and first.needs_joint_space:
                names = (*(f"{joint}.pos" for joint in first.joint_names), "gripper_width")
            elif key in (STATE, "action"):
                names = ARM_COLUMNS if first.has_arm else first.columns.get(key.removeprefix("observation.")) or None
            features[key] = {"dtype": pieces[0].dtype.name, "shape": pieces[0].shape[1:], "names": names}
        for camera in first.frames:
            width, height = self._size(camera)
            stream = {
                "height": height,
                "width": width,
                "codec": "h264",
                "pix_fmt": "yuv420p",
                "fps": self.rate,
                "channels": 3,
                "is_depth_map": False,
            }
            features[IMAGES + camera] = {
                "dtype": "video",
                "shape": (height, width, 3),
                "names": ("height", "width", "channels"),
                "info": {f"video.{key}": value for key, value in stream.items()} | {"has_audio": False},
            }
        return {
            "codebase_version": "v3.0",
            "robot_type": None,
            "total_episodes": len(self._episodes),
            "total_frames": self._rows,
            "total_tasks": len(self._tasks),
            "chunks_size": FILES_PER_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self.rate,
            "splits": {"train": f"0:{len(self._episodes)}"},
            "data_path": DATA_PATH,
            "video_path": VIDEO_PATH if first.frames else None,
            "features": features,
        }

    def _size(self, camera: str) -> tuple[int, int]:
        lens = self._first.frames[camera].view.lens
        return lens.width // 2 * 2, lens.height // 2 * 2

    def _sampling(self, images: Iterator[np.ndarray], pixels: list[np.ndarray]) -> Iterator[np.ndarray]:
        for image in images:
            pixels.append(self._rng.choice(image.reshape(-1, 3), PIXELS_PER_FRAME))
            yield image

    def _new_file(self, name: str) -> Path:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name


def _place(episode: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(episode, FILES_PER_CHUNK), strict=True))


def _statistics(rows: np.ndarray, count: int) -> dict[str, Any]:
    rows = rows.astype(float)
    found = {"min": rows.min(axis=0), "max": rows.max(axis=0), "mean": rows.mean(axis=0), "std": rows.std(axis=0)}
    found |= {name: np.quantile(rows, share, axis=0) for name, share in QUANTILES.items()}
    return {name: value.tolist() for name, value in found.items()} | {"count": [count]}
