import http.client
import json
import os
import threading
from ipaddress import IPv4Address

import numpy as np
import pytest
from sensor_msgs.msg import JointState

from ami_nodes.console.access import Access
from ami_nodes.console.server import Backend, Server

LOOPBACK, TOKEN = IPv4Address("127.0.0.1"), "a_token_for_this_test"
KEYS = json.dumps({"axes": [1, 0, 0, 0, 0, 0], "buttons": [True, False]})


def test_the_page_steers_records_and_lets_go_when_it_is_cut_off(probe, page, robot, tmp_path, monkeypatch):
    monkeypatch.setenv("AMI_CONSOLE_TOKEN", TOKEN)
    (tmp_path / "task.yaml").write_text("name: pull_plug\ncameras: [wrist]\n")
    states = probe.collect(JointState, "/joint_states")
    probe.run(
        "teleop_record", "input:=keyboard", "console_port:=0", f"out:={tmp_path}", f"task:={tmp_path / 'task.yaml'}"
    )

    def joints():
        message = next(message for message in reversed(states) if len(message.name) == 6)
        return np.array([message.position[message.name.index(name)] for name in robot.arm.joints])

    def shows(selector, text):
        probe.until(lambda: (probe.spin(0.1), text in page.inner_text(selector))[1])

    probe.until(lambda: "address" in probe.status["console"] and probe.status["scribe"].get("message") == "ready")
    page.goto(probe.status["console"]["address"])
    shows("#detail", "token is missing")
    page.goto("about:blank")
    page.goto(f"{probe.status['console']['address']}#{TOKEN}")
    shows("#health", "hold the dead-man")
    shows("#cameras", "wrist")
    probe.spin(1.5)

    page.click("text=Record")
    shows("#answer", "recording episode_00000.mcap")
    before = joints()
    for key in ("Space", "KeyF", "KeyA"):
        page.keyboard.down(key)
    shows("#detail", "you have control")
    probe.until(lambda: np.abs(joints() - before).max() > 0.15)
    probe.until(lambda: "," in page.get_attribute("#cameras polyline", "points"))
    if screenshot := os.environ.get("AMI_SCREENSHOT"):
        page.screenshot(path=screenshot)

    page.context.set_offline(True)
    probe.until(lambda: probe.status["executor"]["message"] == "the operator has let go")
    shows("#state", "no connection")
    page.context.set_offline(False)
    shows("#state", "holding")
    probe.spin(0.5)
    before = joints()
    probe.spin(0.5)
    assert np.abs(joints() - before).max() < 1e-3  # The keys are still down, and count no more.

    page.click("text=Save")
    shows("#episodes", "success")
    probe.until(lambda: probe.status["simulator"]["seed"] == "1")
    probe.spin(0.5)
    page.click("text=Home")
    shows("#detail", "at home")
    page.click("button:text-is('Start')")
    shows("#state", "holding")
    page.keyboard.press("Escape")
    shows("#state", "idle")


@pytest.fixture
def ask():
    """Sends one request to a server of the test's own, and returns the status and what reached the robot."""
    reached = []
    backend = Backend(dict, lambda service: reached.append(service) or {}, lambda *keys: reached.append(keys))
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
    assert ask("POST", "/call/start", **headers) == ask("POST", "/keys", KEYS, **headers) == (403, 0)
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
