"""The page's list of episodes: the recordings in this run's folders, whichever run made them, with their labels."""

from collections.abc import Container, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import SeekingReader

from ami_core.common.errors import AmiError, UnknownName, describe
from ami_core.recording.labels import labelled, remove_label, write_label
from ami_core.recording.metadata import RECORD_NAME, Outcome
from ami_core.recording.reader import MAX_RECORD_BYTES, TORN, metadata_in

MAX_LISTED = 1000
"""Of each folder. The newest are listed."""


class Summary(NamedTuple):
    outcome: Outcome = "unfinished"
    seconds: float | None = None
    dropped: int = 0
    is_rollout: bool = False


class Episodes:
    def __init__(self, patterns: Mapping[str, Path], good: Outcome) -> None:
        """`patterns` gives each file pattern's folder. `good` is the outcome with which a demonstration is kept."""
        self._patterns, self._good = patterns, good

    def rows(self, being_written: Container[str] = ()) -> list[dict[str, Any]]:
        rows = []
        for path in self._paths():
            with suppress(OSError):  # It has just been pruned or moved.
                summary = _summary(path)
                if summary.seconds is not None or path.name not in being_written:
                    rows.append(self._row(path, summary))
        return rows

    def path(self, name: str) -> Path:
        """A name only ever selects among the listed files."""
        if path := next((path for path in self._paths() if path.name == name), None):
            return path
        raise AmiError("that recording is no longer in its folder.")

    def relabel(self, name: str, outcome: str) -> None:
        """The outcome that the recording holds itself needs no label, so choosing it restores the dataset's hash."""
        path = self.path(name)
        summary = _summary(path)
        choices = self._choices(summary)
        if outcome not in choices:
            raise UnknownName("outcome", outcome, choices)
        if outcome == summary.outcome:
            remove_label(path)
        else:
            write_label(path, next(choice for choice in choices if choice == outcome))

    def _paths(self) -> list[Path]:
        return [
            path
            for pattern, folder in self._patterns.items()
            for path in sorted(folder.glob(pattern), reverse=True)[:MAX_LISTED]
        ]

    def _choices(self, summary: Summary) -> list[Outcome]:
        usual: list[Outcome] = ["success" if summary.is_rollout else self._good, "failure", "discarded"]
        return list(dict.fromkeys([*usual, summary.outcome]))

    def _row(self, path: Path, summary: Summary) -> dict[str, Any]:
        row = {"name": path.name, "seconds": summary.seconds, "dropped": summary.dropped}
        try:
            return row | {"outcome": labelled(path, summary.outcome), "choices": self._choices(summary)}
        except (AmiError, OSError) as error:
            return row | {"outcome": describe(error), "choices": self._choices(summary)}


def _summary(path: Path) -> Summary:
    stat = path.stat()
    return _read_summary(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=4 * MAX_LISTED)
def _read_summary(path: Path, *_version: int) -> Summary:
    """From the index at the file's end, which takes no longer for a large file. One without it is unfinished."""
    with path.open("rb") as file, suppress(AmiError, OSError, *TORN):
        reader = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES)
        if (index := reader.get_summary()) and (statistics := index.statistics):
            *_, record = (record for record in reader.iter_metadata() if record.name == RECORD_NAME)
            metadata = metadata_in(record, path)
            seconds = round((statistics.message_end_time - statistics.message_start_time) * 1e-9, 1)
            return Summary(metadata.outcome, seconds, metadata.dropped_frames, metadata.rollout is not None)
    return Summary()
