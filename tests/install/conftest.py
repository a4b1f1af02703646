import shutil

import pytest

from support import ROOT


@pytest.fixture
def project(tmp_path):
    """A folder with a copy of the installation scripts, and nothing installed."""
    folder = tmp_path / "project"
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    return folder


@pytest.fixture
def program(tmp_path):
    """Write a shell script, by default into `tmp_path / "bin"`."""

    def write(name, body):
        path = tmp_path / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write
