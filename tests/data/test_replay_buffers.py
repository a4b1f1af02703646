"""UMI's and Diffusion Policy's Zarr stores, as their forks and real robots write them."""

import numpy as np
import pytest

from sample_episodes import (
    ROWS,
    ScriptedDemo,
    shown_in,
    umi_columns,
    vector_columns,
    write_buffer,
    write_map,
    write_mp4,
)

DEMO = ScriptedDemo()


@pytest.mark.parametrize("rotation", [3, 4, 6])
def test_the_commanded_width_is_the_last_column_of_a_grippers_action(read, tmp_path, rotation):
    action = np.hstack([np.ones((ROWS, 3 + rotation)), DEMO.widths / 2])
    (episode,) = read(write_buffer(tmp_path / "set.zarr", [umi_columns(DEMO) | {"action": action}]))
    np.testing.assert_array_equal(episode.signals["commanded_width"].rows, DEMO.widths / 2)


def test_an_action_of_an_unknown_layout_is_named_and_not_guessed(read, check, tmp_path):
    path = write_buffer(tmp_path / "set.zarr", [umi_columns(DEMO) | {"action": np.ones((ROWS, 12))}])
    assert read(path)[0].rig.measured_widths and "12 numbers" in check(path)["columns"]


@pytest.mark.parametrize("given", ["real", "real/replay_buffer.zarr"])
def test_the_videos_beside_a_store_are_its_cameras(read, check, tmp_path, given):
    columns = vector_columns(DEMO)
    for episode in (0, 7):
        write_mp4(tmp_path / f"real/videos/{episode}/1.mp4", columns["top"])
    write_buffer(tmp_path / "real/replay_buffer.zarr", [{key: columns[key] for key in columns.keys() - {"top"}}])
    (episode,) = read(tmp_path / given)
    assert [shown_in(image)[1] for image in episode.frames["camera_1"].all()] == list(range(ROWS))
    assert "videos/7/1.mp4" in check(tmp_path / given)["missing"]


def test_a_depth_array_is_no_camera(read, check, tmp_path):
    path = write_buffer(tmp_path / "set.zarr", [vector_columns(DEMO) | {"z": np.ones((ROWS, 32, 32, 1), "f4")}])
    assert list(read(path)[0].frames) == ["top"] and "z of" in check(path)["unused"]


def test_the_rate_is_the_maps_or_else_the_timestamps(read, tmp_path):
    path = write_buffer(tmp_path / "set.zarr", [umi_columns(DEMO)])
    assert [read(path, each)[0].rate for each in (None, write_map(tmp_path, rate=30))] == pytest.approx([10, 30])


@pytest.mark.parametrize(("rate", "stride", "frequency"), [(10, 1, "10"), (30, 2, "15"), (59.94, 3, "19.98")])
def test_an_export_says_which_of_umis_settings_match_its_rate(ami, tmp_path, rate, stride, frequency):
    path = write_buffer(tmp_path / "set.zarr", [{key: rows[:5] for key, rows in umi_columns(DEMO).items()}])
    said = ami("data", "convert", path, "--map", write_map(tmp_path, rate=rate), "--out", tmp_path / "out.zarr.zip").out
    assert f"obs_down_sample_steps={stride}," in said and f"--frequency {frequency}." in said
