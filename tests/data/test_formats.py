import json
import shutil
import zipfile

import cv2
import numcodecs
import numpy as np
import pytest
import yaml
import zarr
from rosbags.rosbag2 import Writer

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle
from ami_core.policy.compatibility import require_compatible
from ami_core.recording.reader import read_messages
from ami_core.recording.schemas import typestore
from ami_core.robot import load_robot
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.samples.sampling import sample_episode
from support import ROOT, robot_file

ENDS = range(40, 321, 40)
LEROBOT_V30 = ROOT / "tests/data/lerobot_v30"


def episodes(path, map_file=None):
    return list(open_datasets([path], map_file)[0].episodes([]))


def through_every_command(ami, path, folder, *changes):
    """The results of info and check."""
    info = ami("data", "info", path, "--json").json()
    checked = ami("data", "check", path, "--json").json()
    assert ami("data", "view", path, "--episodes", 2, "--out", folder / "view").status == 0
    assert len(list(folder.glob("view/*.mp4"))) == 2
    trained = ami("train", path, "--preset", "debug", *changes, "--out", folder / "run", "--json").json()
    assert np.isfinite(trained["final_loss"])
    assert ami("export", folder / "run", "--out", folder / "bundle", "--json").json()["max_error"] < 1e-4
    replayed = ami("replay", folder / "bundle", path, "--plot", folder / "errors.png", "--json").json()
    assert replayed["chunks"] > info["frames"] / 2 and replayed["held_out_episodes"] > 0
    assert all(row["still"] > 0 for name, row in replayed["errors"].items() if name != "width_mm")
    return info, checked["problems"]


def test_push_t(ami, shared, tmp_path):
    info, problems = through_every_command(ami, shared / "pusht/pusht_cchi_v7_replay.zarr.zip", tmp_path, "--method=dp")
    assert [info[key] for key in ("format", "episodes", "frames", "fps")] == ["diffusion_policy", 206, 25650, 10]
    assert {problem["kind"] for problem in problems} <= {"idle"}
    assert "no robot can run it" in ami("run", "unplug_charger", f"bundle:={tmp_path / 'bundle'}").refusal()


def test_a_partial_lerobot_v21_set_with_av1_video(ami, shared, tmp_path):
    info, problems = through_every_command(ami, shared / "lerobot_v21", tmp_path, "--method=dp")
    assert [info[key] for key in ("format", "episodes", "frames", "fps")] == ["lerobot_v2.1", 6, 2316, 30]
    assert "94 of its 100 episodes are missing" in problems[0]["detail"]


def test_a_v30_set_that_lerobot_wrote(ami, tmp_path):
    """Its three episodes share one video, and each frame's grey level follows its first state."""
    info, problems = through_every_command(ami, LEROBOT_V30, tmp_path, "--set=cameras=[]")
    assert [info[key] for key in ("format", "episodes", "frames", "fps")] == [
        "lerobot_v3.0",
        3,
        75,
        10,
    ] and not problems
    for episode in episodes(LEROBOT_V30):
        greys = [image.mean() for image in episode.frames["top"].all()]
        np.testing.assert_allclose(greys, 20 + 3 * episode.signals["state"].rows[:, 0], atol=1.5)
        assert next(episode.frames["top"].read([7])).mean() == greys[7]


def test_umis_real_poses_and_frames_train_a_policy_that_an_arm_accepts(ami, shared, write_zarr, tmp_path):
    real = np.load(shared / "umi/offline_predictions.npz")
    frames = np.array([cv2.imread(str(file))[..., ::-1] for file in sorted((shared / "umi/wrist_frames").iterdir())])
    path = write_zarr(
        [245, 576, 600],
        camera0_rgb=frames[np.arange(600) % 9],
        robot0_eef_pos=real["base_eef_pos"].astype(np.float32),
        robot0_eef_rot_axis_angle=real["base_eef_rot_axis_angle"].astype(np.float32),
        robot0_gripper_width=real["gt_action"][:, 0, 9:].astype(np.float32),
    )
    info, _ = through_every_command(ami, path, tmp_path, "--set=rate=19.98")
    assert [info[key] for key in ("format", "episodes", "frames", "fps")] == ["umi", 3, 600, 59.94]

    bundle, episode = Bundle.open(tmp_path / "bundle"), episodes(path)[0]
    samples = sample_episode(episode, bundle.spaces)
    first = round(samples.times[0] * 59.94)
    np.testing.assert_allclose(samples.actions[:100], real["gt_action"][first : first + 100], atol=1e-5)
    assert np.abs(next(episode.frames["wrist"].read([3])).astype(int) - frames[3]).mean() < 2

    def fits(**changes):
        umi = {
            "simulated": False,
            "gripper__name": "umi",
            "cameras__wrist__rate": 60,
            "arm__tcp__position": [0, 0, 0.235],
        }
        mount = {"cameras__wrist__mount": {"position": [0, -0.086, 0.01535]}}
        require_compatible(bundle, load_robot(robot_file(tmp_path, **umi | mount | changes)))

    fits(gripper__squeeze=0.01)
    with pytest.raises(AmiError, match=r"gripper\.squeeze"):
        fits()
    with pytest.raises(AmiError, match=r"75 mm .* seen from camera 'wrist'"):
        fits(gripper__squeeze=0.01, arm__tcp__position=[0, 0, 0.16])
    cell = robot_file(tmp_path, gripper__squeeze=0.01, cameras__wrist__rate=20)
    run = ("run", "unplug_charger", f"robot:={cell}", f"bundle:={tmp_path / 'bundle'}", "episodes:=1", "--json")
    (tmp_path / "task.yaml").write_text("name: cube\ncameras: [wrist]\ntime_limit: 1.5")
    chunks = ami(*run, f"task:={tmp_path / 'task.yaml'}").json()["chunks"]
    assert chunks["accepted"] + chunks["rejected"] > 2


