"""The on-disk cache of training samples, built once for each dataset and each observation and action space."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ami_core.common import poses
from ami_core.common.caches import cache_root, cached, make_room, require_room
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Strict
from ami_core.policy.bundle import PoseRow, Provenance
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_core.policy.spaces import Spaces
from ami_tools.common.progress import say, track
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.fingerprint import content_of
from ami_tools.data.samples.row_file import RowFile
from ami_tools.data.samples.sampling import load_samples
from ami_tools.data.samples.selection import first_episode, nothing_usable, usable_episodes

LAYOUT = 6
"""Part of the cache's key: raise it when the same recordings would give other samples."""
MAX_START_POSES = 64
EPISODES_TO_ESTIMATE = 3
"""The cache's size is extrapolated from the smallest of this many episodes, so that a full disk fails early."""
INDEX = "index.json"


class CacheIndex(Strict):
    arrays: dict[str, tuple[str, tuple[int, ...]]]
    """Each file's type and shape."""
    episodes: tuple[tuple[str, int], ...]
    """Each episode's key and number of samples."""
    provenance: Provenance
    skipped: tuple[str, ...]


class SampleCache:
    def __init__(self, folder: Path, spaces: Spaces) -> None:
        index = CacheIndex.model_validate_json((folder / INDEX).read_bytes())
        self.spaces, self.provenance, self.skipped = spaces, index.provenance, index.skipped
        self.key = folder.name
        self._tables = {
            name: RowFile((folder / name).open("rb"), kind, shape[1:]) for name, (kind, shape) in index.arrays.items()
        }
        if any(len(table) != index.arrays[name][1][0] for name, table in self._tables.items()):
            raise ValueError("a file of the cache is cut short")
        self.keys, counts = zip(*index.episodes, strict=True)
        self.episode = np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @classmethod
    def of(
        cls,
        datasets: Sequence[Dataset],
        spaces: Spaces,
        failures: bool,
        depth: DepthBundle | None = None,
        content: str | None = None,
    ) -> "SampleCache":
        """Open the cache of these datasets, building it if needed.

        `content` is their `content_of`, if already known.
        """
        key = f"{LAYOUT} {failures} {content or content_of(datasets)} {spaces.model_dump_json()}"
        return cached(
            "samples",
            hashlib.sha256(key.encode()).hexdigest()[:24],
            lambda folder: _build(datasets, spaces, failures, DepthModel(depth) if depth else None, folder),
            lambda folder: cls(folder, spaces),
        )

    def __len__(self) -> int:
        return len(self.episode)

    def table(self, name: str) -> RowFile:
        """All the rows of "state", "actions" or "grasp"."""
        return self._tables[name]

    def batch(self, rows: np.ndarray, images: bool = True) -> dict[str, np.ndarray]:
        """`state`, `actions`, `imitate` and each `image_CAMERA`, for these samples."""
        batch = {name: self._tables[name][rows] for name in ("state", "actions", "imitate")}
        for camera in self.spaces.cameras if images else ():
            batch[f"image_{camera}"] = self._tables[f"pictures_{camera}"][self._tables[f"frames_{camera}"][rows]]
        return batch


def _build(datasets: Sequence[Dataset], spaces: Spaces, failures: bool, depth: DepthModel | None, folder: Path) -> None:
    first = first_episode(datasets, failures)
    shapes: dict[str, tuple[str, tuple[int, ...]]] = {}
    skipped: list[str] = []
    starts: list[PoseRow] = []
    episodes: list[tuple[str, int]] = []
    widths, sizes = [], []
    claimed = sum(map(len, datasets))

    def count(name: str) -> int:
        return shapes[name][1][0] if name in shapes else 0

    for episode in track(usable_episodes(datasets, skipped, failures), "Reading episodes", claimed):
        try:
            samples, seen = load_samples(episode.like(first), spaces, depth)
        except AmiError as error:
            skipped.append(str(error))
            continue
        arrays = {
            "state": samples.state,
            "actions": samples.actions,
            "imitate": samples.imitate,
            "grasp": samples.grasp,
        }
        for camera, (images, indices) in seen.items():
            arrays |= {f"pictures_{camera}": images, f"frames_{camera}": indices + count(f"pictures_{camera}")}
        sizes.append(sum(rows.nbytes for rows in arrays.values()))
        if len(sizes) == EPISODES_TO_ESTIMATE:
            require_room(min(sizes) * max(claimed - len(skipped) - len(episodes), 1))
        make_room(sizes[-1], written=sum(sizes[:-1]))
        for name, rows in arrays.items():
            with (folder / name).open("ab") as file:
                file.write(np.ascontiguousarray(rows).data)
            shapes[name] = (rows.dtype.name, (count(name) + len(rows), *rows.shape[1:]))
        episodes.append((episode.key, len(samples.times)))
        if episode.has_arm:
            start = episode.motion_at(samples.times[:1], "width")
            starts.append(np.append(start.tcp[0, :3, 3], poses.quaternion_of(start.tcp[0])).round(4).tolist())
            widths.append(start.widths.item())
    if not episodes:
        raise nothing_usable(skipped)
    provenance = Provenance(
        task=first.task,
        rig=first.rig,
        episodes=len(episodes),
        start_poses=tuple(starts[:: math.ceil(len(episodes) / MAX_START_POSES)]),
        start_width=round(float(np.median(widths or 0)), 4),
    )
    index = CacheIndex(arrays=shapes, episodes=tuple(episodes), provenance=provenance, skipped=tuple(skipped))
    (folder / INDEX).write_text(index.model_dump_json())
    say(f"Cached {count('state')} samples in {cache_root()}")
