"""`make gpu-check` and its report, with no GPU. `make test-resolve` checks what it would install."""

import importlib
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import typer

from ami_tools.cli.main import app
from support import ROOT


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module


@pytest.mark.parametrize(
    ("driver", "python", "stack"),
    [("580.65.06", (3, 10), "cuda12"), ("570.86.10", (3, 12), "cuda12"), ("580.65.06", (3, 11), "cuda13")],
)
def test_cuda_13_needs_both_a_new_driver_and_a_new_python(script, driver, python, stack):
    assert script("gpu_check").choose_stack(driver, python) == stack
    assert (ROOT / "scripts" / "requirements" / f"{stack}.txt").is_file()


def test_a_failed_installation_leaves_a_report(project, program, tmp_path):
    program("nvidia-smi", "echo '550.54.14, NVIDIA GeForce RTX 4090, 24564 MiB'")
    program(
        project / "scripts/install_gpu.sh", 'echo "no wheel at https://me:secret@example.org/simple in $PWD"; exit 1'
    )
    (tmp_path / "onnxruntime.py").write_text("raise ImportError")  # Even on a machine that has a GPU runtime.
    ended = subprocess.run(
        [sys.executable, "-S", project / "scripts/gpu_check.py"],  # It needs no installed package.
        env=os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode == 1 and "runs/gpu-check.txt" in ended.stdout, ended.stderr
    report = (project / "runs/gpu-check.txt").read_text()
    assert "RTX 4090" in report and "install: FAILED with status 1" in report
    assert "no wheel at <address> in <project>" in report and "tests: not run, because 'install' did not pass" in report


def test_a_failed_step_stops_only_those_that_need_it_and_the_file_is_always_current(script, tmp_path):
    path = tmp_path / "report.txt"
    report = script("gpu_report").Report(path, tmp_path, {"Python": "3.10"})
    report.run("missing", [tmp_path / "absent"])
    report.run("dependent", ["true"], ["missing"])
    report.run("independent", ["grep", "-x", "independent: did not finish", path])
    assert [report.passed(name) for name in report.results] == [False, False, True]
    assert "missing: FAILED to start" in path.read_text() and "independent: passed" in path.read_text()


def test_the_report_names_no_user_host_or_card_but_keeps_versions(script, monkeypatch, tmp_path):
    monkeypatch.setattr("getpass.getuser", lambda: "nvidia")
    monkeypatch.setattr("socket.gethostname", lambda: "cell-7")
    monkeypatch.setenv("HOME", "/home/nvidia")
    kept = "nvidia-cudnn-cu12==9.10.2.21 site-packages/nvidia/cublas"
    private = "/home/nvidia/x /tmp/pytest-of-nvidia/y nvidia@cell-7 192.0.2.7:8080 GPU-" + "0a" * 18
    redacted = script("gpu_report").redact(f"{kept} {private}", tmp_path)
    assert redacted == f"{kept} ~/x /tmp/pytest-of-<user>/y <user>@<host> <address> <card>"


def test_every_command_of_the_check_is_one_that_ami_takes(script, tmp_path):
    report = Mock()
    script("gpu_check").run_steps(report, "cuda12", tmp_path)
    lines = [list(map(str, call.args[1])) for call in report.run.call_args_list]
    lines = [line[3:] for line in lines if line[1:3] == ["-m", "ami_tools"]]
    assert len(lines) > 10
    for words in lines:
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(command.name, words)
