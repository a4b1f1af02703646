"""`ami data view` on roll-outs and demonstrations: what is on the timeline, the page in a browser, and Rerun."""

import sys
import urllib.request
from dataclasses import replace

import cv2
import numpy as np
import psutil
import pytest
from bs4 import BeautifulSoup

from ami_core.common import topics
from ami_core.control.chunks import Chunk
from ami_core.recording.metadata import EpisodeMetadata, Rollout
from ami_core.recording.schemas import new_header, serialise
from ami_core.recording.writer import EpisodeWriter
from ami_core.sensors.images import View, to_jpeg
from ami_core.sensors.intrinsics import load_lens
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.formats import open_datasets
from ami_tools.data.inspection.view.playback import NO_STOP, playback_of
from ami_tools.data.inspection.view.plots import vector_plots
from ami_tools.data.inspection.view.rerun_server import serving
from ami_tools.data.inspection.view.svg import extremes
from ami_tools.data.storage.diagnostics import Diagnostics
from sample_episodes import NAMES, ROBOT, ScriptedDemo, message, write_recording
from support import ROOT

DEMO, START = ScriptedDemo(), 100
LENS = load_lens(ROBOT.cameras["wrist"].calibration).rescaled(48, 48)
CAUSE = "the force at the wrist is 130 N <b>"
REPORTS = [
    (0.2, "/executor", 0, "waiting for start", {"state": "idle"}),
    (0.5, "/executor", 0, "following chunks", {"state": "running"}),
    (1.0, "/policy", 1, "the image is 0.4 s old", {}),
    (1.5, "/policy", 1, "the image is 0.9 s old", {}),
    (3.0, "/executor", 2, CAUSE, {"state": "faulted"}),
]


def diagnostic(time, name, level, text, values):
    pairs = [message("diagnostic_msgs/KeyValue", *pair) for pair in values.items()]
    status = message("diagnostic_msgs/DiagnosticStatus", level, name, text, "", pairs)
    return message("diagnostic_msgs/DiagnosticArray", new_header(START + time), [status])


def write_rollout(path, frames=20):
    """The cameras fall silent after 2 s, and from 2.9 s on the tool is pressed sideways with 130 N."""
    rollout = Rollout(bundle="b", model_sha256="0", speed=1, robot=ROBOT, urdf=ROBOT.arm.urdf.read_text())
    described = {"cameras": {"wrist": View(lens=LENS)}, "rollout": rollout}
    writer = EpisodeWriter(path, EpisodeMetadata.of(ROBOT, "turn", {}).model_copy(update=described))

    def write(topic, time, body):
        kind, data = serialise(body)
        writer.serialised(topic, kind, time, data)

    info = (48, 48, "kannala_brandt", np.zeros(4), LENS.matrix.ravel(), np.zeros(9), np.zeros(12), 0, 0)
    region = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    write(topics.preview_info("wrist"), START, message("sensor_msgs/CameraInfo", new_header(0), *info, region))
    for row, (time, positions, tcp) in enumerate(zip(START + DEMO.times, DEMO.positions, DEMO.tcp, strict=True)):
        writer.joint_state(time, time, NAMES, positions)
        weight = ROBOT.signals.wrench_payload.wrench(tcp[:3, :3])
        writer.sensor(time, time, "wrench", weight + np.array([130 * (row >= 29), 0, 7, 0, 0, 0]))
        if row < frames:
            history = np.repeat(np.array([10, 90], np.uint8), 48 * 48 * 3)
            observed = message("sensor_msgs/Image", new_header(time), 96, 48, "rgb8", 0, 144, history)
            write(topics.observed("wrist"), time, observed)
            jpeg = to_jpeg(np.full((48, 48, 3), 50, np.uint8))
            write(topics.preview("wrist"), time, message("sensor_msgs/CompressedImage", new_header(time), "jpeg", jpeg))
            writer.chunk(time, Chunk(time, np.array([0, 0.3]), np.array([tcp, tcp]), np.array([0.08, 0.02])))
    for report in REPORTS:
        write(topics.DIAGNOSTICS, START + report[0], diagnostic(*report))
    writer.close("failure")
    return path


