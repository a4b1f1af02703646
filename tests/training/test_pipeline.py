import csv
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.policy.bundle import Bundle
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_nodes.common import messages
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.samples.sampling import sample_episode
from support import FEW_STEPS, ROOT, Rig


def test_demos_train_export_replay(ami, tmp_path):
    demos, run, bundle = tmp_path / "demos", tmp_path / "run", tmp_path / "bundle"
    recorded = ami("demos", "unplug_charger", "--episodes", 3, "--out", demos, "--json").json()
    assert recorded["episodes"] == 3
    assert recorded["frames"] == sum(len(read_episode(f).frames["wrist"].times) for f in demos.iterdir())

    trained = ami("train", demos, "--method", "ami-soft", "--preset", "debug", "--out", run, "--json").json()
    with (run / "losses.csv").open() as file:
        curve = list(csv.DictReader(file))
    assert {row["stage"] for row in curve} == {"warm", "normal", "invariant", "mixing"}
    assert trained["final_loss"] < float(curve[0]["loss"]) / 4
    assert (run / "losses.png").stat().st_size > 10_000

    assert ami("export", trained["checkpoint"], "--out", bundle, "--json").json()["max_error"] < 1e-4
    model = onnx.load(bundle / "policy.onnx")
    assert (model.ir_version, model.opset_import[0].version) == (10, 18)
    assert not {"If", "Loop", "Scan"} & {node.op_type for node in model.graph.node}
    assert str(ROOT).encode() not in model.SerializeToString()
    assert "--overwrite" in ami("export", run, "--out", bundle).refusal()

    assert 0.8 * recorded["frames"] < ami("replay", bundle, demos, "--json").json()["chunks"] < recorded["frames"]
    assert ami("bench", "policy", bundle, "--runs", 10, "--json").json()["max_error"] < 1e-4

    student, fast = tmp_path / "student", tmp_path / "fast"
    assert "distilling keeps the checkpoint's" in ami("distill", run, demos, "--out", student, "--set=beta=1").refusal()
    ami("distill", run, demos, "--out", student, "--set=distill_steps=60", "--json").json()
    forms = ami("export", student, "--out", fast, "--optimise", "--json").json()["forms"]
    assert [form["form"] for form in forms] == ["float", "int8 denoiser", "int8 encoder", "int8"]
    (kept,) = (form for form in forms if form["kept"])
    assert kept["errors"]["mm"] <= 2 and all(0 < form["errors"]["mm"] < 30 for form in forms[1:])
    assert Bundle.open(fast).contract.rounded == (kept["form"] != "float")
    taught, learnt = (ami("replay", folder, demos, "--json").json()["errors"] for folder in (bundle, fast))
    assert all(learnt[name]["policy"] < 1.3 * taught[name]["policy"] for name in list(taught)[:1])
    assert (fast / "policy.onnx").stat().st_size < 0.7 * (bundle / "policy.onnx").stat().st_size


@pytest.mark.parametrize(
    ("method", "changes", "stages"),
    [
        ("dp", [], {"warm", "normal"}),
        ("invariant", [], {"warm", "invariant"}),
        ("ami-hard", ["--set=freeze_encoders=false"], {"warm", "normal", "invariant", "mixing"}),
    ],
)
def test_each_method_trains_its_stages(ami, demos, tmp_path, method, changes, stages):
    result = ami(
        "train", demos, "--method", method, "--preset", "debug", *FEW_STEPS, *changes, "--out", tmp_path, "--json"
    )
    assert np.isfinite(result.json()["final_loss"])
    assert {file.stem for file in tmp_path.glob("*.safetensors")} == stages | {"examples", "monitor"}


@pytest.mark.parametrize("trunk", ["resnet18", "dinov2"])
def test_the_gpu_presets_networks_train_and_export(ami, demos, tmp_path, trunk):
    small = ["pretrained=none", "image_size=56", "denoiser_width=16", "denoising_steps=2", f"trunk={trunk}"]
    options = ["--method=dp", "--preset=gpu", *FEW_STEPS, *(f"--set={change}" for change in small)]
    ami("train", demos / "episode_00000.mcap", *options, "--out", tmp_path / "run", "--json").json()
    assert ami("export", tmp_path / "run", "--out", tmp_path / "bundle", "--json").json()["max_error"] < 1e-4

    network, encoded = OnnxPolicy(Bundle.open(tmp_path / "bundle"), "cpu"), []
    run = network._encoder.run
    network._encoder.run = lambda frames: encoded.append(1) or run(frames)
    frames, feed = np.random.default_rng(0).integers(256, size=(1, 5, 56, 56, 3), dtype=np.uint8), network.check_input()
    chunks = [network.run(feed | {"image_wrist": frames[:, first : first + 2]}) for first in range(4)]
    afresh = OnnxPolicy(network.bundle, "cpu").run(feed | {"image_wrist": frames[:, 3:]})
    assert len(encoded) == 5 and (chunks[-1] == afresh).all() and (chunks[0] != afresh).any()


