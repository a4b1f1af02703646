import ast
import importlib.util
import re
import subprocess
import sys

import pytest

from support import ROOT

EXAMPLES = ROOT / "examples"


def run(name, folder):
    command = [sys.executable, EXAMPLES / name]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_examples_are_short_and_use_only_the_public_api():
    programs = {path.name: path.read_text() for path in EXAMPLES.glob("*.py")}
    assert programs.keys() == {"predict_chunks.py", "train_policy.py", "evaluate_policy.py", "run_skills.py"}
    for text in programs.values():
        imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
        assert [line for line in map(ast.unparse, imports) if "ami" in line] == ["import ami"]
        assert len(text.splitlines()) < 60


def test_the_predicted_poses_are_nearer_to_the_demonstration_than_standing_still(tmp_path):
    policy, still = map(float, re.findall(r"([\d.]+) mm", run("predict_chunks.py", tmp_path).splitlines()[-1]))
    assert policy < still / 2


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="the train extra is not installed")
def test_training_ends_in_a_bundle_that_loads(tmp_path):
    assert "{'tcp_pose': (4, 4), 'gripper_width': ()}" in run("train_policy.py", tmp_path)


def test_the_shipped_policy_is_evaluated(tmp_path):
    assert "none: 2 of 2" in run("evaluate_policy.py", tmp_path)
