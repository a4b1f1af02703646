"""What holds for every format: maps, clocks, names, limits, stray files and the place of the output."""

import os
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest

from ami_core.common.share import share
from ami_core.sensors.images import to_png
from ami_core.sensors.intrinsics import load_lens
from ami_tools.data.formats import open_datasets
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.settings.groups import DataSettings
from sample_episodes import (
    CAMERA,
    ROWS,
    ScriptedDemo,
    frame_messages,
    shown_in,
    state_messages,
    umi_columns,
    vector_columns,
    write_bag,
    write_buffer,
    write_lerobot,
    write_map,
    write_recording,
)

DEMO = ScriptedDemo(size=(64, 48))
LENS = share() / "calibration/realsense_nominal.yaml"
FOREIGN = {
    "video": ("top", lambda path: write_lerobot(path, [DEMO])),
    "stills": ("top", lambda path: write_lerobot(path, [DEMO], still=True)),
    "vectors": ("top", lambda path: write_buffer(path, [vector_columns(DEMO)])),
    "umi": ("wrist", lambda path: write_buffer(path, [umi_columns(DEMO)])),
    "bag": ("cam_image_raw", lambda path: write_bag(path, state_messages(DEMO) + frame_messages(DEMO))),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_maps_lens_reaches_the_images_or_its_camera_is_unknown(ami, read, tmp_path, name):
    camera, write = FOREIGN[name]
    path = write(tmp_path / "set")
    view = read(path, write_map(tmp_path, calibration={camera: LENS}))[0].frames[camera].view
    assert view.calibrated and view.lens == load_lens(LENS).rescaled(64, 48)
    misspelt = write_map(tmp_path, calibration={camera.title(): LENS})
    assert f"Did you mean '{camera}'" in ami("data", "info", path, "--map", misspelt).err


@pytest.mark.parametrize(
    ("name", "key", "value"), [("video", "rate", 30), ("umi", "tcp_pose", "/tcp"), ("bag", "state", [CAMERA])]
)
def test_a_key_of_a_map_that_has_no_effect_is_named(ami, tmp_path, name, key, value):
    result = ami("data", "info", FOREIGN[name][1](tmp_path / "set"), "--map", write_map(tmp_path, **{key: value}))
    assert result.status == 0 and result.err.count(f"'{key}' in {tmp_path / 'map.yaml'} has no effect") == 1


def rows_in(episodes):
    return [[shown_in(image)[1] for image in episode.frames["wrist"].all()] for episode in episodes]


@pytest.mark.parametrize(
    ("step", "kind", "kept"), [(3600, "hole", [range(16), range(16, ROWS)]), (-3600, "clock_step", [range(16)])]
)
def test_a_step_of_the_clock_cuts_the_episode_and_invents_nothing(ami, read, check, tmp_path, step, kind, kept):
    path = write_recording(tmp_path / "demo.mcap", DEMO, clock=lambda time: time + step * (time > 1.55))
    assert check(path).keys() == {kind}
    ami("data", "convert", path, "--out", tmp_path / "out")
    assert rows_in(read(tmp_path / "out")) == [list(rows) for rows in kept]
    assert ami("data", "view", path, "--out", tmp_path / "view", "--json").json()["seconds"] < 4
    assert cv2.VideoCapture(str(tmp_path / "view/00000_wrist.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == sum(map(len, kept))


@pytest.mark.parametrize("camera", ["x/../../../../../escaped", "<img src=x onerror=alert(1)>"])
@pytest.mark.parametrize("command", ["convert", "view"])
def test_a_cameras_name_becomes_no_path_or_markup(ami, tmp_path, camera, command):
    path = write_recording(tmp_path / "demo.mcap", DEMO, camera=camera)
    assert "not a valid name" in ami("data", command, path, "--out", tmp_path / "a/b/c/d/out").err
    assert not list(tmp_path.rglob("*.mp4"))
    assert not any("<img src=x" in page.read_text() for page in tmp_path.rglob("*.html"))


def png_that_claims(side):
    """Only its header is of that size, so that decoding it would fail for another reason."""
    valid, fields = to_png(DEMO.images[0]), b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return valid[:12] + fields + struct.pack(">I", zlib.crc32(fields)) + valid[33:]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (png_that_claims(9000), "limit of 8192 pixels"),
        (png_that_claims(40_000), "limit of 8192 pixels"),
        (b"\xff\xd8 half", "not a readable image"),
        (to_png(np.zeros((64, 32, 3), np.uint8)), "is 32×64, not 64×48"),
    ],
    ids=["large", "huge", "damaged", "turned"],
)
def test_one_odd_frame_costs_only_itself(ami, check, tmp_path, data, words):
    path = write_recording(tmp_path / "demo.mcap", DEMO, files={5: data})
    assert words in check(path)["unreadable"]
    assert ami("data", "convert", path, "--out", tmp_path / "out", "--json").json()["frames"] == ROWS
    assert ami("data", "view", path, "--out", tmp_path / "view").status == 0 and list(tmp_path.glob("view/*.mp4"))


def test_training_loses_one_sample_to_an_unreadable_frame(tmp_path, capfd):
    datasets = open_datasets([write_recording(tmp_path / "demo.mcap", DEMO, files={5: b"half"})])
    samples = SampleCache.of(datasets, DataSettings().spaces(first_episode(datasets)), failures=False)
    images = samples.batch(np.arange(len(samples)))["image_wrist"][:, -1]
    assert {*range(ROWS)} - {shown_in(image)[1] for image in images} == {5}
    assert "frame 5 of camera 'wrist'" in capfd.readouterr().err


def test_a_huge_photo_is_named_by_a_calibration(ami, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/0.png").write_bytes(png_that_claims(40_000))
    board = ("--board", "10x7", "--square", "0.025", "--out", tmp_path / "lens.yaml")
    assert "limit of 8192 pixels" in ami("calibrate", "fisheye", tmp_path / "photos", *board).refusal()


def test_every_file_that_looks_like_data_is_used_or_named(check, tmp_path):
    shutil.copyfile(write_recording(tmp_path / "demo.mcap", DEMO), tmp_path / "demo (copy).mcap")
    strays = ("old.bag", "demo.hdf5", "more.tar.gz", "demo.mcap.part", "GX010001.MP4")
    for name in (*strays, "notes.txt", "._take.mcap"):
        (tmp_path / name).write_bytes(b"data")
    (tmp_path / "link.mcap").symlink_to("gone.mcap")
    said = check(tmp_path)
    assert said.keys() == {"missing", "duplicate"} and all(name in said["missing"] for name in (*strays, "gone.mcap"))
    assert "notes.txt" not in said["missing"] and "._take" not in said["missing"]


def test_augmentation_is_shown_on_a_folder_of_photos(ami, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for row in range(3):
        (photos / f"IMG_{row}.PNG").write_bytes(to_png(ScriptedDemo(size=(48, 64)).images[10 * row]))
    (photos / "IMG_3.jpg").write_bytes(b"half")
    assert "--augment" in ami("data", "view", photos, "--out", tmp_path / "view").refusal()
    result = ami("data", "view", photos, "--augment", "robust", "--out", tmp_path / "view")
    sheet = cv2.imread(str(tmp_path / "view/augmented_photos.png"))[..., ::-1]
    assert [shown_in(row[:, :128])[1] for row in np.split(sheet, 3)] == [0, 10, 20]
    assert (sheet[:, 128:256] != sheet[:, :128]).any() and "IMG_3.jpg" in result.err


@pytest.mark.parametrize("command", ["convert", "view"])
def test_the_output_may_be_an_empty_folder_on_another_disk(ami, tmp_path, command):
    path = write_recording(tmp_path / "demo.mcap", DEMO)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        (tmp_path / "out").symlink_to(other)
        assert ami("data", command, path, "--out", tmp_path / "out").status == 0 and list(Path(other).rglob("*.mp4"))


@pytest.mark.parametrize("out", ["set.zarr.zip", "lerobot"])
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, out):
    path = write_recording(tmp_path / "demo.mcap", DEMO)
    done = subprocess.run(
        [Path(sys.executable).with_name("ami"), "data", "convert", path, "--out", tmp_path / out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # The limit would leave truncated .pyc files behind.
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2 and "Traceback" not in done.stderr and "File too large" in done.stderr
    assert list(tmp_path.iterdir()) == [path]
