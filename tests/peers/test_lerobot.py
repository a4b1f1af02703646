"""Against LeRobot's own trainer and policies. AMI_LEROBOT_PYTHON names the Python of an environment that has it."""

import os
import subprocess

import numpy as np
import pytest

from ami_core.common import poses
from ami_core.policy.predictor import load_policy
from ami_tools.evaluation.trials.evaluate import evaluate
from support import ROOT

SMALL = {
    "act": ["chunk_size=8", "n_action_steps=8", "dim_model=64", "dim_feedforward=64", "n_encoder_layers=1"],
    "diffusion": ["horizon=16", "n_action_steps=8", "down_dims=[16,32]", "noise_scheduler_type=DDIM"],
}
SMALL["diffusion"] += ["num_inference_steps=2"]
SMALL["diffusion of one image"] = [*SMALL["diffusion"], "n_obs_steps=1"]
SEEDED = """
import runpy, sys, torch
torch.randn = lambda size, **_: torch.linspace(-1, 1, torch.Size(size).numel()).view(size)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
"""Gives the diffusion policy the same noise in both processes."""
BY_LEROBOT = """
import sys
import numpy as np, torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference

folder, inputs = sys.argv[1], np.load(sys.argv[2])
config = PreTrainedConfig.from_pretrained(folder)
policy = get_policy_class(config.type).from_pretrained(folder).eval()
before, after = make_pre_post_processors(config, folder)
actions = []
for step in range(16):  # The second chunk is the first whose history holds two different observations.
    raw = {"observation.images.wrist": inputs["images"][step], "observation.state": inputs["states"][step]}
    actions.append(after(policy.select_action(before(prepare_observation_for_inference(raw, torch.device("cpu"))))))
np.save(sys.argv[3], torch.cat(actions[8:]).numpy())
"""


@pytest.fixture(scope="module")
def python():
    if not (path := os.environ.get("AMI_LEROBOT_PYTHON")):
        pytest.skip("AMI_LEROBOT_PYTHON is not set")
    return path


@pytest.mark.parametrize("kind", SMALL)
def test_a_served_checkpoint_gives_lerobots_own_actions_and_runs_in_trials(
    python, ami, demos, tmp_path, kind, monkeypatch
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    assert ami("data", "convert", demos, "--to=lerobot", "--out", tmp_path / "data").status == 0
    options = [f"type={kind.split()[0]}", "device=cpu", "push_to_hub=false", "pretrained_backbone_weights=null"]
    options += SMALL[kind]
    train = [python, "-m", "lerobot.scripts.lerobot_train", *(f"--policy.{option}" for option in options)]
    train += ["--trackio.enable=false"]  # It would upload the run.
    train += ["--dataset.repo_id=local/demos", f"--dataset.root={tmp_path / 'data'}", "--dataset.video_backend=pyav"]
    subprocess.run(
        [*train, "--steps=2", "--batch_size=2", "--num_workers=0", f"--output_dir={tmp_path / 'run'}"], check=True
    )
    folder, file = tmp_path / "run/checkpoints/last/pretrained_model", tmp_path / "policy.yaml"
    serve = [python, "-c", SEEDED, ROOT / "scripts/serve_lerobot.py", folder, "--port=0", f"--policy-file={file}"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any(line.startswith("Serving") for line in server.stdout)
            policy, rng = load_policy(file, robot="sim"), np.random.default_rng(0)
            lens = policy.spec.cameras["wrist"].lens
            images = rng.integers(256, size=(16, lens.height, lens.width, 3), dtype=np.uint8)
            tcp = poses.from_rotation_vector(rng.uniform(0.1, 0.5, (16, 3)), rng.normal([3, 0, 0], 0.1, (16, 3)))
            for step in range(9):
                chunk = policy.predict({"wrist": images[step]}, {"tcp_pose": tcp[step], "gripper_width": 0.05})
            (task := tmp_path / "task.yaml").write_text("name: brief\ncameras: [wrist]\ntime_limit: 0.5\n")
            assert evaluate(file, task, factors="none", episodes=1, workers=1)["cells"][0]["episodes"] == 1
        finally:
            server.kill()
    states = np.column_stack([poses.encode(tcp), np.full(16, 0.05)]).astype(np.float32)
    np.savez(tmp_path / "inputs.npz", images=images, states=states)
    (script := tmp_path / "by_lerobot.py").write_text(BY_LEROBOT)
    subprocess.run([python, "-c", SEEDED, script, folder, tmp_path / "inputs.npz", tmp_path / "theirs.npy"], check=True)
    theirs = np.load(tmp_path / "theirs.npy").astype(float)
    np.testing.assert_allclose(chunk.poses[1:], poses.decode(theirs[:, :9]), atol=1e-4)
    np.testing.assert_allclose(chunk.widths[1:], theirs[:, 9], atol=1e-5)
