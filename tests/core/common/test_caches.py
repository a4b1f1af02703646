import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from ami_core.common import caches
from ami_core.common.errors import AmiError
from ami_core.common.locks import LOCK_FILE, lock


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("AMI_CACHE_GB", "3e-6")  # 3000 bytes.
    return tmp_path / "ami"


def left_by_an_earlier_run(root, name, hours_ago, size=1000):
    (root / name).mkdir(parents=True)
    (root / name / "data").write_bytes(bytes(size))
    (root / name / LOCK_FILE).touch()
    os.utime(root / name, (time.time() - 3600 * hours_ago,) * 2)


def get(key, size=1000, builds=None):
    def build(folder):
        (folder / "data").write_bytes(bytes(size))
        (builds if builds is not None else []).append(key)

    return caches.cached("samples", key, build, lambda folder: len((folder / "data").read_bytes()), size)


def kept():
    return {entry.path.name for entry in caches.entries()}


def test_an_entry_is_built_once_and_again_when_damaged(root):
    builds = []
    assert (get("a", builds=builds), get("a", builds=builds), builds) == (1000, 1000, ["a"])
    (root / "samples/a/data").unlink()
    assert (get("a", builds=builds), builds) == (1000, ["a", "a"])


def test_the_longest_unused_goes_first_but_not_one_in_use_nor_an_engine(root):
    for name, hours_ago in {"tensorrt/engine": 9, "samples/busy": 8, "latents/old": 7, "samples/recent": 1}.items():
        left_by_an_earlier_run(root, name, hours_ago, 600)
    handle = lock(root / "samples/busy" / LOCK_FILE, shared=True)
    get("new")
    os.close(handle)
    assert kept() == {"engine", "busy", "recent", "new"}


def test_what_is_over_the_budget_by_itself_is_kept_with_a_warning(root, capsys):
    left_by_an_earlier_run(root, "samples/old", 1)
    left_by_an_earlier_run(root, "tensorrt/engine", 2)
    assert (get("large", 5000), kept()) == (5000, {"large", "engine"})
    assert capsys.readouterr().err.count("budget of") == 1


def test_a_disk_without_room_is_refused_before_building_or_deleting(root, monkeypatch):
    left_by_an_earlier_run(root, "samples/old", 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20, total=1 << 40))
    builds = []
    with pytest.raises(AmiError, match="XDG_CACHE_HOME"):
        get("a", builds=builds)
    assert (builds, kept()) == ([], {"old"})


def test_what_a_killed_run_left_is_cleared(root):
    program = (
        "import os; from ami_core.common.caches import cached; cached('latents', 'a', lambda _: os._exit(9), open)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert any((root / "latents").iterdir())
    left_by_an_earlier_run(root, "samples/tmpx8f2k1", 48, 10)
    get("b")
    assert [path.name for path in root.glob("*/*")] == ["b"]


def test_a_digest_follows_the_bytes_even_when_size_and_date_are_restored(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "time", SimpleNamespace(time=lambda: time.time() + 10))
    (path := tmp_path / "a").write_bytes(bytes(300_000))
    before, stat = caches.content_digest([path]), path.stat()
    assert caches.content_digest([shutil.copy(path, tmp_path / "b")]) == before == caches.content_digest([path])
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_bytes(bytes(150_000) + b"x" + bytes(149_999))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert caches.content_digest([path]) != before


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "1,5"])
def test_a_bad_budget_is_named(monkeypatch, text):
    monkeypatch.setenv("AMI_CACHE_GB", text)
    with pytest.raises(AmiError, match="number of gigabytes"):
        get("a")
