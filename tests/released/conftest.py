import shutil
from pathlib import Path

import pytest


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A copy of the release's files, as the working directory."""
    folder = shutil.copytree(Path(__file__).parent / "files", tmp_path / "files")
    monkeypatch.chdir(folder)
    return folder
