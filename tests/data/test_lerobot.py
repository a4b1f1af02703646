"""LeRobot datasets as they are found on the Hub: half downloaded, resumed, or with depth beside colour."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from ami_core.policy.spaces import Spaces
from ami_tools.data.samples.sampling import sample_episode
from ami_tools.training.settings.groups import DataSettings
from sample_episodes import NAMES, ROWS, TOP, ScriptedDemo, png_cells, write_lerobot, write_map
from support import FEW_STEPS, ROOT

DEMOS = [ScriptedDemo(number) for number in range(3)]
QUICK = ("--preset=debug", "--method=dp", "--recipe=plain", *FEW_STEPS)
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def change_features(root, change):
    info = json.loads((root / "meta/info.json").read_text())
    change(info["features"])
    (root / "meta/info.json").write_text(json.dumps(info))


def test_columns_in_another_order_are_converted_by_name(ami, read, tmp_path):
    write_lerobot(tmp_path / "sets/a", DEMOS[:1])
    write_lerobot(tmp_path / "sets/b", DEMOS[1:2], columns=[6, 0, 1, 2, 3, 4, 5])
    ami("data", "convert", tmp_path / "sets", "--out", tmp_path / "out")
    for episode, demo in zip(read(tmp_path / "out"), DEMOS[:2], strict=True):
        assert episode.columns["action"] == NAMES
        np.testing.assert_allclose(episode.signals["action"].rows, demo.positions + 1, atol=1e-6)


def test_a_trained_policy_gets_its_columns_by_name(read, tmp_path):
    (trained_on,) = read(write_lerobot(tmp_path / "a", DEMOS[:1]))
    (other,) = read(write_lerobot(tmp_path / "b", DEMOS[:1], columns=[6, 0, 1, 2, 3, 4, 5]))
    spaces = Spaces.model_validate_json(DataSettings().spaces(trained_on).model_dump_json())
    ours, theirs = (sample_episode(episode, spaces) for episode in (trained_on, other))
    np.testing.assert_array_equal(theirs.state, ours.state)
    np.testing.assert_array_equal(theirs.actions, ours.actions)


def test_a_run_that_kept_no_column_names_resumes(ami, tmp_path):
    from ami_tools.training.checkpoint import RUN

    train = ("train", write_lerobot(tmp_path / "set", DEMOS[:2]), *QUICK, "--out", tmp_path / "run")
    assert ami(*train).status == 0
    run = yaml.safe_load((file := tmp_path / "run" / RUN).read_text())
    del run["spaces"]["raw"]["columns"]
    file.write_text(yaml.safe_dump(run))
    assert ami(*train, "--resume").status == 0


def test_columns_of_other_names_are_not_joined(ami, check, tmp_path):
    write_lerobot(tmp_path / "sets/a", DEMOS[:1])
    other = write_lerobot(tmp_path / "sets/b", DEMOS[1:2])
    change_features(other, lambda features: features["action"].update(names=[*"xyzabc", "grip"]))
    assert "has the columns x, y, z" in check(tmp_path / "sets")["untrainable"]
    assert ami("data", "convert", tmp_path / "sets", "--out", tmp_path / "out", "--json").json()["episodes"] == 1


@pytest.mark.parametrize("info", [{"is_depth_map": True}, None])
def test_depth_is_no_colour_camera_whether_it_is_marked_or_not(read, check, tmp_path, info):
    root, key = write_lerobot(tmp_path / "set", DEMOS[:1], still=True), "observation.images.range"
    change_features(root, lambda features: features.update({key: {"dtype": "image", "info": info}}))
    file = next(root.glob("data/*/*"))
    pq.write_table(pq.read_table(file).append_column(key, [png_cells(np.full((ROWS, 32, 32), 900, "u2"))]), file)
    assert list(read(root)[0].frames) == ["top"] and key in check(root)["unused"]


def test_a_missing_file_of_the_index_is_named(check, tmp_path):
    (write_lerobot(tmp_path / "set", DEMOS) / "meta/episodes/chunk-000/file-001.parquet").unlink()
    assert "counts 3 episodes, and 1 are missing from its list (1)" in check(tmp_path / "set")["missing"]


def test_a_table_that_the_index_does_not_list_is_named(check, tmp_path):
    root = write_lerobot(tmp_path / "set", DEMOS[:1], "v2.1")
    next(write_lerobot(tmp_path / "other", DEMOS, "v2.1").glob("data/*/*2.parquet")).rename(root / "data/late.parquet")
    assert "late.parquet" in check(root)["missing"]


@pytest.mark.parametrize("pattern", ["videos/*/*/*", "data/*/*", "meta/episodes/*/*", "meta/info.json"])
def test_git_lfs_pointers_are_named_once(ami, tmp_path, pattern):
    for file in write_lerobot(tmp_path / "set", DEMOS).glob(pattern):
        file.write_text(LFS_POINTER)
    assert ami("data", "info", tmp_path / "set").err.count("git lfs pull") == 1


def test_an_absent_video_that_episodes_share_is_named_once(ami, tmp_path):
    root = write_lerobot(tmp_path / "set", DEMOS)
    for file in root.glob("meta/episodes/*/*"):
        (row,) = pq.read_table(file).to_pylist()
        pq.write_table(pa.Table.from_pylist([row | {f"videos/{TOP}/file_index": 9}]), file)
    (line,) = [line for line in ami("data", "info", root).err.splitlines() if "warning" in line]
    assert "file-009.mp4 is missing" in line and "3 episodes: 0, 1, 2" in line


def two_recordings_under_one_index(root, version):
    first, second = sorted(write_lerobot(root, DEMOS[:2], version).glob("data/*/*"))
    ours, other = pq.read_table(first), pq.read_table(second)
    other = other.set_column(other.schema.get_field_index("episode_index"), "episode_index", ours["episode_index"])
    pq.write_table(pa.concat_tables([other, ours]), first)
    return root


def test_of_two_recordings_under_one_index_the_listed_one_is_used(read, check, tmp_path):
    root = two_recordings_under_one_index(tmp_path / "set", "v3.0")
    np.testing.assert_allclose(read(root)[0].signals["state"].rows, DEMOS[0].positions)
    assert "80 rows" in check(root)["duplicate"]


def test_two_recordings_that_nothing_tells_apart_are_left_out(read, check, tmp_path):
    root = two_recordings_under_one_index(tmp_path / "set", "v2.1")
    assert len(read(root)) == 1 and "Two recordings share its index" in check(root)["missing"]


def test_a_portrait_camera_passes_the_check_and_trains(ami, check, tmp_path):
    root = write_lerobot(tmp_path / "set", [ScriptedDemo(number, (32, 48)) for number in range(2)])
    trained = ami("train", root, *QUICK, "--out", tmp_path / "run")
    assert not check(root) and trained.status == 0 and "80 samples from 2 episodes" in trained.err


def test_columns_that_are_named_as_the_robots_joints_drive_that_robot(ami, read, tmp_path):
    root = write_lerobot(tmp_path / "set", DEMOS[:2], columns=[6, 0, 1, 2, 3, 4, 5])
    episode = read(root, write_map(tmp_path, robot=ROOT / "config/robots/sim.yaml"))[0]
    np.testing.assert_allclose(episode.tcp_at(DEMOS[0].times), DEMOS[0].tcp, atol=1e-5)
    np.testing.assert_allclose(episode.signals["width"].rows, DEMOS[0].widths, atol=1e-6)
    assert episode.joint_names == NAMES[:6] and not episode.rig.measured_widths
    assert "no robot will run this policy" in ami("train", root, *QUICK, "--out", tmp_path / "raw").err


def test_a_map_says_which_columns_are_the_arm_and_in_which_units(ami, read, tmp_path):
    root, robot = write_lerobot(tmp_path / "set", DEMOS[:1]), ROOT / "config/robots/sim.yaml"
    change_features(
        root, lambda features: [features[key].update(names=None) for key in ("observation.state", "action")]
    )
    assert "give 'columns' in the map" in ami("data", "check", root, "--map", write_map(tmp_path, robot=robot)).out
    columns, units = {"joints": [0, 1, 2, 3, 4, 5], "gripper": 6}, {"angle": "degrees", "gripper": [1, 0]}
    (episode,) = read(root, write_map(tmp_path, robot=robot, columns=columns, units=units))
    np.testing.assert_allclose(episode.signals["joints"].rows, np.radians(DEMOS[0].positions[:, :6]), atol=1e-6)
    np.testing.assert_allclose(episode.signals["width"].rows[:, 0], 0.085 * (1 - DEMOS[0].positions[:, 6]), atol=1e-6)
    assert episode.rig.measured_widths
    for keys, cause in (
        ({"columns": columns}, "units.gripper"),
        ({"columns": columns | {"gripper": 7}}, "from 0 to 6"),
    ):
        result = ami("data", "check", root, "--map", write_map(tmp_path, robot=robot, **keys))
        assert cause in result.out + result.err
