import hashlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from ami_tools.data.mapping import DataMap
from ami_tools.data.samples.fingerprint import fingerprint
from support import ROOT


def with_robot(file):
    return fingerprint([SimpleNamespace(mapping=DataMap(robot=file), files=list)])


@pytest.mark.parametrize("name", ["sim", "ur5e", "franka"])
def test_a_run_of_version_0_1_whose_map_names_a_shipped_robot_still_matches(name, tmp_path):
    released = ROOT / f"tests/released/files/settings/robots/{name}.yaml"
    assert with_robot(ROOT / f"config/robots/{name}.yaml") == with_robot(released)
    edited = tmp_path / "robot.yaml"
    edited.write_text(released.read_text().replace("base_frame: ", "base_frame: other_"))
    assert with_robot(edited) != with_robot(released)


def test_the_shipped_calibrations_keep_the_bytes_that_released_runs_have_hashed():
    released = ("gopro_nominal", "realsense_nominal", "sim_front", "sim_wrist", "umi_gripper_mask", "umi_mirror_mask")
    files = [ROOT / f"calibration/{name}.yaml" for name in released]
    assert hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16] == "6d727e5ec2f92b3d"
