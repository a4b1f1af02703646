"""Bags as drivers and killed recorders really leave them."""

import cv2
import numpy as np
import pytest
import zstandard

from ami_core.common import poses
from sample_episodes import (
    CAMERA,
    JOINTS,
    NAMES,
    ROWS,
    ScriptedDemo,
    cell_map,
    frame_messages,
    header,
    image_message,
    joint_state,
    message,
    pose_stamped,
    shown_in,
    state_messages,
    write_bag,
)

DEMO = ScriptedDemo()


def whole(rows=range(ROWS)):
    return state_messages(DEMO, rows) + frame_messages(DEMO, rows)


def assert_is_the_demo(episode):
    """Each image is there once, and has the pose and the width of its exposure."""
    assert [shown_in(image)[1] for image in episode.frames["wrist"].all()] == list(range(ROWS))
    np.testing.assert_allclose(episode.tcp_at(episode.times), DEMO.tcp, atol=1e-5)
    np.testing.assert_allclose(episode.signals["width"].at(episode.times), DEMO.widths, atol=1e-5)


@pytest.mark.parametrize("keys", [{}, {"cameras": {"wrist": CAMERA}}])
def test_a_cameras_latency_is_taken_off_as_it_is_live(read, tmp_path, keys):
    bag = write_bag(tmp_path / "bag", state_messages(DEMO) + frame_messages(DEMO, late=0.2))
    assert_is_the_demo(*read(bag, cell_map(tmp_path, {"cameras__wrist__latency": 0.2}, **keys)))


def test_the_camera_nodes_own_topic_does_not_lose_its_latency_twice(read, tmp_path):
    topic = "/ami/camera/wrist/image"
    bag = write_bag(tmp_path / "bag", state_messages(DEMO) + frame_messages(DEMO, topic=topic))
    assert_is_the_demo(*read(bag, cell_map(tmp_path, {"cameras__wrist__latency": 0.2}, cameras={"wrist": topic})))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("metadata", ["storage_identifier: ''", None, "\0\0\0"])
def test_the_metadata_need_not_be_right(read, tmp_path, storage, metadata):
    file = write_bag(tmp_path / "bag", whole(), storage) / "metadata.yaml"
    if metadata:
        file.write_text(file.read_text().replace(f"storage_identifier: {storage.lower()}", metadata))
    else:
        file.unlink()
    assert_is_the_demo(*read(file.parent, cell_map(tmp_path)))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_compressed_file_is_read(read, tmp_path, storage):
    file = next(write_bag(tmp_path / "bag", whole(), storage).glob("bag*"))
    file.with_name(f"{file.name}.zstd").write_bytes(zstandard.compress(file.read_bytes()))
    file.unlink()
    assert_is_the_demo(*read(file.parent, cell_map(tmp_path)))


def split(folder, parts):
    (folder / "demo").mkdir()
    for number, rows in parts.items():
        next(write_bag(folder / f"part{number}", whole(rows)).glob("*.mcap")).rename(
            folder / f"demo/demo_{number}.mcap"
        )
    return folder / "demo"


def test_the_parts_of_a_split_bag_without_metadata_are_one_episode(read, check, tmp_path):
    bag = split(tmp_path, {8: range(15), 9: range(15, 30), 10: range(30, ROWS)})
    assert_is_the_demo(*read(bag, cell_map(tmp_path)))
    assert "metadata.yaml" in check(bag, cell_map(tmp_path))["unfinished"]


def test_a_lost_part_is_named_and_leaves_a_hole(read, check, tmp_path):
    bag = split(tmp_path, {0: range(15), 2: range(30, ROWS)})
    said = check(bag, cell_map(tmp_path))
    assert len(read(bag)) == 1 and "demo_1.mcap is missing" in said["missing"] and "1.60 s" in said["hole"]


def test_numbered_bags_that_do_not_follow_each_other_stay_apart(read, tmp_path):
    assert len(read(split(tmp_path, {0: range(10), 1: range(30, ROWS)}))) == 2


def test_a_hole_in_the_joint_states_is_named_and_not_converted(ami, read, check, tmp_path):
    rows = [*range(16), *range(30, ROWS)]
    bag = write_bag(tmp_path / "bag", state_messages(DEMO, rows) + frame_messages(DEMO))
    assert "for 1.50 s from 1.50 s on" in check(bag, cell_map(tmp_path))["hole"]
    ami("data", "convert", bag, "--map", cell_map(tmp_path), "--out", tmp_path / "out")
    written = [[shown_in(image)[1] for image in each.frames["wrist"].all()] for each in read(tmp_path / "out")]
    assert written == [rows[:16], rows[16:]]


