"""The installation scripts. `make test-python310` runs them whole, over Ubuntu 22.04's libraries."""

import os
import subprocess
import sys

import pytest
from catkin_pkg.package import parse_package
from packaging.requirements import Requirement

from support import ROOT

SCRIPTS = ROOT / "scripts"


def run(*command, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_an_install_ends_by_reproducing_a_bundles_stored_output():
    ended = run(sys.executable, SCRIPTS / "check_install.py")
    assert ended.returncode == 0 and "reproduces the stored output" in ended.stdout, ended.stderr


@pytest.mark.parametrize("fault", ["raise ImportError('numpy.core.multiarray failed')", "__version__ = '1.12.1'"])
def test_an_install_fails_if_its_runtime_loads_no_model(tmp_path, fault):
    (tmp_path / "onnxruntime.py").write_text(fault)
    ended = run(sys.executable, SCRIPTS / "check_install.py", PYTHONPATH=tmp_path)
    assert ended.returncode == 1 and "cannot run a policy" in ended.stderr and "Traceback" not in ended.stderr


def test_ubuntu_22_04s_numpy_may_rise_by_a_patch_and_the_runtime_may_not_fall():
    lines = run(SCRIPTS / "system_constraints.sh", "1.21.5").stdout.split()
    allowed = {requirement.name: requirement.specifier for requirement in map(Requirement, lines)}
    assert list(allowed["numpy"].filter(["1.21.4", "1.21.6", "1.22.0", "2.0.0"])) == ["1.21.6"]
    for runtime in ("onnxruntime", "onnxruntime-gpu"):
        assert list(allowed[runtime].filter(["1.12.1", "1.23.2"])) == ["1.23.2"]


def test_rosdep_installs_what_make_ros_needs():
    package = parse_package(ROOT / "ros2_ws/src/ami_core")
    names = {dependency.name for dependency in package.build_depends + package.exec_depends}
    assert names >= {"python3-venv", "python3-dev", "g++", "libusb-1.0", "python3-numpy"}


def test_only_missing_packages_are_installed_and_a_failure_gives_the_command(program, tmp_path):
    program("ldconfig", "echo libOSMesa.so.8")
    program("sudo", 'shift; exec "$@"')
    program("apt-get", f'echo "$@" >>{tmp_path}/asked; case "$*" in *install*) exit 100; esac')
    environment = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "PYTHON": sys.executable}
    assert run(SCRIPTS / "install_packages.sh", "graphics", **environment).returncode == 0
    assert not (tmp_path / "asked").exists()
    ended = run(SCRIPTS / "install_packages.sh", "graphics", "usb", **environment)
    assert ended.returncode == 2 and ended.stderr.endswith("sudo apt-get install libusb-1.0-0\n")
    assert (tmp_path / "asked").read_text().endswith("--no-install-recommends libusb-1.0-0\n")
