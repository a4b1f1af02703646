import json
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from ami_core.common.errors import WARNED
from ami_core.episodes.task import load_task
from ami_core.robot import load_robot
from ami_tools.cli.main import main
from support import ROOT, SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

LOOPBACK_ONLY = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1));"  # SIOCSIFFLAGS: up.
    "os.execvp(sys.argv[1], sys.argv[1:])"
)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reaches the user's cache, display or network of robots."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("log"))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data is not here")
    return SHARED


@pytest.fixture(scope="session")
def robot():
    return load_robot()


@pytest.fixture(scope="session")
def shipped():
    return ROOT / "models" / "unplug_charger"


@pytest.fixture(scope="session")
def older():
    """The charger policy that release 8465662 shipped. It takes 64 pixels, and has no judge."""
    return ROOT / "tests" / "charger_by_first_release"


@pytest.fixture(autouse=True)
def no_earlier_warnings(monkeypatch):
    monkeypatch.setenv(WARNED, "")


@pytest.fixture(scope="session")
def lifelike():
    return ROOT / "models" / "unplug_lifelike"


@pytest.fixture(scope="session")
def with_depth():
    return ROOT / "models" / "open_ricecooker"


@pytest.fixture(scope="session")
def student():
    return ROOT / "models" / "depth_student"


@pytest.fixture(scope="session")
def own_network():
    """The start of a command that runs with a loopback of its own, and no other interface."""
    start = ["unshare", "--map-root-user", "--net", sys.executable, "-c", LOOPBACK_ONLY]
    if not shutil.which("unshare") or subprocess.run([*start, "true"], check=False).returncode:
        pytest.skip("this machine allows no network namespaces")
    return start


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        assert (self.status, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        return self.err


@pytest.fixture
def ami(capfd, monkeypatch):
    """Run the `ami` command in this process."""

    def call(*arguments):
        capfd.readouterr()
        monkeypatch.delenv(WARNED, raising=False)
        monkeypatch.setattr(sys, "argv", ["ami", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code or 0, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def demos(tmp_path_factory):
    """With true depth, which only those use who ask for it."""
    from ami_sim.perturbations import Perturbation
    from ami_tools.evaluation.demonstrations import record_demos

    folder, robot = tmp_path_factory.mktemp("demos"), ROOT / "config/robots/sim.yaml"
    done = list(record_demos(robot, load_task(), range(4), folder, 2, Perturbation(), depth=True))
    assert all(demo.succeeded for demo in done)
    return folder


@pytest.fixture
def page():
    """A tab of real headless Chromium, which reaches nothing by itself."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        tab, errors = browser.new_page(viewport={"width": 1100, "height": 680}), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert not errors
