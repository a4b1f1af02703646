"""Records roll-outs in a folder, and deletes the oldest to stay within a budget of bytes."""

from collections import deque
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from ami_core.common import outputs
from ami_core.recording.labels import remove_label
from ami_core.recording.metadata import EpisodeMetadata, Outcome
from ami_core.recording.writer import EpisodeWriter

PATTERN = "rollout_????????T??????_??????Z.mcap"
MARGIN_SECONDS = 1.0
"""Kept before the start and after the end, so that a fault's cause and the braking are both there."""
MAX_MARGIN_MESSAGES = 5000
MAX_FILE_BYTES = 1 << 30
MIN_FREE_BYTES = 200_000_000


class Rollouts:
    """Only files that it named itself are ever deleted, so renaming one keeps it."""

    def __init__(self, folder: Path, budget: int, metadata: EpisodeMetadata) -> None:
        self._folder, self._budget, self.metadata = folder, budget, metadata
        self._file_limit = min(MAX_FILE_BYTES, budget // 4)
        self._margin: deque[tuple[str, str, float, bytes]] = deque(maxlen=MAX_MARGIN_MESSAGES)
        self._latched: dict[str, tuple[str, bytes]] = {}
        self._writer: EpisodeWriter | None = None
        self._rollout = metadata.rollout
        self._ended_at: float | None = None
        self.path: Path | None = None
        self.files = 0
        self._own: set[Path] = set()
        self._seed: int | None = None
        self._outcome: Outcome = "unjudged"
        folder.mkdir(parents=True, exist_ok=True)
        require_space(self._folder)

    def judge(self, seed: int, outcome: Outcome, ending: str | None = None) -> None:
        """Set the outcome and ending of the simulated episode with this seed, if that episode's file is still open."""
        if seed == self._seed:
            self._outcome = outcome
            self._rollout = self._rollout and self._rollout.model_copy(update={"ending": ending})

    def set_running(self, running: bool, now: float, seed: int | None = None) -> None:
        """Open a file when the policy starts, or begin the closing margin when it stops. `seed` is the simulator's."""
        if running and (self._writer is None or self._ended_at is not None):
            self.close()
            self._seed, self._outcome = seed, "unjudged"
            self._open(now)
        elif not running and self._writer is not None and self._ended_at is None:
            self._ended_at = now

    def add(self, topic: str, kind: str, now: float, data: bytes) -> None:
        if self._ended_at is not None and abs(now - self._ended_at) > MARGIN_SECONDS:
            self.close()
        if self._writer is None:
            self._margin.append((topic, kind, now, data))
            while abs(now - self._margin[0][2]) > MARGIN_SECONDS:
                self._margin.popleft()
            return
        self._writer.serialised(topic, kind, now, data)
        if self._writer.size > self._file_limit and self._ended_at is None:
            self._open(now)

    def latch(self, topic: str, kind: str, now: float, data: bytes) -> None:
        """Add a message that is sent only once, such as a calibration. Every later file begins with it too."""
        self._latched[topic] = kind, data
        if self._writer is not None:
            self._writer.serialised(topic, kind, now, data)

    def close(self) -> None:
        writer, self._writer, self._ended_at = self._writer, None, None
        if writer is not None:
            writer.close(self._outcome, rollout=self._rollout)
            self._prune(self._budget)

    def _open(self, now: float) -> None:
        self.close()
        self._prune(self._budget - self._file_limit)
        require_space(self._folder)
        self.path = self._folder / f"rollout_{datetime.now(timezone.utc):%Y%m%dT%H%M%S_%f}Z.mcap"
        metadata = self.metadata.model_copy(update={"seed": self._seed})
        self._writer, self.files = EpisodeWriter(self.path, metadata), self.files + 1
        self._own.add(self.path)
        self._rollout = metadata.rollout
        for topic, (kind, data) in self._latched.items():
            self._writer.serialised(topic, kind, self._margin[0][2] if self._margin else now, data)
        while self._margin:
            self._writer.serialised(*self._margin.popleft())

    def _prune(self, allowed: int) -> None:
        """Delete the oldest files past `allowed` bytes. This run's count as newest, since the clock may be unset."""
        total = 0
        for path in sorted(self._folder.glob(PATTERN), key=lambda path: (path in self._own, path), reverse=True):
            with suppress(FileNotFoundError):  # Someone has just renamed it, to keep it.
                total += path.stat().st_size
                if total > allowed:
                    path.unlink()
                    remove_label(path)


def require_space(folder: Path) -> None:
    outputs.require_space(folder, MIN_FREE_BYTES, "Make room, or record to another folder.")
