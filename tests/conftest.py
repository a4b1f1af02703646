import json
import os
import shutil
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from ami_core.options import Options
from ami_tools.cli.main import main
from support import ROOT, SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
    return Options().load_robot()


@pytest.fixture(scope="session")
def shipped():
    return ROOT / "models" / "unplug_charger"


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
        monkeypatch.setattr(sys, "argv", ["ami", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code or 0, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def demos(tmp_path_factory):
    from ami_tools.demos import record_demos

    folder = tmp_path_factory.mktemp("demos")
    done = list(record_demos(ROOT / "config/robots/sim.yaml", Options().load_task(), range(4), folder, workers=2))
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
