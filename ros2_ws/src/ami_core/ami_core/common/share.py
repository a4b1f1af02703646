"""Finds the shipped launch files, configuration, calibration and models."""

import importlib.util
import os
from functools import cache
from pathlib import Path

from ami_core.common.errors import AmiError, UnknownName


@cache
def share() -> Path:
    """The checkout's root, or the share folder of a wheel or a colcon install."""
    package = importlib.util.find_spec("ami_bringup")
    for parent in Path(package.origin).resolve().parents if package and package.origin else ():
        for folder in (parent / "share" / "ami_bringup", parent):
            if (folder / "config" / "robots" / "sim.yaml").is_file():
                return folder
    raise AmiError("ami_bringup's share folder is missing. Install ami again.")


def config_file(kind: str, name: str) -> Path:
    """A shipped robot or task by its name, or the user's own file by its path."""
    shipped = {path.stem: path for path in (share() / "config" / f"{kind}s").glob("*.yaml")}
    if name.lower() in shipped:
        return shipped[name.lower()]
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 (pathlib's raises for ~nobody_here)
    if path.is_file() or path.suffix or "/" in name:
        return path
    raise UnknownName(kind, name, shipped)
