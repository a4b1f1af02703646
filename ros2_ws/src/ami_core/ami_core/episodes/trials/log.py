"""A folder of trials. Each result is one line, on the disk before the next trial, so a killed run resumes."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import is_occupied, replacing
from ami_core.common.settings_files import read_yaml, write_yaml
from ami_core.episodes.trials.clips import write_clip
from ami_core.episodes.trials.study import Result, Study, Trial
from ami_core.sensors.images import decompress, to_jpeg

STUDY, RESULTS = "trials.yaml", "results.jsonl"
MAX_BYTES = 256 << 20
CLIP_RATE, MAX_CLIP_FRAMES = 5, 300
"""Frames a second, and so a minute at most."""


class Log:
    def __init__(self, folder: Path, study: Study) -> None:
        """Read the results that the folder already holds. This writes nothing."""
        self.folder, self.study = folder, study
        self.results: dict[Trial, Result] = {}
        self.voids: list[Result] = []
        self.begun, self._valid_bytes, self._lacks_newline = 0, 0, False
        self._kinds: Counter[tuple[int, int, str]] = Counter()
        self._is_extended = False
        if (folder / RESULTS).exists():
            self._read(folder / RESULTS)

    @classmethod
    def open(cls, folder: Path) -> "Log":
        if not (folder / STUDY).is_file():
            raise AmiError(f"{folder} holds no trials: it has no {STUDY}. Give the folder that a run of trials wrote.")
        return cls(folder, read_yaml(folder / STUDY, Study))

    @classmethod
    def for_study(cls, folder: Path, study: Study) -> "Log":
        """A new log, or the folder's own if it began with the same study. More episodes extend that study."""
        if not (folder / STUDY).exists():
            if is_occupied(folder):
                raise AmiError(f"{folder} exists and holds no trials. Choose a new or empty folder.")
            return cls(folder, study)
        log = cls.open(folder)
        if changed := [name for name in study.differences(log.study) if name != "episodes"]:
            what = {"cell": "robot, task or speed"}.get(changed[0], changed[0])
            raise AmiError(
                f"{folder} began with another plan: its {what} differed, as {STUDY} shows. Resume with the same "
                "plan, or choose another folder. 'ami trials report' joins several."
            )
        if study.episodes < (planned := log.study.episodes):
            how = f"Set 'placements' to {planned}" if study.live else f"Give --episodes {planned}"
            raise AmiError(f"{folder} holds a larger study. {how} to resume it, or more to extend it.")
        log.study, log._is_extended = (
            log.study.model_copy(update={"episodes": study.episodes}),
            study.episodes > planned,
        )
        return log

    def create(self) -> None:
        if self._is_extended or not (self.folder / STUDY).exists():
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
        return self.folder / "clips" / f"{trial.policy}_{trial.condition}_{trial.seed}.webm"

    def find_clip(self, result: Result) -> Path | None:
        """Version 0.1 wrote animated WebP, at twice the real speed."""
        path = self.clip_path(result)
        return next(filter(Path.is_file, (path, path.with_suffix(".webp"))), None)

    def keeps_clip(self, result: Result) -> bool:
        """Whether a result that is about to be appended is the first failure of its kind, policy and condition."""
        return not result.succeeded and not self._kinds[_kind(result)]

    def save_clip(self, result: Result, frames: Sequence[np.ndarray]) -> None:
        """Save the RGB frames of a live trial, at `CLIP_RATE`, if the log keeps its clip.

        Encoding takes seconds, so it goes on in a thread: the operator's page neither waits nor loses a verdict by it.
        """
        if frames and self.keeps_clip(result):
            Thread(target=_write_or_warn, args=(self.clip_path(result), list(frames)[-MAX_CLIP_FRAMES:])).start()

    def _read(self, path: Path) -> None:
        if path.stat().st_size > MAX_BYTES:
            raise AmiError(f"{path} is over the limit of 256 MiB. Is it the right file?")
        self.results, self.voids, self.begun, self._valid_bytes, self._lacks_newline = {}, [], 0, 0, False
        self._kinds.clear()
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
            return
        if replaced := self.results.get(trial):  # The operator has changed a verdict.
            self._kinds[_kind(replaced)] -= 1
        if result.ending == "void":
            self.results.pop(trial, None)
            self.voids.append(result)
        else:
            self.results[trial] = result
            self._kinds[_kind(result)] += 1


def _write_or_warn(path: Path, frames: Sequence[np.ndarray]) -> None:
    try:
        write_clip(path, frames, CLIP_RATE)
    except (AmiError, OSError) as error:  # An OSError's path would tell which policy ran.
        logging.getLogger(__name__).warning("a clip was not saved: %s", getattr(error, "strerror", error))


def _kind(result: Result) -> tuple[int, int, str]:
    return result.trial.policy, result.trial.condition, result.ending
