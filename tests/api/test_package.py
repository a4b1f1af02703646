import ast
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ami
from support import ROOT


def run_python(program, *arguments):
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_type_checkers_and_dir_see_the_same_documented_names():
    pytest.importorskip("torch")
    imports = [node for node in ast.walk(ast.parse(Path(ami.__file__).read_text())) if isinstance(node, ast.ImportFrom)]
    exported = {alias.name: node.module for node in imports for alias in node.names if alias.asname}
    assert sorted(exported) == dir(ami)
    for name in exported:
        found = getattr(ami, name)
        assert (found.__module__, found.__name__) == (exported[name], name) and inspect.getdoc(found)
    assert not hasattr(ami, "load_polcy")


def test_a_chunk_needs_neither_ros_nor_torch(with_depth):
    program = """
import sys, ami
assert "numpy" not in sys.modules
import numpy as np
frame = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
chunk = ami.load_policy(sys.argv[1]).predict({"wrist": frame}, {"tcp_pose": np.eye(4), "gripper_width": 0.08})
assert chunk.poses.shape == (10, 4, 4)
for name in set(dir(ami)) - {"train", "distill", "export"}:
    getattr(ami, name)
print(*sys.modules)
"""
    assert {"torch", "rclpy", "sensor_msgs", "launch"}.isdisjoint(run_python(program, with_depth).split())


def test_without_torch_help_works_and_training_says_what_to_install():
    program = """
import pydoc, sys
sys.modules["torch"] = None
import ami
assert "load_policy" in pydoc.render_doc(ami)
try:
    ami.train("demos", "out")
except ami.AmiError as error:
    print(error)
"""
    assert "ami.train needs torch" in run_python(program)


def test_episodes_are_read_from_a_path_given_as_text():
    pytest.importorskip("av")
    episode = next(ami.read_episodes(str(ROOT / "tests/data/lerobot_v30")))
    assert len(list(episode.frames["top"].all())) == len(episode.signals["action"].rows) > 0


@pytest.mark.parametrize(("paths", "message"), [([], "empty"), ("nowhere", "does not exist")])
def test_a_missing_dataset_is_refused_before_any_iteration(paths, message):
    with pytest.raises(ami.AmiError, match=message):
        ami.read_episodes(paths)


def test_an_episode_that_does_not_open_is_named(tmp_path, capfd):
    folder = shutil.copytree(ROOT / "tests/released/files/recordings", tmp_path / "demos")
    count = len(list(ami.read_episodes(folder)))
    (folder / "episode_99999.mcap").write_bytes(next(folder.glob("*.mcap")).read_bytes()[:2000])
    assert len(list(ami.read_episodes(folder))) == count > 0 and "episode_99999" in capfd.readouterr().err
