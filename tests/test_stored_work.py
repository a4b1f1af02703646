"""No command loses what a user stored, or trains on what is no longer there."""

import os
import resource
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml

from ami_core.common.errors import AmiError
from ami_core.common.locks import lock
from ami_core.episodes.task import load_task
from ami_core.policy.bundle import Bundle
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.reader import read_messages
from ami_core.recording.rollouts import Rollouts
from ami_core.sensors.images import to_png
from ami_sim.perturbations import Perturbation
from ami_tools.data.formats import open_datasets
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.selection import first_episode
from ami_tools.evaluation import demonstrations as scripted
from ami_tools.training.settings.presets import resolve
from support import ROOT

SIM = ROOT / "config/robots/sim.yaml"
RELEASED = ROOT / "tests/released/files"
TINY = resolve("debug", "dp", ["warm_steps=2", "branch_steps=2", "batch_size=2"], "plain")


@contextmanager
def another_run_in(folder):
    handle = lock(folder)
    yield
    os.close(handle)


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def samples_of(folder):
    datasets = open_datasets([folder], None)
    return SampleCache.of(datasets, TINY.data.spaces(first_episode(datasets)), failures=False)


def damage_the_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(4096))


@pytest.fixture
def two_episodes(demos, tmp_path):
    (tmp_path / "two").mkdir()
    for path in sorted(demos.glob("*.mcap"))[:2]:
        shutil.copy(path, tmp_path / "two")
    return tmp_path / "two"


