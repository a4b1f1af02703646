import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from ami_bringup.graph import describe
from ami_bringup.network import claim_domain, environment_for
from ami_nodes.dds.transport import CHOSEN, PROFILE_VARIABLES, choose_transport, transport_environment


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """A copy, with no profile named."""
    kept = {name: value for name, value in os.environ.items() if name not in (CHOSEN, *PROFILE_VARIABLES)}
    monkeypatch.setattr(os, "environ", kept)
    return kept


def profiles(environment):
    return [Path(environment[name]).stem for name in PROFILE_VARIABLES if name in environment]


def wait_for_a_new_image(log):
    since = time.time()
    while not any(float(stamp) > since for stamp in log.read_text().split()):
        assert time.time() < since + 60, "no image arrives"
        time.sleep(0.05)


@contextmanager
def stream(environment, size, log):
    command = [sys.executable, Path(__file__).with_name("stream_ends.py")]
    with log.open("w") as stamps:
        reader = subprocess.Popen(command, env=environment, stdout=stamps)
    while not log.read_text() and reader.poll() is None:  # The first to start gets the first port.
        time.sleep(0.05)
    writer = subprocess.Popen([*command, str(size)], env=environment)
    try:
        wait_for_a_new_image(log)
        yield reader
    finally:
        reader.send_signal(signal.SIGCONT)
        writer.kill()  # So the reader's inbox outlives them both.
        reader.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):  # Its shutdown can block for ever after its writer was killed.
            reader.wait(10)
        reader.kill()
        for end in (reader, writer):
            end.wait()


@pytest.mark.parametrize(("size", "large"), [(224 * 224 * 3, False), (640 * 480 * 3, True)])
def test_a_reader_that_was_suspended_hears_again(tmp_path, environment, size, large):
    environment["ROS_DOMAIN_ID"], log = str(claim_domain()), tmp_path / "stamps"
    with stream(environment, 100, log):
        pass  # Programs with Fast DDS's default settings were here before.
    with stream(environment | transport_environment(environment, large), size, log) as reader:
        reader.send_signal(signal.SIGSTOP)
        time.sleep(3.5)
        # An abandoned inbox deafens a reader only now and then, but it always shows here.
        inboxes = re.findall(r"/dev/shm/fast\w+_port\d+.*", Path(f"/proc/{reader.pid}/maps").read_text())
        assert bool(inboxes) == large and not any("deleted" in inbox for inbox in inboxes)
        reader.send_signal(signal.SIGCONT)
        wait_for_a_new_image(log)


def test_a_graph_takes_shared_memory_only_for_large_images(robot):
    assert profiles(describe("unplug_charger", {}).environment) == ["udp"]
    for reach in ("localhost", "subnet"):
        two_cameras = robot.model_copy(update={"discovery": reach})
        assert profiles(environment_for(two_cameras, [], domain=0, records=True)) == [reach]


@pytest.mark.parametrize(
    ("graph_is_large", "takes_images", "expected"),
    [(True, False, "udp"), (True, True, "localhost"), (False, True, "udp"), (None, True, "localhost")],
)
def test_a_node_follows_its_graph_unless_it_takes_no_images(environment, graph_is_large, takes_images, expected):
    environment["ROS_LOCALHOST_ONLY"] = "1"
    if graph_is_large is not None:
        environment |= transport_environment(environment, graph_is_large)
    choose_transport(takes_images)
    assert profiles(environment) == [expected]


@pytest.mark.parametrize("setting", [*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS", "DEFAULT_FASTDDS_PROFILES.xml"])
def test_the_users_own_settings_stand(tmp_path, monkeypatch, environment, setting):
    monkeypatch.chdir(tmp_path)
    if setting.endswith(".xml"):
        Path(setting).touch()
    else:
        environment[setting] = "own"
    before = dict(environment)
    choose_transport(takes_images=False)
    assert environment == before and not profiles(describe("unplug_charger", {}).environment)
