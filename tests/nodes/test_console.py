import http.client
import json
import re
import threading
from ipaddress import IPv4Address
from types import SimpleNamespace

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from ami_core.recording.reader import read_messages
from ami_nodes.console.access import Access
from ami_nodes.console.server import Server
from sample_episodes import ScriptedDemo, write_recording

LOOPBACK, TOKEN = IPv4Address("127.0.0.1"), "a_token_for_this_test"
KEYS = json.dumps({"browser": "a", "axes": [1, 0, 0, 0, 0, 0], "held": True, "gripper": False})
START = json.dumps({"command": "start"})


def test_the_page_steers_records_and_lets_go_when_it_is_cut_off(probe, page, robot, tmp_path, monkeypatch):
    monkeypatch.setenv("AMI_CONSOLE_TOKEN", TOKEN)
    (tmp_path / "task.yaml").write_text("name: pull_plug\ncameras: [wrist]\n")
    states, estop = probe.collect(JointState, "/joint_states"), probe.node.create_publisher(Bool, "/ami/estop", 1)
    write_recording(tmp_path / "episode_00000.mcap", ScriptedDemo())
    probe.run(
        "teleop_record", "input:=keyboard", "console_port:=0", f"out:={tmp_path}", f"task:={tmp_path / 'task.yaml'}"
    )

    def joints():
        message = next(message for message in reversed(states) if len(message.name) == 6)
        return np.array([message.position[message.name.index(name)] for name in robot.arm.joints])

    def shows(selector, text):
        probe.until(lambda: (probe.spin(0.1), text in page.inner_text(selector))[1])

    def width():
        return robot.gripper.to_width(
            next(message for message in reversed(states) if len(message.name) == 1).position[0]
        )

    def record(number):
        probe.until(lambda: probe.status["scribe"]["message"] == "ready")
        page.click("text=Record")
        shows("#answer", f"episode_0000{number}.mcap")
        shows("#recording", "REC")

    probe.until(lambda: "address" in probe.status["console"] and probe.status["scribe"].get("message") == "ready")
    page.goto(probe.status["console"]["address"])
    shows("#advice", "token is missing")
    page.goto("about:blank")
    page.goto(f"{probe.status['console']['address']}#{TOKEN}")
    shows("#advice", "Hold the dead-man")
    shows("#cameras", "wrist")
    probe.until(lambda: probe.are_ready("executor"))
    shows("#episodes", "episode_00000")  # From an earlier launch.
    probe.until(lambda: probe.status["simulator"].get("laid_out") == "1" and len(states) > 1)

    record(1)
    before = joints()
    for key in ("Space", "KeyF", "KeyA"):
        page.keyboard.down(key)
    shows("#steering", "You are steering")
    probe.until(lambda: np.abs(joints() - before).max() > 0.1)
    probe.until(lambda: "," in page.get_attribute("#cameras polyline", "points"))
    assert re.search(r"force \d+ of 120 N", page.inner_text("#loads"))

    page.context.set_offline(True)
    probe.until(lambda: probe.status["executor"]["message"] == "the operator has let go")
    shows("#state", "No connection")
    page.context.set_offline(False)
    shows("#warnings", "silent for 0.15 s")
    probe.spin(0.5)
    before = joints()
    probe.spin(0.5)
    assert np.abs(joints() - before).max() < 1e-3  # The keys are still down, and count no more.
    for key in ("Space", "KeyF", "KeyA"):
        page.keyboard.up(key)
    page.click("[data-command=home]")
    shows("#state", "At home")

    page.click("text=Save")
    probe.until(lambda: probe.status["scribe"]["saved"] == "1")
    assert "new scene" in probe.call("episode/start").message
    page.click("text=Undo")
    shows("#tally", "1 discarded · 1 success")
    page.click("text=Play")
    shows("#frames", "episode_00001.mcap, wrist")
    page.click("text=Close")

    record(2)
    page.click("text=Save")
    shows("#answer", "has not moved")
    page.keyboard.down("Space")
    shows("#steering", "You are steering")
    page.keyboard.press("KeyG")
    probe.until(lambda: width() < 0.05)
    probe.until(lambda: not page.inner_text("#answer"))  # The question no longer applies.
    for pressed in (True, False):
        estop.publish(Bool(data=pressed))
        shows("#state", "Fault")
    page.keyboard.up("Space")
    page.click("text=Mark as failed")
    probe.until(lambda: probe.status["simulator"]["laid_out"] == "3")
    page.keyboard.down("Space")
    shows("#steering", "You are steering")
    probe.spin(0.5)
    assert width() > 0.08
    page.keyboard.press("Escape")
    shows("#steering", "press it again")
    stored = [read_messages(path)[0] for path in sorted(tmp_path.glob("*.mcap"))[1:]]
    assert [(metadata.seed, metadata.outcome) for metadata in stored] == [(1, "discarded"), (2, "failure")]


@pytest.fixture
def ask():
    """Sends one request to a server of the test's own, and returns the status and what reached the robot."""
    reached = []
    backend = SimpleNamespace(press=reached.append, steer=reached.append)
    server = Server(LOOPBACK, 0, Access(LOOPBACK, None), backend)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    own = f"127.0.0.1:{server.server_port}"

    def send(method, path, body=None, **headers):
        connection = http.client.HTTPConnection(own)
        headers = {"Host": own, "Origin": f"http://{own}"} | {name.replace("_", "-"): v for name, v in headers.items()}
        connection.request(method, path, body, {name: value for name, value in headers.items() if value})
        status = connection.getresponse().status
        connection.close()
        return status, len(reached)

    yield send
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": None},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Sec_Fetch_Site": "cross-site"},
    ],
)
def test_other_origins_and_hosts_are_refused(ask, headers):
    assert ask("POST", "/press", START, **headers) == ask("POST", "/keys", KEYS, **headers) == (403, 0)
    assert ask("POST", "/keys", KEYS) == (200, 1)


@pytest.mark.parametrize("body", ["", "[]", KEYS.replace("1", "NaN", 1), KEYS.replace("1", "9", 1), KEYS + " " * 2000])
def test_malformed_keys_move_nothing(ask, body):
    assert ask("POST", "/keys", body) == (400, 0)


def test_any_other_interface_needs_the_token():
    access, headers = Access(IPv4Address("0.0.0.0"), None), {"host": "192.0.2.7:8750"}
    assert "token" in access.refusal("GET", "/state", headers)
    assert "token" in access.refusal("GET", "/state", headers | {"authorization": "Bearer é"})
    assert access.refusal("GET", "/state", headers | {"authorization": f"Bearer {access.token}"}) is None
    assert Access(LOOPBACK, None).refusal("GET", "/state", headers)
    assert all(access.refusal("GET", path, headers) for path in ("/episodes", "/play/episode_00000.mcap"))


def test_only_the_pages_own_files_are_served(ask):
    assert ask("GET", "/static/main.js")[0] == 200 and ask("GET", "/static/../access.py")[0] == 404
    assert ask("GET", "/static/main.js", Sec_Fetch_Site="cross-site")[0] == 403
