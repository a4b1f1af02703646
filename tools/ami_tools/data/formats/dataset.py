"""The base class of every dataset format."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ami_core.common.errors import AmiError, describe
from ami_core.common.placeholders import LfsPointer
from ami_tools.data.episodes.alignment import aligned
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import Finding, Warnings, listed
from ami_tools.data.mapping import DataMap


class Dataset(ABC):
    """A collection of episodes in one format, read one at a time. `open_datasets` makes them.

    `len(dataset)` is the number of episodes that it lists, some of which may turn out to be unreadable. `load` reads
    one, and `episodes` all those that open.

    A format sets `format` and `labels`, and implements `read` and `files`.
    """

    format: str
    """The format's name, such as "ami", "umi" or "lerobot_v3.0"."""
    labels: Sequence[object]
    """For each episode, the file name or number by which the user knows it."""
    declared_rate: float | None = None
    """The frame rate (Hz) that its metadata states, if it does."""
    policy_rate: float | None = None
    """The rate (Hz) at which to train a policy on it by default, if its metadata states one."""
    map_keys: tuple[str, ...] = ()
    """The keys of a data map that have an effect on it. Giving any other prints a warning."""

    def __init__(self, path: Path, mapping: DataMap) -> None:
        self.path, self.mapping = path, mapping
        self.notes: list[str] = []
        """Messages about files or episodes that are missing from the dataset."""
        self.findings: list[Finding] = []
        """Other faults of the dataset as a whole."""
        self.warnings = Warnings()
        self.originals: dict[str, str] = {}
        """By content hash, the episodes read so far. Datasets that are opened together share this and `warnings`."""

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def read(self, index: int) -> Episode:
        """The episode as it is stored: its streams may be out of order, or hold NaN. Raises AmiError if unreadable."""

    @abstractmethod
    def files(self) -> list[Path]:
        """Every file that the episodes are read from, in a fixed order. Caches and checkpoints hash them."""

    def load(self, index: int) -> Episode:
        """Read the episode at `index`, with its streams sorted by time and its bad samples dropped.

        Its `findings` say what was dropped. Images are decoded later, on demand. Raises AmiError if it is unreadable.
        """
        return self._marked_if_copy(aligned(self.read(index)))

    def episodes(self, skipped: list[str]) -> Iterator[Episode]:
        """Yield every episode that opens, and print a warning for each kind of finding.

        Args:
            skipped: A list to which the reason for each unreadable episode is appended. Episodes that fail for the same
                reason share one entry.
        """
        causes: dict[str, tuple[int, str, list[object]]] = {}
        for index in range(len(self)):
            try:
                episode = self.load(index)
            except (AmiError, OSError) as error:
                cause = "LFS" if isinstance(error, LfsPointer) else describe(error)
                place, text, labels = causes.setdefault(cause, (len(skipped), describe(error), []))
                labels.append(self.labels[index])
                costs = f" This costs {len(labels)} episodes: {listed(labels)}." if len(labels) > 1 else ""
                skipped[place : place + 1] = [text + costs]
                continue
            for source, findings in (("", self.findings), (episode.name, episode.findings)):
                for finding in findings:
                    self.warnings.add(source, finding)
            yield episode

    def note(self, kind: str, detail: str) -> None:
        """Record a finding about the whole dataset, once."""
        if Finding(kind, detail) not in self.findings:
            self.findings.append(Finding(kind, detail))

    def _marked_if_copy(self, episode: Episode) -> Episode:
        content = hashlib.sha256(episode.lead_signal.rows.tobytes())
        with suppress(AmiError):  # An unreadable frame is named where it is needed.
            for frames in list(episode.frames.values())[:1]:
                content.update(next(frames.read([0])).tobytes())
        if (original := self.originals.setdefault(content.hexdigest(), episode.name)) == episode.name:
            return episode
        return episode.with_findings(Finding("duplicate", f"it is a copy of {original}, and counts twice. Remove one."))