def test_a_killed_run_resumes_to_the_same_weights(ami, demos, tmp_path):
    options = ["train", demos, "--preset=debug", "--set=branch_steps=80"]
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    saving_often = "import ami_tools.training.loop as l; l.SAVE_SECONDS = 0; import ami_tools.cli.main as m; m.main()"
    command = [sys.executable, "-c", saving_often, *options, "--out"]
    with subprocess.Popen([*command, cut]) as child:
        while not (cut / "invariant.partial.safetensors").exists() and child.poll() is None:
            time.sleep(0.005)
        child.kill()
    assert "has not finished" in ami("export", cut, "--out", tmp_path / "bundle").refusal()
    assert "--resume" in ami(*options, "--out", cut).refusal()
    assert "seed was 0 and is now 1" in ami(*options, "--set=seed=1", "--out", cut, "--resume").refusal()
    assert ami(*options, "--out", cut, "--resume").status == ami(*options, "--out", whole).status == 0
    assert (cut / "mixing.safetensors").read_bytes() == (whole / "mixing.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset=gpu", "--set=horizon=15"], "multiple of 4, such as 12 or 16"),
        (["--preset=gpu", "--set=pretrained=.", "--set=image_size=32"], "did not load"),
        (["--preset=cpuu"], "Did you mean 'cpu'"),
        (["--method=ami"], "ami-hard, ami-soft, dp, invariant"),
        (["--set=horizen=8"], "Did you mean 'horizon'"),
        (["--recipe=robsut"], "Did you mean 'robust'"),
        (["--set=three_axis=norm"], "needs wrench or imu"),
        (["--set=prefix_steps=9"], "make it 8 or less"),
        (["--set=horizon"], "name=value"),
        (["--set=beta=0,5"], "decimals with a point"),
    ],
)
def test_bad_settings_are_refused_before_training(ami, demos, tmp_path, options, message):
    assert message in ami("train", demos, *options, "--out", tmp_path / "run").refusal()
    assert not (tmp_path / "run").exists()


def test_damaged_recordings_are_named_and_the_rest_is_used(ami, demos, tmp_path):
    folder = shutil.copytree(demos, tmp_path / "demos")
    (folder / "episode_00000.mcap").write_bytes(b"")
    (folder / "episode_00001.mcap").write_bytes((folder / "episode_00001.mcap").read_bytes()[:200_000])
    result = ami("train", folder, "--preset=debug", "--method=dp", *FEW_STEPS, "--out", tmp_path / "run")
    assert result.status == 0 and "from 2 episodes" in result.err
    assert "episode_00000.mcap is empty" in result.err and "'unfinished'" in result.err


def test_samples_begin_with_the_motion_and_skip_the_slips(demos, shipped):
    skipped = 0
    for path in demos.iterdir():
        episode = read_episode(path)
        samples = sample_episode(episode, Bundle.open(shipped).spaces)
        first_step = poses.decode(samples.actions[0, 1, :9])
        assert poses.distance(np.eye(4), first_step) > 0.001 or poses.angle(np.eye(4), first_step) > 0.005
        assert episode.demonstrated_at(samples.times).all()
        skipped += (~samples.imitate).sum()
    assert skipped > 0


def test_real_wrist_images_replay_with_a_warning(ami, shipped, shared):
    result = ami("replay", shipped, shared / "umi" / "wrist_frames", "--json")
    assert result.json()["chunks"] == 9 and "warning: bare images" in result.err


def test_a_joint_space_policy_trains_and_drives_the_executor(ami, demos, robot, tmp_path):
    options = ("--preset=debug", "--method=dp", "--set=action_space=joints", "--set=states=[joints, gripper_width]")
    assert ami("train", demos, *options, "--out", tmp_path / "run").status == 0
    assert ami("export", tmp_path / "run", "--out", tmp_path / "bundle").status == 0
    assert ami("replay", tmp_path / "bundle", demos / "episode_00000.mcap", "--json").json()["chunks"] > 20
    bundle, episode = Bundle.open(tmp_path / "bundle"), read_episode(demos / "episode_00000.mcap")
    samples = sample_episode(episode, bundle.spaces)
    np.testing.assert_allclose(samples.actions[:, 0, :6], episode.signals["joints"].at(samples.times), atol=1e-6)

    rig = Rig(robot, samples.actions[0, 0, :6])
    chunk = bundle.spaces.chunk(samples.actions[0], rig.now, np.eye(4), 0.5, rig.executor.kinematics)
    received = Chunk.from_message(messages.from_chunk(chunk, robot.arm), "base_link", rig.executor.kinematics)
    for _ in range(20):
        assert rig.submit(received)
        rig.run(0.1)
    np.testing.assert_allclose(rig.joints, samples.actions[0, 10, :6], atol=0.01)


def test_two_processes_under_torchrun_train_one_model(ami, demos, own_network, tmp_path):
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
    two, one = json.loads(ended.stdout), ami(*options, tmp_path / "one").json()
    assert "2 processes" in ended.stderr and two["validation_loss"] != one["validation_loss"]
    assert two["validation_loss"] < 1.5 * one["validation_loss"]
    assert ami("export", tmp_path / "two", "--out", tmp_path / "bundle").status == 0
