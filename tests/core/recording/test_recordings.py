import resource
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.reader import read_messages
from ami_core.recording.rollouts import Rollouts
from ami_core.recording.writer import EpisodeWriter
from ami_tools.data.formats.recordings import read_episode


def test_the_rosbags_library_reads_a_recording(demos):
    path = demos / "episode_00000.mcap"
    with AnyReader([path]) as bag:
        images = [c for c in bag.connections if c.msgtype == "sensor_msgs/msg/CompressedImage"]
        formats = [bag.deserialize(data, c.msgtype).format for c, _, data in bag.messages(images)]
    assert formats == ["jpeg", "16UC1; png"] * len(read_episode(path).frames["wrist"].times)


def test_a_truncated_recording_opens_as_far_as_it_goes(demos, tmp_path):
    whole = read_episode(demos / "episode_00000.mcap")
    data = Path(whole.name).read_bytes()
    (tmp_path / "torn.mcap").write_bytes(data[: len(data) // 2])
    torn = read_episode(tmp_path / "torn.mcap")
    assert (whole.outcome, torn.outcome) == ("success", "unfinished")
    assert 10 < len(torn.frames["wrist"].times) < len(whole.frames["wrist"].times)
    np.testing.assert_array_equal(*(next(episode.frames["wrist"].read([9])) for episode in (torn, whole)))


def test_the_label_is_the_commanded_width_which_holds_the_squeeze(demos):
    episode = read_episode(demos / "episode_00000.mcap")
    assert episode.signals["commanded_width"].rows[-1] < 0.02 < 0.03 < episode.signals["width"].rows[-1]


def test_a_recording_is_never_overwritten(demos, ami):
    path = demos / "episode_00000.mcap"
    with pytest.raises(AmiError, match="never overwritten"):
        EpisodeWriter(path, read_messages(path)[0])
    assert "--seed 4" in ami("demos", "unplug_charger", "--episodes", 1, "--out", demos).refusal()


def test_demonstrations_never_use_a_reporting_seed(tmp_path, ami):
    refusal = ami("demos", "unplug_charger", "--episodes", 2, "--seed", 9999, "--out", tmp_path).refusal()
    assert "kept for reporting" in refusal


def test_roll_outs_stay_within_their_budget_and_spare_other_files(robot, tmp_path):
    (tmp_path / "rollout_kept.mcap").write_bytes(bytes(500_000))
    rollouts, rng = Rollouts(tmp_path, 400_000, EpisodeMetadata.of(robot, "task", {})), np.random.default_rng(0)
    for step in range(600):
        rollouts.set_running(step % 100 < 70, 0.1 * step)
        rollouts.add("noise", "std_msgs/msg/String", 0.1 * step, rng.bytes(3000))
    rollouts.close()
    files = sorted(tmp_path.glob("rollout_2*"))
    assert rollouts.files > len(files) > 1 and files[-1] == rollouts.path
    assert 200_000 < sum(file.stat().st_size for file in files) <= 400_000
    assert (tmp_path / "rollout_kept.mcap").exists()


def test_a_full_disk_costs_at_most_the_last_second(demos, tmp_path):
    metadata, _ = read_messages(demos / "episode_00000.mcap")
    writer, rng = EpisodeWriter(tmp_path / "full.mcap", metadata), np.random.default_rng(0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        with pytest.raises(OSError):
            for now in np.arange(1, 100, 1 / 30):
                writer.frame(now, now, "wrist", rng.integers(0, 256, 10_000, np.uint8))
        with suppress(OSError):
            writer.close("success")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    metadata, messages = read_messages(tmp_path / "full.mcap")
    assert metadata.outcome == "unfinished" and now - messages[topics.recorded_image("wrist")][-1][0] < 1
