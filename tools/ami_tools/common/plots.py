"""Saving a plot. It needs no display, and the file is written atomically."""

from pathlib import Path

from matplotlib.figure import Figure

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing

SUFFIXES = (".png", ".pdf", ".svg")


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise AmiError(f"{path} must end in {', '.join(SUFFIXES)}.")
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110, format=path.suffix[1:].lower())