def played(path, robot=None):
    return playback_of(open_datasets([path], rollouts=True)[0].load(0), robot, is_recording=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    write_recording(folder / "demo.mcap", DEMO)
    write_rollout(folder / "rollout.mcap")
    return folder


def test_a_rollout_is_shown_to_its_end_with_its_force_its_warnings_and_its_cause(folder):
    playback = played(folder / "rollout.mcap")
    assert np.allclose(playback.spans, [(START, START + 3.9)])
    assert playback.stop == (START + 3, "error", f"Safety stop: {CAUSE}.")
    assert [event.text for event in playback.events if event.level == "warning"] == ["policy: the image is 0.4 s old"]
    lines = {line.label: line.values for plot in playback.plots for line in plot.lines}
    assert np.allclose(lines["force"][[10, -1]], [0, 130], atol=0.1)  # Without the weight, and the offset of 7 N.
    assert lines["limits.force 120"][0] == 120 and lines["limits.pull 35"][0] == 35
    assert (next(playback.episode.frames["wrist_observed"].all()) == 90).all()


def test_the_chunk_is_drawn_where_opencv_projects_the_fingertips_and_only_while_it_is_in_force(folder):
    playback = played(folder / "rollout.mcap")
    camera = np.linalg.inv(ROBOT.cameras["wrist"].mount.matrix())
    for side, path in zip((-1, 1), playback.chunk_pixels("wrist", START + 1, 96), strict=True):
        tips = np.array([[side * 0.04, 0, 0.16, 1], [side * 0.01, 0, 0.16, 1]]) @ camera[:3].T
        expected = cv2.fisheye.projectPoints(tips[None], np.zeros(3), np.zeros(3), LENS.matrix, np.zeros(4))[0][0]
        assert np.allclose(path, 2 * (expected + 0.5), atol=0.05)
    assert not playback.chunk_pixels("wrist", START + 3, 96)


@pytest.mark.parametrize(
    ("states", "started", "stopped"),
    [
        ("running idle idle running faulted idle", 3, 4),  # The margin holds the end of the run before.
        ("running idle running running", 2, None),
        ("idle running idle running", 1, 2),  # The next run has just begun.
        ("", None, None),
    ],
)
def test_the_stop_is_that_of_the_files_own_run_and_arm(states, started, stopped):
    reports = [(time, "/left/executor", 0, "why", {"state": state}) for time, state in enumerate(states.split())]
    reports += [(0, "/left/recorder", 0, "", {"path": "a/r.mcap"})]
    reports += [(9, "/right/executor", 0, "", {"state": state}) for state in ("running", "faulted")]
    began, stop = Diagnostics([(0, diagnostic(*report)) for report in reports], "r.mcap").run()
    assert (began and began - START, stop and stop.time - START) == (started, stopped)


def test_a_rollout_without_images_or_an_end_still_shows(ami, tmp_path):
    path = write_rollout(tmp_path / "blind.mcap", frames=0)
    assert "It shows 1 episode." in ami("data", "view", path, "--out", tmp_path / "blind").out
    whole = write_rollout(tmp_path / "whole.mcap").read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert played(path).stop.text == NO_STOP
    path.write_bytes(whole[: whole.index(b'"urdf":"<') + 20])
    assert "nothing in" in ami("data", "view", path, "--out", tmp_path / "none").refusal()
    assert not (tmp_path / "none").exists()


def test_a_rollout_of_the_release_shows(ami, tmp_path):
    found = ami("data", "view", ROOT / "tests/released/files/rollouts", "--out", tmp_path, "--json").json()
    assert found["episodes"] == 1 and found["frames"] > 5 and not found["missing"]
    page = BeautifulSoup((tmp_path / "index.html").read_text(), "html.parser")
    assert len(page.select("[data-plot=position] polyline.commanded")) == 3 and page.select("[data-plot=force] .limit")
    assert page.select_one(".stop span").text.startswith("Ended")


def test_a_demonstration_gets_an_arm_only_if_it_fits(folder):
    assert played(folder / "demo.mcap").arm
    episode = open_datasets([folder / "demo.mcap"])[0].load(0)
    longer = replace(episode.signals["tcp"], rows=episode.signals["tcp"].rows + 0.1 * np.eye(9)[0])
    assert not playback_of(replace(episode, signals=episode.signals | {"tcp": longer}), None, False).arm


def test_a_wide_vector_is_split_so_that_no_colour_means_two_columns():
    state, names = Signal(np.arange(3.0), np.tile(np.arange(9.0), (3, 1))), tuple("abcdefghi")
    signals = {"state": state, "action": replace(state, rows=-state.rows)}
    first, second = vector_plots(Episode("raw", {}, signals, columns={"state": names, "action": names}))
    assert len({line.colour for line in first.lines}) == 7 and second.title == "state, 8 to 9 of 9"
    assert [(line.label, line.values[0]) for line in second.lines[2:]] == [("i", 8), ("i commanded", -8)]


def test_a_spike_of_one_sample_survives_in_a_plot():
    values = np.zeros(50_000)
    values[[12_345, 40_001]] = 200, -50
    assert {12_345, 40_001} <= set(kept := extremes(values)) and len(kept) < 250


def test_only_the_named_episodes_are_read(ami, folder, tmp_path):
    found = ami("data", "view", folder, "--only", "demo.mcap", "--out", tmp_path / "a", "--json").json()
    assert found["outcomes"] == {"success": 1}
    assert "demo.mcap, rollout.mcap" in ami("data", "view", folder, "--only", "7", "--out", tmp_path / "b").refusal()


def test_the_page_chooses_an_episode_and_plays_its_cameras_together(ami, page, folder, tmp_path):
    assert CAUSE in ami("data", "view", folder, "--out", tmp_path).out
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("video:visible").count() == 1
    page.get_by_label("Episode").select_option(label="rollout.mcap · failure")
    page.locator(".stop button").click()
    assert CAUSE in page.locator(".stop").inner_text() and page.locator("output").inner_text() == "3.0 s"
    assert {"0 s", "3 s"} <= set(page.locator("[data-plot=force] .x").all_inner_texts())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    both_at = "at => videos.length == 2 && videos.every(v => v.readyState > 1 && Math.abs(v.currentTime - at) < 0.11)"
    page.wait_for_function(both_at, arg=3)
    page.get_by_role("button", name="Play").click()
    page.wait_for_function(both_at, arg=3.9)


def test_rerun_gets_every_stream_and_serves_it_on_loopback_without_analytics(ami, folder, tmp_path, monkeypatch):
    reader = pytest.importorskip("rerun.chunk").RrdReader
    monkeypatch.setenv("RERUN_STRICT", "1")
    monkeypatch.chdir(tmp_path)
    assert ami("data", "view", folder, "--rrd", "rrd", "--json").json()["episodes"] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["rrd"]
    chunks = [chunk for chunk in reader("rrd/00001.rrd").stream() if not chunk.is_static]
    rows = {c.entity_path: sum(len(o) for o in chunks if o.entity_path == c.entity_path) for c in chunks}
    assert rows["/cameras/wrist"] == rows["/cameras/wrist_observed/chunk"] == 20
    assert rows["/plots/force/0"] == 40 and rows["/events"] == 4 and rows["/world/arm/0"] > 100
    with serving(tmp_path / "rrd") as server:
        assert {each.laddr.ip for each in psutil.Process(server.process.pid).net_connections()} == {"127.0.0.1"}
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.address) as response:
            assert b'<meta name="rerun-analytics" content="off"' in response.read()
    assert server.process.poll() is not None


def test_without_rerun_its_extra_is_named(ami, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "rerun", None)
    assert "pip install '.[viewer]'" in ami("data", "view", folder, "--rerun").refusal()