def test_a_repeated_or_stray_stamp_costs_only_its_message(read, check, tmp_path):
    frames, states = frame_messages(DEMO), state_messages(DEMO)
    frames.insert(21, (CAMERA, 2.01, image_message(2.0, DEMO.images[0])))
    states.insert(11, (JOINTS, 1.01, joint_state(86400, DEMO.positions[0])))
    bag = write_bag(tmp_path / "bag", states + frames)
    assert_is_the_demo(*read(bag, cell_map(tmp_path)))
    assert check(bag, cell_map(tmp_path)).keys() == {"stamps"}


def test_an_unstamped_gripper_on_the_arms_topic_is_dated_by_its_arrival(read, check, tmp_path):
    fingers = [
        (JOINTS, t, joint_state(None, q[6:], NAMES[6:])) for t, q in zip(DEMO.times, DEMO.positions, strict=True)
    ]
    bag = write_bag(tmp_path / "bag", state_messages(DEMO, columns=range(6)) + fingers + frame_messages(DEMO))
    assert_is_the_demo(*read(bag, cell_map(tmp_path)))
    assert "no stamp" in check(bag, cell_map(tmp_path))["stamps"]


def test_a_leader_arm_with_the_same_joint_names_is_not_mixed_in(read, tmp_path):
    bag = write_bag(tmp_path / "bag", state_messages(ScriptedDemo(3), topic="/leader/joint_states") + whole())
    assert_is_the_demo(*read(bag, cell_map(tmp_path)))


def test_a_gripper_past_its_width_map_is_not_clamped_in_silence(check, tmp_path):
    states = [
        (JOINTS, t, joint_state(t, q * [1, 1, 1, 1, 1, 1, 100]))
        for t, q in zip(DEMO.times, DEMO.positions, strict=True)
    ]
    bag = write_bag(tmp_path / "bag", states + frame_messages(DEMO))
    assert "gripper.width_map" in check(bag, cell_map(tmp_path))["units"]


def bag_with_poses(folder, tcp, frame):
    stamped = [("/tcp", t, pose_stamped(t, pose, frame)) for t, pose in zip(DEMO.times, tcp, strict=True)]
    return write_bag(folder / "bag", whole() + stamped), cell_map(folder, tcp_pose="/tcp")


def test_poses_in_a_urs_own_base_frame_are_turned_into_the_robot_files(read, check, tmp_path):
    bag, map_file = bag_with_poses(tmp_path, np.diag([-1, -1, 1, 1]) @ DEMO.tcp, "base")
    assert_is_the_demo(*read(bag, map_file))
    assert not check(bag, map_file)


def test_poses_in_an_unknown_frame_are_named(check, tmp_path):
    assert "'mocap'" in check(*bag_with_poses(tmp_path, DEMO.tcp, "mocap"))["frame"]


def test_poses_of_the_flange_are_named(check, tmp_path):
    flange = DEMO.tcp @ poses.compose(np.array([0, 0, -0.16]), np.eye(3))
    assert "160 mm" in check(*bag_with_poses(tmp_path, flange, "base_link"))["tcp"]


def test_yuyv_images_are_colour(read, tmp_path):
    red = np.dstack([np.full((32, 32), 81), np.tile([90, 240], (32, 16))]).astype(np.uint8)  # By ITU-R BT.601.
    frames = [(CAMERA, t, image_message(t, red, "yuv422_yuy2")) for t in DEMO.times]
    (episode,) = read(write_bag(tmp_path / "bag", state_messages(DEMO) + frames), cell_map(tmp_path))
    assert np.abs(next(episode.frames["wrist"].all()) - np.array([255, 0, 0])).max() <= 2


def test_depth_and_odd_topics_cost_only_themselves(read, check, tmp_path):
    depth = np.full((32, 32), 900, np.uint16)
    odd = [
        ("/range/image", 0, image_message(0, depth, "16UC1")),
        (
            "/z/compressed",
            0,
            message("sensor_msgs/CompressedImage", header(0), "png", cv2.imencode(".png", depth)[1].ravel()),
        ),
        ("/thermal", 0, image_message(0, depth, "y16")),
    ]
    bag = write_bag(tmp_path / "bag", odd + whole())
    (episode,) = read(bag, cell_map(tmp_path))
    assert list(episode.frames) == ["wrist"]
    said = check(bag, cell_map(tmp_path))["unused"]
    assert all(topic in said for topic, _, _ in odd)


def test_the_robot_files_depth_topic_is_paired_with_its_images(read, tmp_path):
    depths = [
        ("/cam/depth", t, image_message(t, np.full((32, 32), 500 + row, "u2"), "16UC1"))
        for row, t in enumerate(DEMO.times)
    ]
    map_file = cell_map(tmp_path, {"cameras__wrist__depth_topic": "/cam/depth"})
    (episode,) = read(write_bag(tmp_path / "bag", whole() + depths[5:]), map_file)
    np.testing.assert_allclose(episode.frames["wrist"].depth(7), 0.507)
