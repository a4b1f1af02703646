"""Labels: a small file beside a recording that replaces its outcome, so that no recording is ever rewritten."""

from pathlib import Path

from ami_core.common.settings_files import Versioned, read_yaml, write_yaml
from ami_core.recording.metadata import Outcome

SUFFIX = ".label.yaml"


class Label(Versioned):
    outcome: Outcome
    note: str = ""


def label_path(recording: Path) -> Path:
    """Where the label is, or would be written. A link that has no label of its own shares its target's."""
    own = recording.with_suffix(SUFFIX)
    return recording.resolve().with_suffix(SUFFIX) if recording.is_symlink() and not own.exists() else own


def labelled(recording: Path, recorded: Outcome) -> Outcome:
    """The outcome that counts: the label's, or else `recorded`, which is the one inside the recording."""
    path = label_path(recording)
    return read_yaml(path, Label).outcome if path.exists() else recorded


def write_label(recording: Path, outcome: Outcome, note: str = "") -> None:
    write_yaml(label_path(recording), Label(outcome=outcome, note=note))


def remove_label(recording: Path) -> None:
    label_path(recording).unlink(missing_ok=True)
