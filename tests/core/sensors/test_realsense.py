"""Against the real SDK, on a recording of its software device."""

import sys
import time
from contextlib import closing

import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import load_lens
from ami_core.sensors.sources.realsense import RealSense
from ami_core.sensors.sources.source import SourceLost

rs = pytest.importorskip("pyrealsense2")

WIDTH, HEIGHT, FOCAL, BASELINE, UNIT = 160, 120, 150.0, 0.02, 0.0001
COLOUR = np.full((HEIGHT, WIDTH, 3), (200, 50, 10), np.uint8)
DEPTH = np.zeros((HEIGHT, WIDTH), np.uint16)
DEPTH[40:80, 60:100] = 3000


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    device, sensors, profiles = rs.software_device(), [], []
    for uid, (kind, layout, size) in enumerate(
        ((rs.stream.depth, rs.format.z16, 2), (rs.stream.color, rs.format.rgb8, 3))
    ):
        lens, stream = rs.intrinsics(), rs.video_stream()
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = WIDTH, HEIGHT, FOCAL, FOCAL, 80, 60
        stream.type, stream.uid, stream.fmt, stream.bpp, stream.intrinsics = kind, uid, layout, size, lens
        stream.width, stream.height, stream.fps = WIDTH, HEIGHT, 30
        sensors.append(device.add_sensor(str(kind)))
        profiles.append(sensors[-1].add_video_stream(stream).as_video_stream_profile())
    sensors[0].add_read_only_option(rs.option.depth_units, UNIT)
    offset = rs.extrinsics()
    offset.rotation, offset.translation = np.eye(3).ravel().tolist(), [BASELINE, 0, 0]
    profiles[0].register_extrinsics_to(profiles[1], offset)
    path = tmp_path_factory.mktemp("realsense") / "scene.bag"
    try:
        recorder = rs.recorder(str(path), device)
    except RuntimeError:  # Newer releases record rosbag2.
        path = path.with_suffix(".db3")
        recorder = rs.recorder(str(path), device)
    for sensor, profile in zip(sensors, profiles, strict=True):
        sensor.open(profile)
        sensor.start(lambda _: None)
    for number in range(20):
        for sensor, profile, pixels in zip(sensors, profiles, (DEPTH, COLOUR), strict=True):
            frame = rs.software_video_frame()
            frame.bpp, frame.stride, frame.profile = pixels[0, 0].nbytes, pixels[0].nbytes, profile
            frame.pixels, frame.depth_units = pixels.view(np.uint8).ravel(), UNIT
            frame.timestamp, frame.frame_number, frame.domain = (
                1000 + 33.3 * number,
                number,
                rs.timestamp_domain.hardware_clock,
            )
            sensor.on_video_frame(frame)
        time.sleep(1 / 30)
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    recorder.pause()
    return str(path)


def test_depth_is_in_metres_and_aligned_to_the_colour(recording):
    with closing(RealSense(recording, (WIDTH, HEIGHT), 30)) as source:
        captures = [source.read() for _ in range(45)]  # More than the SDK has buffers, or the file frames.
        lens = source.lens()
    np.testing.assert_array_equal(captures[0].image, COLOUR)
    depth = captures[-1].depth
    assert np.nanmedian(depth) == pytest.approx(0.3) and np.isnan(depth[0, 0])
    assert np.flatnonzero(np.isfinite(depth[60])).mean() == pytest.approx(79.5 + FOCAL * BASELINE / 0.3, abs=1)
    assert 0 <= time.monotonic() - captures[-1].received < 10
    small = View(lens=lens.rescaled(30, 30)).prepare_depth(depth)
    assert small[np.isfinite(small)] == pytest.approx(0.3)


def test_its_factory_calibration_is_written(ami, recording, tmp_path):
    result = ami("calibrate", "realsense", "--device", recording, "--size", WIDTH, HEIGHT, "--out", tmp_path / "a.yaml")
    assert result.status == 0 and (load_lens(tmp_path / "a.yaml").fx, load_lens(tmp_path / "a.yaml").model) == (
        FOCAL,
        "plumb_bob",
    )


def test_a_mode_that_it_lacks_is_named(recording):
    with pytest.raises(SourceLost, match="gives no 640×480 frames at 30 Hz"):
        RealSense(recording, (640, 480), 30).read()


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        ("libusb-1.0.so.0: cannot open shared object file: No such file or directory", "apt-get install libusb-1.0-0"),
        ("No module named 'pyrealsense2'", "pip install"),
    ],
)
def test_what_the_sdk_lacks_is_named_with_its_package(cause, advice, tmp_path, monkeypatch):
    (tmp_path / "pyrealsense2.py").write_text(f"raise ImportError({cause!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pyrealsense2")
    with pytest.raises(AmiError, match=advice):
        RealSense("any", (640, 480), 30)
