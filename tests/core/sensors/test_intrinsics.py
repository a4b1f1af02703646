"""Calibration files as other tools write them."""

import json

import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import Lens, load_lens

LENS = Lens(width=640, height=480, fx=400, fy=402, cx=320, cy=240, k=(0.01, 0, 0, 0))
CAMERA_INFO = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [400, 0, 320, 0, 402, 240, 0, 0, 1]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [0.01, 0, 0, 0]}
"""
KALIBR = """cam0:
  camera_model: pinhole
  distortion_model: equidistant
  distortion_coeffs: [0.01, 0, 0, 0]
  intrinsics: [400, 402, 320, 240]
  resolution: [640, 480]
"""
ECHOED = """height: 480
width: 640
distortion_model: equidistant
d: [0.01, 0.0, 0.0, 0.0, 0.0]
k: [400.0, 0.0, 320.0, 0.0, 402.0, 240.0, 0.0, 0.0, 1.0]
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}
---
"""
INTRINSICS = {"aspect_ratio": 1.005, "focal_length": 400, "principal_pt_x": 320, "principal_pt_y": 240, "skew": 0}
INTRINSICS |= {f"radial_distortion_{number}": value for number, value in enumerate(LENS.k, 1)}
UMI = json.dumps({"image_width": 640, "image_height": 480, "intrinsic_type": "FISHEYE", "intrinsics": INTRINSICS})
FILES = {
    "opencv": "%YAML:1.0\n---\n" + CAMERA_INFO.replace("{rows", "!!opencv-matrix {dt: d, rows"),
    "closing_dashes": CAMERA_INFO + "---\n",
    "quoted_version": "format_version: '1'\n" + CAMERA_INFO,
    "kalibr": KALIBR,
    "echoed": ECHOED,
    "umi": UMI,
}


@pytest.mark.parametrize("name", FILES)
def test_each_tools_file_gives_the_same_lens(tmp_path, name):
    (tmp_path / "lens").write_text(FILES[name])
    lens = load_lens(tmp_path / "lens")
    assert lens.fy == pytest.approx(402) and lens.model_copy(update={"fy": 402}) == LENS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KALIBR + KALIBR.replace("cam0", "cam1"), "several cameras"),
        (KALIBR.replace("pinhole", "omni"), "camera_model is 'omni'"),
        (ECHOED.replace("400.0", "0.0").replace("402.0", "0.0"), "uncalibrated camera"),
        (CAMERA_INFO.replace("400, 0, 320, 0, 402, 240, 0, 0", "400, 0, 0, 0, 402, 0, 320, 240"), "row by row"),
        (CAMERA_INFO.replace("distortion_model: equidistant", ""), "names no distortion_model"),
        (UMI.replace('"skew": 0', '"skew": 9'), "skew is 9 px"),
        (UMI.replace('"intrinsic_type": "FISHEYE", ', ""), "has no 'intrinsic_type'"),
        (UMI.replace("FISHEYE", "PINHOLE"), "'pinhole', not fisheye"),
        ("format_version: 2\n" + CAMERA_INFO, "Upgrade ami"),
    ],
)
def test_a_refusal_names_the_true_cause(tmp_path, text, cause):
    (tmp_path / "lens").write_text(text)
    with pytest.raises(AmiError, match=cause):
        load_lens(tmp_path / "lens")


@pytest.mark.parametrize(("width", "height"), [(640, 480), (480, 640)])
def test_a_crops_lens_and_mask_follow_its_pixels(width, height):
    lens = Lens(width=width, height=height, fx=400, fy=400, cx=width / 2 + 10, cy=height / 2 - 20)
    ray, frame = np.array([[0.2, -0.3, 1]]), np.zeros((height, width, 3), np.uint8)
    column, row = lens.project(ray)[0].round().astype(int)
    frame[row - 4 : row + 5, column - 4 : column + 5] = 255
    view = View(lens=lens).at_size(120, 120)
    np.testing.assert_allclose(
        np.argwhere(view.prepare(frame)[..., 0]).mean(axis=0)[::-1], view.lens.project(ray)[0], atol=1
    )
    corners = (np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * 12 + (column - width / 2, row - height / 2)) / height
    assert not View(lens=lens, mask=(corners.tolist(),)).at_size(120, 120).prepare(frame).any()
