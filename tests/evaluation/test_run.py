import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import pytest

from ami_core.episodes.trials.log import Log
from ami_sim.trial import OVERVIEW_SIZE
from support import ROOT

SHORT = ["--factors=none,Table_Texture", "--episodes=2", "--json"]
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}


@pytest.fixture(scope="module")
def command(shipped, tmp_path_factory):
    task = tmp_path_factory.mktemp("task") / "task.yaml"
    task.write_text("name: unplug_charger\ncameras: [wrist]\nscene: unplug_charger\ntime_limit: 6\n")
    return ["trials", "run", str(shipped), f"--task={task}", *SHORT]


@pytest.fixture(scope="module")
def whole(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("trials")
    subprocess.run([sys.executable, "-m", "ami_tools", *command, "--workers=1", f"--out={out}"], check=True)
    return out


def test_the_shipped_policy_solves_its_own_scene(whole):
    log = Log.open(whole)
    assert [result.succeeded for trial, result in log.results.items() if trial.condition == 0] == [True, True]
    assert all(5 < result.peak_force < 120 for result in log.results.values() if result.succeeded)
    assert (log.image("condition", 0) != log.image("condition", 1)).mean() > 0.5


def test_only_the_first_failure_of_a_kind_is_filmed(ami, shipped, tmp_path):
    (task := tmp_path / "task.yaml").write_text("name: rush\ncameras: [wrist]\nscene: unplug_charger\ntime_limit: 1\n")
    run = [
        "trials",
        "run",
        shipped,
        "--task",
        task,
        "--factors=none",
        "--workers=1",
        "--json",
        "--out",
        tmp_path / "out",
    ]
    (cell,) = ami(*run, "--episodes=2").json()["cells"]
    assert cell["endings"] == {"missed": 2} and 0 < cell["peak_force_max"] < 20
    clip, poster = sorted((tmp_path / "out/clips").iterdir(), reverse=True)
    assert (clip.name, poster.name) == ("0_0_10000.webm", "0_0_10000.jpg")
    wrist = cv2.cvtColor(cv2.VideoCapture(str(clip)).read()[1], cv2.COLOR_BGR2RGB)[:, OVERVIEW_SIZE[0] :]
    seen = Log.open(tmp_path / "out").image("condition", 0)
    assert cv2.absdiff(cv2.resize(wrist, seen.shape[1::-1]), seen).mean() < 4


def test_a_killed_run_resumes_with_other_workers_and_more_episodes_to_the_same_results(ami, command, whole, tmp_path):
    results, start = tmp_path / "results.jsonl", [sys.executable, "-m", "ami_tools", *command, "--episodes=1"]
    with subprocess.Popen([*start, "--workers=1", f"--out={tmp_path}"], start_new_session=True) as child:
        while not (results.exists() and results.read_bytes()) and child.poll() is None:
            time.sleep(0.005)
        os.killpg(child.pid, signal.SIGKILL)
    assert 1 <= len(Log.open(tmp_path).results) < 4
    results.write_bytes(results.read_bytes() + b'{"trial":{"poli')
    assert "seed differed" in ami(*command, "--seed=3", "--out", tmp_path).refusal()
    cells = ami(*command, "--workers=2", "--out", tmp_path).json()["cells"]
    assert [(cell["factor"], cell["episodes"]) for cell in cells] == [("none", 2), ("table_texture", 2)]
    assert results.read_bytes() == (whole / "results.jsonl").read_bytes()
    assert "Give --episodes 2" in ami(*command, "--episodes=1", "--out", tmp_path).refusal()


def test_a_ray_cluster_gives_the_same_results(command, whole, own_network, tmp_path):
    """Ray listens on every interface and asks clouds' metadata services, so it gets a network of its own."""
    pytest.importorskip("ray")
    ray = [str(Path(sys.executable).with_name("ray")), "start", "--head", "--port=6390", "--num-cpus=2"]
    ray += ["--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000"]
    trials = [sys.executable, "-m", "ami_tools", *command, "--ray-address=127.0.0.1:6390", f"--out={tmp_path}"]
    script = f"{shlex.join(ray)} >&2 && {shlex.join(trials)}"
    ended = subprocess.run(
        [own_network[0], "--pid", "--fork", "--kill-child", "--mount-proc", *own_network[1:], "sh", "-c", script],
        env=os.environ | ON_LOOPBACK | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "for_this_test"},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert ended.returncode == 0 and len(json.loads(ended.stdout)["cells"]) == 2, ended.stderr
    assert (tmp_path / "results.jsonl").read_bytes() == (whole / "results.jsonl").read_bytes()


def test_a_suite_file_names_conditions_of_its_own(ami, shipped, tmp_path):
    (tmp_path / "suite.yaml").write_bytes(
        b"\xef\xbb\xbftask: unplug_charger\r\nfactors: []\r\nepisodes: 1\r\nconditions:\r\n"
        b"  dusk: {factors: [Lighting, floor_texture], level: mild}\r\n"
    )
    (cell,) = ami("trials", "run", shipped, "--suite", tmp_path / "suite.yaml", "--workers=1", "--json").json()["cells"]
    assert (cell["factor"], cell["level"], cell["episodes"]) == ("dusk", "mild", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--factors=lightning"], "camera_pose"),
        (["--task=close_lid"], "stack_cube"),
        (["--level=brutal"], "mild"),
        (["--task=close_box"], "made for the camera 'wrist'"),
        (["--textures=empty"], "holds 0 images"),
        (["--textures=broken"], "cloth.jpg"),
        (["--episodes=1000000"], "10000"),
        (["--robot=ur5e"], "perturbation_trials.launch.py"),
    ],
)
def test_bad_input_is_refused_before_the_first_episode(ami, command, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken").mkdir()
    shutil.copy(ROOT / "LICENSE", tmp_path / "broken" / "cloth.jpg")
    assert message in ami(*command, *options, "--out=out").refusal()
    assert not (tmp_path / "out").exists()
