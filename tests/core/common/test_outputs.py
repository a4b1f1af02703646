import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ami_core.common.errors import AmiError, describe
from ami_core.common.locks import lock
from ami_core.common.outputs import READY, claiming, finish_publishing, publishing_file, publishing_folder, replacing

OLD = {"manifest": "old", "model": "old", "depth/model": "old"}
NEW = dict.fromkeys(OLD, "new")


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def publish_and_die(out, renames):
    """Publish NEW in a process that is killed before its nth rename, and say whether it got that far."""
    program = f"""
import os, sys, pathlib
from ami_core.common.outputs import publishing_folder
seen = []
sys.addaudithook(lambda event, _: event == "os.rename" and (seen.append(1) or len(seen) == {renames}) and os._exit(9))
with publishing_folder(pathlib.Path({str(out)!r}), replaces="manifest") as new:
    (new / "depth").mkdir()
    for name, text in {NEW}.items():
        (new / name).write_text(text)
"""
    status = subprocess.run([sys.executable, "-c", program]).returncode
    assert status in (0, 9)
    return status == 9


@pytest.mark.parametrize("before", [{}, OLD | {"notes.txt": "mine"}], ids=["new", "overwritten"])
def test_a_kill_at_any_rename_leaves_the_old_or_the_new_and_the_next_run_clears_up(tmp_path, before):
    for renames in range(1, 10):
        out = tmp_path / str(renames) / "out"
        fill(out, before)
        died = publish_and_die(out, renames)
        finish_publishing(out)
        visible = {name: text for name, text in contents(out).items() if not name.startswith(".")}
        assert visible == (before if renames == 1 else before | NEW)
        with claiming(out):
            assert contents(out.parent) == {f"out/{name}": text for name, text in visible.items()}
        if not died:
            break
    assert renames > 1 and not died


@pytest.mark.parametrize("publishing", [publishing_file, publishing_folder, claiming])
def test_work_that_fails_leaves_nothing(tmp_path, publishing):
    with pytest.raises(ZeroDivisionError), publishing(tmp_path / "out"):
        raise ZeroDivisionError
    assert not any(tmp_path.iterdir())


def test_a_full_disk_keeps_the_old_file_and_is_reported_under_its_name(tmp_path):
    fill(tmp_path, {"a.yaml": "old"})
    with pytest.raises(OSError) as caught, replacing(tmp_path / "a.yaml") as new:
        new.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert describe(caught.value).startswith(f"{tmp_path}/a.yaml: No space left")
    assert contents(tmp_path) == {"a.yaml": "old"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_writer_of_a_file_is_refused_at_once(tmp_path, overwrite):
    fill(tmp_path, {"a": "old"} if overwrite else {})
    with publishing_file(tmp_path / "a", overwrite) as new:
        new.write_text("first")
        with pytest.raises(AmiError, match="another run"), publishing_file(tmp_path / "a", overwrite):
            pass
    assert contents(tmp_path) == {"a": "first"}


def test_a_second_writer_of_a_folder_is_refused_under_any_name(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to("out")
    handle = lock(tmp_path / "out")
    with pytest.raises(AmiError, match="another run"), publishing_folder(tmp_path / "link"):
        pass
    os.close(handle)


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result(tmp_path, monkeypatch, hard_links):
    if not hard_links:
        monkeypatch.setattr(os, "link", lambda *_: os.close(-1))
    with pytest.raises(AmiError, match=r"a_2\.txt"), publishing_file(tmp_path / "a.txt", overwrite=True) as new:
        new.write_text("ours")
        fill(tmp_path, {"a.txt": "theirs"})
    assert contents(tmp_path) == {"a.txt": "theirs", "a_2.txt": "ours"}


def test_overwriting_spares_an_output_of_another_kind(tmp_path):
    fill(tmp_path, other := {"other_manifest": "old", "model": "old"})
    with pytest.raises(AmiError, match="something else"), publishing_folder(tmp_path, replaces="manifest") as new:
        fill(new, NEW)
    assert contents(tmp_path) == other


def test_an_empty_disk_is_filled_in_place_through_a_link(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        Path(disk, "lost+found").mkdir()
        inode = Path(disk).stat().st_ino
        (tmp_path / "out").symlink_to(disk)
        with publishing_folder(tmp_path / "out") as new:
            fill(new, NEW)
        assert (contents(Path(disk)), Path(disk).stat().st_ino) == (NEW, inode)
        with pytest.raises(AmiError, match="exists"), publishing_folder(tmp_path / "out"):
            pass


def test_a_replaced_file_keeps_its_link_and_its_permissions(tmp_path):
    fill(tmp_path, {"real": "old"})
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as new:
        new.write_text("new")
    assert contents(tmp_path) == {"real": "new", "link": "new"}
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_an_unfinished_output_from_elsewhere_cannot_write_through_a_link(tmp_path):
    for folder in ("home", f"bundle/{READY}/depth"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").write_text(folder[:4])
    (tmp_path / "bundle/depth").symlink_to(tmp_path / "home")
    finish_publishing(tmp_path / "bundle")
    assert [(tmp_path / name).read_text() for name in ("home/file", "bundle/depth/file")] == ["home", "bund"]


@pytest.mark.parametrize("publishing", [claiming, replacing, publishing_file, publishing_folder])
def test_an_output_inside_a_file_is_refused(tmp_path, publishing):
    fill(tmp_path, {"file": "mine"})
    with pytest.raises(AmiError, match="a part of its path is a file"), publishing(tmp_path / "file/out"):
        pass
    assert contents(tmp_path) == {"file": "mine"}


@pytest.mark.parametrize("resumable", [False, True])
def test_only_a_folder_to_resume_in_outlasts_a_first_write_that_failed(tmp_path, resumable):
    with pytest.raises(OSError, match="full"), claiming(tmp_path / "run", resumable):
        raise OSError(errno.ENOSPC, "full")
    assert (tmp_path / "run").is_dir() == resumable
