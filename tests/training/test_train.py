import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

from ami_core.policy.bundle import Bundle
from ami_tools.data.formats.recordings import read_episode
from ami_tools.training.checkpoint import Checkpoint
from ami_tools.training.loop.objective import split_by_episode
from support import FEW_STEPS, ROOT

pytestmark = pytest.mark.usefixtures("no_plots")

KILLED_IN_MID_STAGE = """
import os, signal
from ami_tools.cli.main import main
from ami_tools.training.loop import trainer

def save_and_die(self, step, save=trainer.Trainer._save):
    if (self.name, step) == ("invariant", 7):
        save(self, step)
        os.kill(os.getpid(), signal.SIGKILL)

trainer.SAVE_SECONDS, trainer.Trainer._save = 0, save_and_die
main()
"""


def stages_in(folder):
    return {file.stem for file in folder.glob("*.safetensors")} - {"examples", "monitor"}


def weights_in(folder):
    return (folder / "mixing.safetensors").read_bytes()


def test_train_export_replay_and_distil(ami, demos, trained, tmp_path):
    run, bundle = trained.checkpoint, tmp_path / "bundle"
    frames = sum(len(read_episode(file).frames["wrist"].times) for file in demos.iterdir())
    with (run / "losses.csv").open() as file:
        curve = list(csv.DictReader(file))
    assert {row["stage"] for row in curve} == {"warm", "normal", "invariant", "mixing"}
    assert trained.final_loss < float(curve[0]["loss"]) / 4
    assert (run / "losses.png").stat().st_size > 10_000

    assert ami("export", run, "--out", bundle, "--json").json()["max_error"] < 1e-4
    model = onnx.load(bundle / "policy.onnx")
    assert (model.ir_version, model.opset_import[0].version) == (10, 18)
    assert not {"If", "Loop", "Scan"} & {node.op_type for node in model.graph.node}
    assert str(ROOT).encode() not in model.SerializeToString()
    assert "--overwrite" in ami("export", run, "--out", bundle).refusal()

    replayed = ami("replay", bundle, demos, "--json").json()
    assert 0.8 * frames < replayed["chunks"] < frames
    assert ami("bench", "policy", bundle, "--runs", 10, "--json").json()["max_error"] < 1e-4

    student, fast = tmp_path / "student", tmp_path / "fast"
    assert "distilling keeps the checkpoint's" in ami("distill", run, demos, "--out", student, "--set=beta=1").refusal()
    ami("distill", run, demos, "--out", student, "--set=distill_steps=60", "--json").json()
    forms = ami("export", student, "--out", fast, "--optimise", "--json").json()["forms"]
    assert [form["form"] for form in forms] == ["float", "int8 denoiser", "int8 encoder", "int8"]
    (kept,) = (form for form in forms if form["kept"])
    assert kept["errors"]["mm"] <= 2 and all(0 < form["errors"]["mm"] < 30 for form in forms[1:])
    assert Bundle.open(fast).contract.rounded == (kept["form"] != "float")
    taught, learnt = replayed["errors"], ami("replay", fast, demos, "--json").json()["errors"]
    assert all(learnt[name]["policy"] < 1.3 * taught[name]["policy"] for name in list(taught)[:1])
    assert (fast / "policy.onnx").stat().st_size < 0.7 * (bundle / "policy.onnx").stat().st_size


@pytest.mark.parametrize(
    ("method", "changes", "stages"),
    [
        ("invariant", ["--recipe=plain"], {"warm", "invariant"}),
        ("ami-hard", ["--recipe=standard", "--set=freeze_encoders=false"], {"warm", "normal", "invariant", "mixing"}),
    ],
)
def test_a_method_trains_its_stages(ami, demos, tmp_path, method, changes, stages):
    result = ami(
        "train", demos, "--method", method, "--preset=debug", *FEW_STEPS, *changes, "--out", tmp_path, "--json"
    )
    assert np.isfinite(result.json()["final_loss"]) and stages_in(tmp_path) == stages


def test_stages_reused_from_a_plain_policy_give_the_weights_of_a_whole_run(ami, demos, trained, tmp_path):
    train, plain = ["train", demos, "--preset=debug", "--json", "--out"], tmp_path / "dp"
    assert np.isfinite(ami(*train, plain, "--method=dp").json()["final_loss"])
    assert stages_in(plain) == {"warm", "normal"}
    reused = ami(*train, tmp_path / "reused", "--reuse", plain)
    assert reused.json()["final_loss"] == trained.final_loss and not re.search("warm: .* ms a step", reused.err)
    assert weights_in(tmp_path / "reused") == weights_in(trained.checkpoint)
    assert "seed was 0" in ami(*train, tmp_path / "no", "--reuse", plain, "--set=seed=1").refusal()


def test_a_killed_run_resumes_to_the_same_weights(ami, demos, trained, tmp_path):
    train = ["train", demos, "--preset=debug", "--out", cut := tmp_path / "cut"]
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_MID_STAGE, *train], check=False)
    assert killed.returncode == -signal.SIGKILL and "invariant.partial" in stages_in(cut)
    assert "has not finished" in ami("export", cut, "--out", tmp_path / "bundle").refusal()
    assert "--resume" in ami(*train).refusal()
    assert "seed was 0 and is now 1" in ami(*train, "--set=seed=1", "--resume").refusal()
    assert ami(*train, "--resume").status == 0
    assert weights_in(cut) == weights_in(trained.checkpoint)


def test_damaged_recordings_are_named_and_the_rest_is_used(ami, demos, tmp_path):
    folder = shutil.copytree(demos, tmp_path / "demos")
    (folder / "episode_00000.mcap").write_bytes(b"")
    (folder / "episode_00001.mcap").write_bytes((folder / "episode_00001.mcap").read_bytes()[:200_000])
    result = ami(
        "train", folder, "--preset=debug", "--method=dp", "--recipe=plain", *FEW_STEPS, "--out", tmp_path / "run"
    )
    assert result.status == 0 and "from 2 episodes" in result.err
    assert "episode_00000.mcap is empty" in result.err and "'unfinished'" in result.err


def test_two_processes_under_torchrun_train_one_model(demos, trained, own_network, tmp_path):
    """torchrun's store listens on every interface, so it runs in a network of its own."""
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29500",
    ]
    options = ["train", demos, "--preset=debug", "--json", "--out"]
    ended = subprocess.run(
        [*own_network, *torchrun, "-m", "ami_tools", *options, tmp_path / "two"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode == 0, ended.stderr
    loss = json.loads(ended.stdout)["validation_loss"]
    assert "2 processes" in ended.stderr and loss != trained.validation_loss and loss < 1.5 * trained.validation_loss
    assert Checkpoint.open(tmp_path / "two").policy() and stages_in(tmp_path / "two") == stages_in(trained.checkpoint)


def test_validation_takes_whole_episodes():
    episode = np.repeat(np.arange(40), 7)
    training, validation = split_by_episode(episode, 0.1, seed=0)
    assert len(set(episode[validation])) == 4 and not set(episode[training]) & set(episode[validation])
    assert len(training) + len(validation) == len(episode)
