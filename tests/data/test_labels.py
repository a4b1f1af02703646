"""Labels beside recordings: the operator page writes them, and every reader honours them."""

import base64

import pytest

from ami_core.common.errors import AmiError
from ami_core.recording.episode_buffer import next_index
from ami_core.recording.labels import label_path, write_label
from ami_core.sensors.images import decompress
from ami_nodes.console import playback
from ami_nodes.console.episodes import Episodes
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.samples.fingerprint import content_of, fingerprint
from ami_tools.data.samples.selection import usable_episodes
from sample_episodes import ScriptedDemo, shown_in, write_recording

FIRST, SECOND = "episode_00000.mcap", "episode_00001.mcap"


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate((FIRST, SECOND)):
        write_recording(tmp_path / "demos" / name, ScriptedDemo(number))
    return tmp_path / "demos"


@pytest.fixture
def episodes(folder):
    return Episodes({"episode_*.mcap": folder}, "success")


def hashes(folder):
    datasets = open_datasets([folder])
    return {fingerprint(datasets), content_of(datasets)}


def test_every_reader_honours_a_discard_and_undoing_it_leaves_no_trace(ami, folder, episodes, tmp_path):
    files, before = {path: path.read_bytes() for path in folder.iterdir()}, hashes(folder)
    episodes.relabel(SECOND, "discarded")
    rows = [(row["name"], row["outcome"], row["seconds"]) for row in episodes.rows()]
    assert rows == [(SECOND, "discarded", 3.9), (FIRST, "success", 3.9)]
    assert [episode.name for episode in usable_episodes(open_datasets([folder]), [])] == [str(folder / FIRST)]
    assert hashes(folder).isdisjoint(before)
    for command in ("info", "check"):
        assert ami("data", command, folder, "--json").json()["outcomes"] == {"success": 1, "discarded": 1}
    assert ami("data", "convert", folder, "--out", tmp_path / "umi.zarr.zip", "--json").json()["episodes"] == 1
    episodes.relabel(SECOND, "success")
    assert {path: path.read_bytes() for path in folder.iterdir()} == files and hashes(folder) == before


def test_a_label_follows_a_link_and_never_passes_to_a_new_recording(folder, tmp_path):
    write_label(folder / SECOND, "failure")
    (link := tmp_path / "chosen.mcap").symlink_to(folder / SECOND)
    assert read_episode(link).outcome == "failure"
    (folder / SECOND).unlink()
    assert next_index(folder) == 2


@pytest.mark.parametrize("text", ["outcome: discraded", "format_version: 2\noutcome: success", ""])
def test_an_unreadable_label_keeps_its_episode_out_of_training(folder, episodes, text):
    label_path(folder / FIRST).write_text(text)
    skipped = []
    assert len(list(usable_episodes(open_datasets([folder]), skipped))) == 1
    assert "episode_00000.label.yaml" in skipped[0] and "episode_00000.label.yaml" in episodes.rows()[1]["outcome"]


@pytest.mark.parametrize(("name", "outcome"), [(f"../demos/{FIRST}", "failure"), (FIRST, "splendid")])
def test_only_a_listed_recording_gets_a_known_label(folder, episodes, name, outcome):
    with pytest.raises(AmiError):
        episodes.relabel(name, outcome)
    assert len(list(folder.iterdir())) == 2


def test_a_torn_recording_is_listed_and_plays_up_to_the_damage(folder, episodes):
    (folder / SECOND).write_bytes((whole := (folder / SECOND).read_bytes())[: len(whole) * 5 // 9])
    assert episodes.rows()[0]["outcome"] == "unfinished" and len(episodes.rows(being_written=[SECOND])) == 1
    assert 0 < len(playback.playback(folder / SECOND)["wrist"]["jpegs"]) < 40


def test_a_long_episode_is_played_whole_at_a_lower_rate(folder, monkeypatch):
    monkeypatch.setattr(playback, "MAX_FRAMES", 16)
    track = playback.playback(folder / SECOND)["wrist"]
    shown = [shown_in(decompress(base64.b64decode(jpeg), "")) for jpeg in track["jpegs"]]
    assert shown == [(1, round(10 * time)) for time in track["times"]] and len(shown) <= 16 and shown[-1][1] > 35
