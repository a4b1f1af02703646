import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common.errors import AmiError
from ami_core.sensors import images
from ami_core.sensors.calibration import lens_for
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import Lens, load_lens
from ami_core.sensors.sources import open_source
from ami_core.sensors.sources.playback import read_frames
from ami_core.sensors.sources.source import FrameGrabber, SourceLost

GOPRO = Lens(width=2704, height=2028, fx=796.85, fy=796.85, cx=1354.4, cy=1011.5, k=(-0.022, -0.019, 0.0017, -0.0002))


def gradient(height=48, width=64):
    y, x = np.indices((height, width))
    return np.stack([3 * x, 4 * y, 0 * x + 30], axis=-1).astype(np.uint8)


@given(st.floats(0, 1.6), st.floats(-np.pi, np.pi))
def test_unproject_undoes_project_even_past_90_degrees(theta, phi):
    ray = np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])
    np.testing.assert_allclose(GOPRO.unproject(GOPRO.project(ray)), ray, atol=1e-5)


def test_projection_agrees_with_opencv():
    rays = np.random.default_rng(0).uniform((-2, -2, 0.5), 2, (50, 3))
    matrix = np.array([[GOPRO.fx, 0, GOPRO.cx], [0, GOPRO.fy, GOPRO.cy], [0, 0, 1]])
    theirs = cv2.fisheye.projectPoints(rays[None], np.zeros(3), np.zeros(3), matrix, np.array(GOPRO.k))[0][0]
    np.testing.assert_allclose(GOPRO.project(rays), theirs, atol=1e-6)


def test_a_calibration_of_another_shape_needs_a_declared_crop(robot, shared):
    camera = robot.cameras["wrist"].model_copy(update={"calibration": shared / "umi/gopro_intrinsics_2_7k.json"})
    with pytest.raises(AmiError, match=r"2704×2028.*1920×1080.*fit: centred"):
        lens_for(camera, 1920, 1080)
    lens = lens_for(camera.model_copy(update={"fit": "centred"}), 1920, 1080)
    assert (lens.fx, lens.cx, lens.cy) == pytest.approx((424.360, 961.292, 538.661), abs=1e-3)


def test_two_real_lens_settings_are_told_apart(shared):
    wide, narrow = (
        load_lens(shared / "umi" / f) for f in ("gopro_intrinsics_2_7k.json", "gopro13_1080p_intrinsics.json")
    )
    view = View(lens=wide.rescaled(224, 224))
    view.require_lens("wrist", wide)
    with pytest.raises(AmiError, match="camera 'wrist' does not match"):
        view.require_lens("wrist", narrow)


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8"])
def test_every_encoding_gives_the_same_image(encoding, padding):
    image = gradient()
    channels = image[..., ::-1] if encoding[0] == "b" else image
    if "a" in encoding:
        channels = np.dstack([channels, np.full(image.shape[:2], 255, np.uint8)])
    rows = np.pad(channels.reshape(48, -1), ((0, 0), (0, padding)), constant_values=99)
    np.testing.assert_array_equal(images.from_buffer(rows.tobytes(), encoding, 64, 48, rows.shape[1]), image)


def test_jpeg_keeps_red_and_blue_apart():
    assert np.abs(images.decompress(images.to_jpeg(gradient()), "").astype(int) - gradient()).mean() < 2


@pytest.mark.parametrize(("encoding", "size", "cause"), [("nv24", 9216, "nv24"), ("rgb8", 100, "100 bytes")])
def test_a_bad_image_message_is_named(encoding, size, cause):
    with pytest.raises(AmiError, match=cause):
        images.from_buffer(bytes(size), encoding, 64, 48, 192)


def test_a_view_crops_the_centre_and_masks():
    frame = np.full((40, 80, 3), 200, np.uint8)
    frame[:, :20] = frame[:, 60:] = 50
    lower_half = ((-1, 0), (1, 0), (1, 1), (-1, 1))
    image = View(lens=GOPRO.rescaled(20, 20), mask=(lower_half,)).prepare(frame)
    assert (image[:10] == 200).all() and (image[10:] == 0).all()


def test_a_folder_plays_in_natural_order_whatever_the_case(tmp_path):
    for name, level in (("f10.PNG", 30), ("f2.png", 20), ("F1.bmp", 10)):
        cv2.imwrite(str(tmp_path / name), np.full((8, 8, 3), level, np.uint8))
    (tmp_path / "._f1.png").write_text("a resource fork")
    assert [frame[0, 0, 0] for frame in read_frames(tmp_path, 10)] == [10, 20, 30]


def test_a_video_is_thinned_to_the_rate_and_is_rgb(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "red.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (32, 32))
    for _ in range(30):
        video.write(np.full((32, 32, 3), (0, 0, 250), np.uint8))
    video.release()
    frames = list(read_frames(tmp_path / "red.avi", 10))
    assert len(frames) == 10 and frames[0][0, 0].argmax() == 0


@pytest.mark.parametrize(("name", "cause"), [("a.mp4", "not a readable video"), ("a.png", "not a readable image")])
def test_a_damaged_file_is_named(tmp_path, name, cause):
    (tmp_path / name).write_text("nothing of the kind")
    with pytest.raises(AmiError, match=f"{name} is {cause}"):
        list(read_frames(tmp_path / name, 10))


def test_an_unplugged_device_is_named_and_tried_again(robot):
    camera = robot.cameras["wrist"].model_copy(update={"source": Path("/dev/v4l/by-id/ami-absent"), "topic": None})
    attempts = threading.Semaphore(0)
    drain = FrameGrabber(open_source(camera), attempts.release)
    assert attempts.acquire(timeout=10) and attempts.acquire(timeout=10)
    drain.close()
    assert isinstance(drain.problem, SourceLost) and "ami-absent does not exist" in str(drain.problem)
