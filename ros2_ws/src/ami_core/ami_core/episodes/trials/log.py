"""A folder of trials. Each result is one line, on the disk before the next trial, so a killed run resumes."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ami_core.common.errors import AmiError
from ami_core.common.outputs import is_occupied, replacing
from ami_core.common.settings_files import read_yaml, write_yaml
from ami_core.episodes.trials.study import Result, Study, Trial
from ami_core.sensors.images import decompress, to_jpeg

STUDY, RESULTS = "trials.yaml", "results.jsonl"
MAX_BYTES = 256 << 20
CLIP_RATE, CLIP_HEIGHT, MAX_CLIP_FRAMES = 4, 128, 240
"""Frames kept a second. A clip plays at twice the real speed."""


class Log:
    def __init__(self, folder: Path, study: Study) -> None:
        """Read the results that the folder already holds. This writes nothing."""
        self.folder, self.study = folder, study
        self.results: dict[Trial, Result] = {}
        self.voids: list[Result] = []
        self.begun, self._valid_bytes, self._lacks_newline = 0, 0, False
        self._kinds: set[tuple[int, int, str]] = set()
        if (folder / RESULTS).exists():
            self._read(folder / RESULTS)

    @classmethod
    def open(cls, folder: Path) -> "Log":
        if not (folder / STUDY).is_file():
            raise AmiError(f"{folder} holds no trials: it has no {STUDY}. Give the folder that a run of trials wrote.")
        return cls(folder, read_yaml(folder / STUDY, Study))

    @classmethod
    def for_study(cls, folder: Path, study: Study) -> "Log":
        """A new log, or the folder's own if it began with the same study."""
        if not (folder / STUDY).exists():
            if is_occupied(folder):
                raise AmiError(f"{folder} exists and holds no trials. Choose a new or empty folder.")
            return cls(folder, study)
        log = cls.open(folder)
        if changed := study.differences(log.study):
            what = {"cell": "robot, task or speed"}.get(changed[0], changed[0])
            raise AmiError(
                f"{folder} began with another plan: its {what} differed, as {STUDY} shows. Resume with the same "
                "plan, or choose another folder. 'ami trials report' joins several."
            )
        return log

    def create(self) -> None:
        if not (self.folder / STUDY).exists():
            write_yaml(self.folder / STUDY, self.study)

    def append(self, result: Result) -> None:
        path = self.folder / RESULTS
        if path.exists() and path.stat().st_size != self._valid_bytes:  # It was edited meanwhile, or its end is torn.
            self._read(path)
        with path.open("ab") as file:
            file.truncate(self._valid_bytes if file.tell() else 0)
            line = b"\n" * self._lacks_newline + result.model_dump_json(exclude_defaults=True).encode() + b"\n"
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._valid_bytes, self._lacks_newline = path.stat().st_size, False
        self._add(result)

    def image_path(self, kind: str, number: int) -> Path:
        """Files are numbered, so that no user's name becomes a path."""
        return self.folder / "pictures" / f"{kind}_{number}.jpg"

    def image(self, kind: str, number: int) -> np.ndarray | None:
        path = self.image_path(kind, number)
        return decompress(path.read_bytes(), str(path)) if path.is_file() else None

    def save_image(self, kind: str, number: int, image: np.ndarray) -> None:
        """Save an image, unless one of this kind and number is there already."""
        if not (path := self.image_path(kind, number)).exists():
            with replacing(path) as temporary:
                temporary.write_bytes(to_jpeg(image).tobytes())

    def withdraw_images(self, trial: Trial) -> None:
        """After a void, delete the images of its placement and its condition, unless a judged trial has used them."""
        if all(judged.seed != trial.seed for judged in self.results):
            self.image_path("placement", trial.seed).unlink(missing_ok=True)
        if all(judged.condition != trial.condition for judged in self.results):
            self.image_path("condition", trial.condition).unlink(missing_ok=True)

    def clip_path(self, result: Result) -> Path:
        trial = result.trial
        return self.folder / "clips" / f"{trial.policy}_{trial.condition}_{trial.seed}.webp"

    def save_clip(self, result: Result, frames: Sequence[np.ndarray]) -> None:
        """Save a clip only of the first failure of each kind, for each policy and condition."""
        if result.succeeded or not frames or _kind(result) in self._kinds:
            return
        images = [Image.fromarray(frame) for frame in frames[:MAX_CLIP_FRAMES]]
        for image in images:
            image.thumbnail((4 * CLIP_HEIGHT, CLIP_HEIGHT))
        with replacing(self.clip_path(result)) as temporary:
            timing = {"duration": 500 // CLIP_RATE, "loop": 0}
            images[0].save(temporary, "webp", save_all=True, append_images=images[1:], quality=55, **timing)

    def _read(self, path: Path) -> None:
        if path.stat().st_size > MAX_BYTES:
            raise AmiError(f"{path} is over the limit of 256 MiB. Is it the right file?")
        self.results, self.voids, self.begun, self._valid_bytes, self._lacks_newline = {}, [], 0, 0, False
        for number, line in enumerate(path.read_bytes().splitlines(keepends=True), 1):
            ended = line.endswith((b"\n", b"\r"))
            try:
                if text := line.decode("utf-8-sig").strip():
                    self._add(Result.model_validate_json(text))
            except (ValueError, IndexError):
                if not ended:  # A crash tore the last line, and that trial is run again.
                    return
                raise AmiError(f"{path}, line {number}: not a result of these trials. Correct or delete it.") from None
            self._valid_bytes, self._lacks_newline = self._valid_bytes + len(line), not ended

    def _add(self, result: Result) -> None:
        trial, study = result.trial, self.study
        if not (0 <= trial.policy < len(study.policies) and 0 <= trial.condition < len(study.conditions)):
            raise IndexError
        if result.ending == "begun":
            self.begun += 1
        elif result.ending == "void":
            self.voids.append(result)
        else:
            self.results[trial] = result
            self._kinds.add(_kind(result))


def _kind(result: Result) -> tuple[int, int, str]:
    return result.trial.policy, result.trial.condition, result.ending
