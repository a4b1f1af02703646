import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ami_core.common.settings_files import read_yaml
from ami_core.sensors.images import Mask, visible
from ami_core.sensors.intrinsics import Lens, load_lens, save_lens
from ami_tools.calibration.board import Board

BOARD = ("--board", "10x7", "--square", 0.025)
LENS = Lens(width=800, height=600, fx=260, fy=260, cx=403, cy=297, k=(-0.02, 0.003, 0, 0))


def photographs(folder, pattern, side, tilt=35, count=14, warp=0):
    """A flat pattern, `side` metres a pixel, seen through LENS from all over."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    rays = LENS.unproject(np.stack(np.meshgrid(np.arange(800.0), np.arange(600.0)), axis=-1))
    for index in range(count):
        facing = Rotation.from_euler("xy", rng.uniform(-1, 1, 2) * (0.7, 1.1) * tilt, degrees=True)
        turn = (
            facing * Rotation.from_rotvec(rng.uniform(-1, 1, 3) * (tilt / 2, tilt / 2, 30), degrees=True)
        ).as_matrix()
        centre = facing.apply((0, 0, rng.uniform(0.17, 0.24)))
        reach = (centre @ turn[:, 2]) / np.maximum(rays @ turn[:, 2], 1e-6)
        where = ((reach[..., None] * rays - centre) @ turn)[..., :2] / side + np.array(pattern.shape[::-1]) / 2
        where += warp * np.sin(where[..., ::-1] / 40 + index)
        image = cv2.remap(
            cv2.GaussianBlur(pattern, (0, 0), 1),
            where.clip(-9, 9999).astype(np.float32),
            None,
            cv2.INTER_LINEAR,
            borderValue=255,
        )
        cv2.imwrite(str(folder / f"{index}.png"), image)
    return folder


def chessboard():
    return np.kron(np.indices((8, 11)).sum(axis=0) % 2, np.full((40, 40), 255)).astype(np.uint8)


def test_the_real_set_reaches_its_published_focal_length(ami, shared, tmp_path):
    out = tmp_path / "lens.yaml"
    result = ami("calibrate", "fisheye", shared / "fisheye_calibration/images", *BOARD, "--out", out, "--json").json()
    assert result["rms_px"] <= 0.25 and result["views"] >= 18
    assert (result["fx"], result["fy"]) == pytest.approx((392.15, 393.11), rel=0.02)
    shown = ami("calibrate", "show", out, "--json").json()
    assert [shown[key] for key in ("fx", "cy", "rms_px")] == pytest.approx(
        [result[key] for key in ("fx", "cy", "rms_px")], abs=1e-3
    )
    assert (tmp_path / "lens_fit.png").stat().st_size > 20_000
    assert "--overwrite" in ami("calibrate", "fisheye", tmp_path, *BOARD, "--out", out).refusal()


def charuco_board():
    """8 by 6 squares of 80 pixels from DICT_4X4_50, as OpenCV's CharucoBoard draws them since 4.7."""
    return cv2.imread(str(Path(__file__).with_name("charuco.png")), cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize("turns", range(4))
def test_each_charuco_corner_is_found_where_it_was_drawn_unless_it_is_covered(turns):
    pattern = np.pad(charuco_board(), 40, constant_values=255)
    pattern[:, 520:] = 128
    where = np.rot90(np.stack(np.meshgrid(np.arange(720.0), np.arange(560.0)), axis=-1), turns)
    image = cv2.cvtColor(cv2.GaussianBlur(np.rot90(pattern, turns).copy(), (0, 0), 1), cv2.COLOR_GRAY2RGB)
    board = Board(7, 5, 80, "4x4_50")
    seen = board.find(image)
    drawn = [
        cv2.getRectSubPix(where[..., axis].astype(np.float32), (1, 1), pixel)
        for pixel in seen.pixels
        for axis in (0, 1)
    ]
    assert len(seen.points) == 25 and np.abs(np.reshape(drawn, (-1, 2)) - seen.points[:, :2] - 119.5).max() < 0.6
    assert board.find(np.full_like(image, 128)) is None


def test_a_charuco_video_gives_the_lens_that_took_it(ami, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "board.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 3, (800, 600))
    for photo in photographs(tmp_path / "photos", charuco_board(), 0.035 / 80).iterdir():
        video.write(cv2.imread(str(photo)))
    video.release()
    options = ("--board", "7x5", "--square", 0.035, "--charuco", "DICT_4X4_50", "--out", tmp_path / "lens.yaml")
    assert ami("calibrate", "fisheye", tmp_path / "board.avi", *options).status == 0
    assert load_lens(tmp_path / "lens.yaml").fx == pytest.approx(LENS.fx, rel=0.02)


@pytest.mark.parametrize(
    ("how", "message"), [({"count": 4}, "too few views"), ({"tilt": 1}, "too similar"), ({"warp": 5}, "the fit failed")]
)
def test_a_failed_fit_is_named_and_never_written(ami, tmp_path, how, message):
    photos = photographs(tmp_path / "photos", chessboard(), 0.025 / 40, **how)
    assert message in ami("calibrate", "fisheye", photos, *BOARD, "--out", tmp_path / "lens.yaml").refusal()
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_one_view_many_times_is_too_similar(ami, tmp_path):
    photos = photographs(tmp_path / "photos", chessboard(), 0.025 / 40, count=1)
    for index in range(1, 10):
        shutil.copy(photos / "0.png", photos / f"{index}.png")
    assert "only 1 of 10 differ" in ami("calibrate", "fisheye", photos, *BOARD, "--out", tmp_path / "a.yaml").refusal()


@pytest.mark.parametrize(
    ("board", "square", "message"), [("10x7", 25, "not millimetres"), ("10", 0.025, "such as 10x7")]
)
def test_a_bad_board_is_refused(ami, tmp_path, board, square, message):
    options = ("--board", board, "--square", square, "--out", tmp_path / "a.yaml")
    assert message in ami("calibrate", "fisheye", tmp_path, *options).refusal()


def test_umis_json_is_shown(ami, shared):
    shown = ami("calibrate", "show", shared / "umi/gopro_intrinsics_2_7k.json", "--json").json()
    assert shown["fx"] == pytest.approx(796.85, abs=0.01) and len(shown["k"]) == 4 and 0 < shown["rms_px"] < 1


@pytest.mark.parametrize(
    "lens", [LENS, LENS.model_copy(update={"model": "plumb_bob", "k": (0.05, -0.01, 0.001, 0, 0)})]
)
def test_a_lens_survives_its_file_and_its_own_projection(tmp_path, lens):
    save_lens(tmp_path / "lens.yaml", lens)
    assert load_lens(tmp_path / "lens.yaml") == lens
    pixels = np.array([[250.0, 200], [500, 380]])
    np.testing.assert_allclose(lens.project(lens.unproject(pixels)), pixels, atol=0.01)


@pytest.mark.parametrize("painted", [False, True])
def test_a_mask_covers_the_gripper_and_not_the_scene(ami, tmp_path, painted):
    body = (
        cv2.fillPoly(np.zeros((480, 640), np.uint8), [np.array([(0, 480), (200, 330), (440, 330), (640, 480)])], 1) > 0
    )
    (tmp_path / "photos").mkdir()
    for index in range(12):
        image = cv2.resize(np.random.default_rng(index).integers(0, 190, (12, 16, 3), np.uint8), (640, 480))
        image[body] = (255, 0, 255) if painted else 30 + index % 3
        cv2.imwrite(str(tmp_path / "photos" / f"{index}.png"), image)
    out = tmp_path / "mask.yaml"
    assert ami("calibrate", "mask", tmp_path / "photos", *["--painted"] * painted, "--out", out).status == 0
    hidden = visible(read_yaml(out, Mask).polygons, 640, 480)[..., 0] == 0
    assert hidden[body].mean() > 0.98 and hidden[~body].mean() < 0.02
    assert (tmp_path / "mask_preview.png").exists() and "hides" in ami("calibrate", "show", out).out
