import zipfile

import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.common.npz import read_npz


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", a=np.zeros(3 << 20, np.uint8))
    assert path.stat().st_size < 10_000 and read_npz(path, ["a"], 4 << 20)["a"].shape == (3 << 20,)
    with pytest.raises(AmiError, match="limit of 2 MiB"):
        read_npz(path, ["a"], 2 << 20)


def test_a_pickle_a_false_header_and_other_bytes_are_no_arrays(tmp_path):
    np.savez(path := tmp_path / "a.npz", pickled=np.array([{}]), fine=np.ones(2))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("text.npy", "words")
        with archive.open("vast.npy", "w") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**15,)})
    assert read_npz(path, ["fine"], 1 << 20)["fine"].tolist() == [1, 1]
    assert [read_npz(path, [name], 1 << 20) for name in ("pickled", "text", "vast", "absent")] == [None] * 4