def test_a_squeeze_leaves_an_open_gripper_open(robot):
    gripper = robot.gripper.model_copy(update={"squeeze": 0.01})
    np.testing.assert_allclose(gripper.squeezed(np.array([0.08, 0.07, 0.04]), 0.08), (0.08, 0.068, 0.03))


@pytest.mark.parametrize(
    ("name", "frames", "words"),
    [
        ("rosbag2/ur10_sqlite3", 3441, "no camera"),
        ("rosbag2/mobile_arm_mcap", 1866, "no camera"),
        ("lerobot_v30_meta_only", 0, "50 of its 50 episodes are missing"),
    ],
)
def test_what_is_incomplete_opens_as_far_as_it_goes(ami, shared, tmp_path, name, frames, words):
    info = ami("data", "info", shared / name, "--json")
    assert info.json()["frames"] == frames and words in info.err
    assert words in str(ami("data", "check", shared / name, "--json").json()["problems"])
    assert ami("data", "view", shared / name, "--out", tmp_path / "view").status == 0
    assert words in ami("train", shared / name, "--preset=debug", "--out", tmp_path / "run").refusal()


def test_a_foreign_sqlite_bag_gives_the_same_episode_through_a_map(ami, demos, tmp_path):
    _, messages = read_messages(demos / "episode_00000.mcap")
    with Writer(tmp_path / "bag", version=8) as bag:
        for ours, theirs in (
            ("joint_states", "/arm/joints"),
            ("ami/camera/wrist/unmasked/compressed", "/cam/compressed"),
        ):
            kind = messages[ours][0][1].__msgtype__
            connection = bag.add_connection(theirs, kind, typestore=typestore())
            for time, message in messages[ours]:
                bag.write(connection, round((time + 1.7e9) * 1e9), typestore().serialize_cdr(message, kind))
    mapping = {"robot": str(robot_file(tmp_path)), "cameras": {"wrist": "/cam/compressed"}}
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(mapping))
    (read,), original = episodes(tmp_path / "bag", tmp_path / "map.yaml"), read_episode(demos / "episode_00000.mcap")
    np.testing.assert_allclose(read.tcp_at(original.times), original.tcp_at(original.times), atol=1e-9)
    np.testing.assert_array_equal(*(next(episode.frames["wrist"].read([9])) for episode in (read, original)))
    assert read.rig.measured_widths and read.frames["wrist"].view == original.frames["wrist"].view
    train = ("train", tmp_path / "bag", "--preset=debug", "--method=dp", "--map", tmp_path / "map.yaml", "--out")
    assert ami(*train, tmp_path / "run").status == 0
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(mapping | {"cameras": {"wrist": "/cam/compresed"}}))
    assert "Did you mean '/cam/compressed'" in ami(*train, tmp_path / "other").refusal()