def test_a_repaired_recording_is_noticed(ami, demos, two_episodes, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    damage_the_middle(two_episodes / "episode_00001.mcap")
    assert samples_of(two_episodes).provenance.episodes == 1
    shutil.copy(demos / "episode_00001.mcap", two_episodes)
    assert samples_of(two_episodes).provenance.episodes == 2

    (tmp_path / "cache/ami/latents/unused").mkdir(parents=True)
    (tmp_path / "cache/ami/latents/unused/latents").write_bytes(bytes(1000))
    shown = ami("cache", "--json").json()["kinds"]
    assert (shown["samples"]["entries"], shown["latents"]) == (2, {"entries": 1, "bytes": 1000})
    assert ami("cache", "clear", "samples", "latents", "--json").json() == {
        "freed_bytes": 1000,
        "deleted": 1,
        "kept": 2,
    }


def test_training_claims_its_folder_first_and_resumes_after_a_full_disk(two_episodes, tmp_path, capsys):
    from ami_tools.training.train import run_training

    datasets, out = open_datasets([two_episodes], None), tmp_path / "run"
    out.mkdir()
    with another_run_in(out), pytest.raises(AmiError, match="another run"):
        run_training([], TINY, out, resume=True)  # With no data, so it cannot have begun to read.
    samples_of(two_episodes)
    with pytest.raises(OSError, match=r"run/checkpoint\.yaml"), full_disk():
        run_training(datasets, TINY, out, resume=False)
    assert np.isfinite(run_training(datasets, TINY, out, resume=True)["loss"])
    damage_the_middle(two_episodes / "episode_00001.mcap")
    with pytest.raises(AmiError, match="began on other recordings"):
        run_training(datasets, TINY, out, resume=True)


def test_an_export_to_another_disk_that_is_cut_short_leaves_a_whole_bundle(ami, shipped, tmp_path, monkeypatch):
    moves, move = [], Path.replace

    def stop_at_the_second_move(source, target):
        moves.extend([target] * (target.parent == Path(disk)))
        if len(moves) == 2:
            raise AmiError("cut short")
        return move(source, target)

    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk, monkeypatch.context() as patch:
        shutil.copytree(shipped, disk, dirs_exist_ok=True)
        (out := tmp_path / "bundle").symlink_to(disk)
        patch.setattr(Path, "replace", stop_at_the_second_move)
        assert "cut short" in ami("export", RELEASED / "checkpoint", "--out", out, "--overwrite").refusal()
        patch.undo()
        assert Bundle.open(out).spaces == Bundle.open(RELEASED / "bundle").spaces != Bundle.open(shipped).spaces


def test_demos_spare_an_episode_that_appears_while_they_run(tmp_path, monkeypatch):
    monkeypatch.setattr(scripted, "on_cores", lambda record, seeds, _: map(record, seeds))
    recording = scripted.record_demos(SIM, load_task(), range(1), tmp_path, 1, Perturbation(), False)
    (tmp_path / "episode_00000.mcap").write_text("saved by hand")
    with pytest.raises(AmiError, match="it is kept"):
        list(recording)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["saved by hand"]


def test_calibrate_replaces_an_earlier_measurement_and_never_the_robot_file(ami, tmp_path):
    cell, out = shutil.copy(SIM, tmp_path), tmp_path / "table.yaml"
    stops = [{"position": [x, y, 0.172], "quaternion": [1, 0, 0, 0]} for x in (0.3, 0.5, 0.7) for y in (-0.2, 0.3)]
    (tmp_path / "poses.yaml").write_text(yaml.safe_dump({"stops": stops}))
    command = ("calibrate", "table", tmp_path, "--robot", cell, "--overwrite", "--json", "--out")
    for precious in (tmp_path / "sim.yaml", tmp_path / "poses.yaml"):
        before = precious.read_text()
        assert "not a measurement file" in ami(*command, precious).refusal()
        assert precious.read_text() == before
    out.write_text("kind: tcp\nrobot_file: {}\nquality: {}")
    assert ami(*command, out).json() == yaml.safe_load(out.read_text())


def test_a_report_replaces_an_earlier_report_and_nothing_else(ami, tmp_path, monkeypatch):
    trials = ROOT / "tests/evaluation/version_1"
    (tmp_path / "README.md").write_text("mine")
    assert "README.md exists" in ami("trials", "report", trials, "--out", tmp_path / "README.html").refusal()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    monkeypatch.setenv("HOME", str(tmp_path))
    for _ in range(2):
        assert ami("trials", "report", trials, "--out=~/a.html", "--json").json()["report"] == str(tmp_path / "a.html")


def test_a_roll_out_keeps_its_own_seed_and_verdict(robot, tmp_path):
    rollouts = Rollouts(tmp_path, 10**7, EpisodeMetadata.of(robot, "task", {}))
    for seed, judged in ((7, 7), (8, 7), (None, 9)):
        rollouts.set_running(True, 0, seed)
        rollouts.set_running(False, 1)
        rollouts.judge(judged, "failure")
    rollouts.close()
    stored = [read_messages(path)[0] for path in sorted(tmp_path.iterdir())]
    assert [(metadata.seed, metadata.outcome) for metadata in stored] == [
        (7, "failure"),
        (8, "unjudged"),
        (None, "unjudged"),
    ]


def test_a_clock_that_was_set_back_does_not_cost_the_newest_roll_out(robot, tmp_path):
    (tmp_path / "rollout_29990101T000000_000000Z.mcap").write_bytes(bytes(290_000))
    rollouts = Rollouts(tmp_path, 400_000, EpisodeMetadata.of(robot, "task", {}))
    rollouts.set_running(True, 0)
    rollouts.add("noise", "std_msgs/msg/String", 0, np.random.default_rng(0).bytes(50_000))
    rollouts.close()
    first = rollouts.path
    rollouts.set_running(True, 1)
    rollouts.close()
    assert sorted(tmp_path.iterdir()) == [first, rollouts.path]


def test_a_masks_preview_never_replaces_the_image_that_was_painted(ami, tmp_path):
    image = np.full((96, 96, 3), 90, np.uint8)
    image[70:] = (255, 0, 255)
    (painted := tmp_path / "mask_preview.png").write_bytes(before := to_png(image))
    for options in ((), ("--overwrite",)):
        ami("calibrate", "mask", painted, "--painted", "--out", tmp_path / "mask.yaml", *options, "--json").json()
    assert painted.read_bytes() == bytes(before)
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["mask_preview.png", "mask_preview_2.png"]
