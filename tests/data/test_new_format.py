"""A dataset format takes one module and one line in `FORMATS`."""

import sys
from types import SimpleNamespace

import numpy as np

from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.formats import FORMATS
from ami_tools.data.formats.dataset import Dataset


class Table(Dataset):
    """One episode in a text file, whose columns are the time, a state and an action."""

    format, labels = "table", (0,)

    def read(self, index):
        rows = np.loadtxt(self.path)
        signals = {"state": Signal(rows[:, 0], rows[:, 1:2]), "action": Signal(rows[:, 0], rows[:, 2:])}
        return Episode(str(self.path), {}, signals)

    def files(self):
        return [self.path]


def test_a_registered_format_is_found_cleaned_and_converted(ami, read, check, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ami_tools.data.formats.table", SimpleNamespace(open_dataset=Table))
    monkeypatch.setitem(FORMATS, "table", ("*.table",))
    rows = np.outer(np.arange(20), [0.1, 1, 2])
    (folder := tmp_path / "set").mkdir()
    np.savetxt(folder / "Demo.TABLE", rows[::-1])
    assert check(folder).keys() == {"stamps"}
    assert ami("data", "convert", folder, "--out", tmp_path / "out", "--json").json()["frames"] == 20
    np.testing.assert_array_equal(read(tmp_path / "out")[0].signals["action"].rows, rows[:, 2:])