@pytest.mark.parametrize("out", ["set.zarr.zip", "lerobot"])
def test_a_conversion_reads_back_as_the_same_demonstrations(ami, demos, tmp_path, out):
    result = ami("data", "convert", demos, "--out", tmp_path / out, "--json").json()
    info = ami("data", "info", tmp_path / out, "--json").json()
    assert [info[key] for key in ("format", "episodes", "frames", "fps")] == [
        result[key] for key in ("format", "episodes", "frames", "fps")
    ]
    original, copy = read_episode(demos / "episode_00000.mcap"), episodes(tmp_path / out)[0]
    times = original.times[original.demonstrated_at(original.times).argmax()] + copy.times
    np.testing.assert_allclose(copy.tcp_at(copy.times), original.tcp_at(times), atol=1e-5)
    np.testing.assert_allclose(
        copy.signals["commanded_width"].rows, original.signals["commanded_width"].at(times), atol=1e-5
    )
    ours, theirs = (
        cv2.resize(next(e.frames["wrist"].all()), (48, 48), interpolation=cv2.INTER_AREA) for e in (original, copy)
    )
    assert copy.rig == original.rig and np.abs(ours.astype(int) - theirs).mean() < 4
    assert "never overwritten" in ami("data", "convert", demos, "--out", tmp_path / out).refusal()
    if out.endswith(".zip"):
        with zarr.ZipStore(tmp_path / out, mode="r") as store:
            root = zarr.open(store, mode="r")
            assert root["meta/episode_ends"][-1] == len(root["data/robot0_demo_start_pose"][:]) == result["frames"]
            np.testing.assert_array_equal(root["data/camera0_rgb"][0], next(copy.frames["wrist"].all()))


def test_float_images_in_either_range_are_the_same_images(write_zarr, umi_arrays):
    images, vectors = umi_arrays["camera0_rgb"][:40], {"state": np.ones((40, 2)), "action": np.ones((40, 2))}
    for name, stored in (
        ("a.zarr", images.astype(np.float32)),
        ("b.zarr", images / 255),
        ("c.zarr", images.transpose(0, 3, 1, 2)),
    ):
        np.testing.assert_array_equal(
            list(episodes(write_zarr([40], name, img=stored, **vectors))[0].frames["img"].all()), images
        )


def test_half_a_download_is_named_and_the_rest_trains(ami, write_zarr, umi_arrays, tmp_path):
    folder = write_zarr(ENDS, "set.zarr", **umi_arrays)
    (folder / "data/camera0_rgb/50.0.0.0").unlink()
    (folder / "data/camera0_rgb/130.0.0.0").write_bytes(b"\xff\x0a half")
    cut = write_zarr(ENDS, **umi_arrays)
    cut.write_bytes(cut.read_bytes()[:50_000])
    assert "truncated" in ami("data", "info", cut).refusal()
    assert ami("data", "info", folder, "--json").json()["frames"] == 319
    result = ami("train", folder, cut, "--preset=debug", "--method=dp", "--out", tmp_path / "run")
    assert result.status == 0 and "318 samples from 8 episodes" in result.err
    assert all(name in result.err for name in ("50.0.0.0", "130.0.0.0", "dataset.zarr.zip is truncated"))


def test_a_damaged_lerobot_file_is_named_and_the_rest_is_counted(ami, shared, tmp_path):
    folder = shutil.copytree(shared / "lerobot_v21", tmp_path / "set", copy_function=shutil.copyfile)
    for pattern in ("data/*/*01.parquet", "videos/*/*/*02.mp4"):
        file = next(folder.glob(pattern))
        file.write_bytes(file.read_bytes()[:20_000])
    result = ami("data", "info", folder, "--json")
    assert (
        result.json()["episodes"] == 4 and "episode_000001.parquet" in result.err and "episode_000002.mp4" in result.err
    )


def test_an_unknown_codec_is_named_and_nothing_is_unpickled(ami, write_zarr, umi_arrays):
    path = write_zarr(ENDS, codec=numcodecs.Pickle(), **umi_arrays)
    assert "unknown codec or type 'pickle'" in str(ami("data", "check", path, "--json").json()["problems"])


def test_an_archive_that_leaves_its_folder_or_unpacks_too_far_is_refused(ami, write_zarr, umi_arrays, tmp_path):
    path = write_zarr(ENDS, **umi_arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("../outside", "")
    assert "would unpack outside its folder" in ami("data", "info", path).refusal()
    header = write_zarr(ENDS, "big.zarr", **umi_arrays) / "meta/episode_ends/.zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"chunks": [1 << 40]}))
    assert "past the limit of 512 MiB" in ami("data", "info", tmp_path / "big.zarr").refusal()
    info = shutil.copytree(LEROBOT_V30, tmp_path / "set") / "meta/info.json"
    info.write_text(info.read_text().replace('"data/chunk', '"../data/chunk'))
    assert "outside its folder" in ami("data", "info", tmp_path / "set").refusal()


def test_the_page_plays_each_episode_and_shows_users_text_as_text(ami, page, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    folder = shutil.copytree(LEROBOT_V30, tmp_path / name)
    assert ami("data", "view", folder, "--out", tmp_path / "view").status == 0
    page.goto((tmp_path / "view/index.html").as_uri())
    assert page.inner_text("h1") == name and page.locator("img").count() == 0
    assert page.locator("video").count() == page.locator("svg:has(.commanded):has(.measured)").count() == 3
    page.wait_for_function("document.querySelector('video').duration == 2")
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("parseFloat(getComputedStyle(document.querySelector('.cursor')).left) > 100")
