import json
import shutil

import numpy as np
import pytest
import torch
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config, Dinov2Model

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_tools.data.samples.rgbd import Rgbd
from ami_tools.evaluation.depth_errors import aligned_errors
from ami_tools.training.depth import pretrained
from support import FEW_STEPS

SMALL = {"hidden_size": 16, "num_attention_heads": 1, "mlp_ratio": 1, "patch_size": 14, "image_size": 56}
QUICKLY = ["--preset=debug", *FEW_STEPS, "--json"]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Depth Anything as transformers saves it, only narrow."""
    torch.manual_seed(0)
    backbone = Dinov2Config(**SMALL, num_hidden_layers=4, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    widths = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
    model = DepthAnythingForDepthEstimation(
        DepthAnythingConfig(backbone_config=backbone, initializer_range=0.1, **widths)
    )
    model.head.conv3.bias.data.fill_(0.1)
    model.save_pretrained(folder := tmp_path_factory.mktemp("checkpoint"))
    return folder


def test_a_checkpoints_name_is_all_that_training_needs(ami, checkpoint, demos, student, tmp_path, no_plots):
    run, bundle = tmp_path / "run", tmp_path / "bundle"
    first = ami("train", demos, "--depth", checkpoint, *QUICKLY, "--out", run)
    again = ami(
        "train", demos, "--depth", checkpoint, *QUICKLY, "--method=dp", "--recipe=plain", "--out", tmp_path / "again"
    )
    assert first.json() and "Exporting" in first.err and "Cached" in first.err
    assert again.json() and "Exporting" not in again.err and "Cached" not in again.err
    assert "other cameras or depth" in ami("train", demos, *QUICKLY, "--out", run, "--resume").refusal()

    assert ami("export", run, "--out", bundle, "--json").json()["max_error"] < 1e-4
    assert Bundle.open(bundle).spaces.depth.sha256 == DepthBundle.open(bundle / "depth").manifest.model_sha256
    assert ami("replay", bundle, demos / "episode_00000.mcap", "--json").json()["chunks"] > 20
    shutil.copytree(student, bundle / "depth", dirs_exist_ok=True)
    assert "is another model" in ami("run", "unplug_charger", f"bundle:={bundle}").refusal()


def test_a_teacher_is_fitted_and_a_student_learns_from_a_model(ami, demos, student, tmp_path):
    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(**SMALL)).save_pretrained(tmp_path / "dino")
    fit = ["depth", "fit", demos, "--frames=60", "--json", "--out"]
    teacher = ami(*fit, tmp_path / "teacher", "--backbone", tmp_path / "dino", "--size=28", "--steps=3").json()
    assert teacher["max_error"] < 1e-3 and pretrained.load(str(tmp_path / "teacher" / "checkpoint"))
    assert "--resume" in ami(*fit, tmp_path / "teacher").refusal()
    for steps in (1, 80):
        ami(*fit, tmp_path / str(steps), "--teacher", student, "--size=48", f"--steps={steps}").json()
    rows = ami("depth", "eval", tmp_path / "1", tmp_path / "80", "--data", demos, "--episodes=0", "--json").json()
    untrained, trained, plane = (row["abs_rel"] for row in rows["errors"])
    assert trained < 0.7 * min(untrained, plane)


def test_the_shipped_student_beats_a_plane_in_its_own_scene(ami, student):
    rows = ami("depth", "eval", student, "--episodes=1", "--json").json()["errors"]
    assert [row["condition"] for row in rows[::2]] == ["normal light", "lighting (mild)", "lighting (hard)"]
    assert rows[0]["abs_rel"] < rows[1]["abs_rel"] / 2


def test_the_error_forgives_scale_and_shift_and_nothing_else():
    metres = np.random.default_rng(0).uniform(0.5, 2, (40, 40))
    frame = Rgbd(None, np.where(metres > 1.9, np.nan, metres), np.ones((40, 40), bool))
    assert aligned_errors([7 / metres - 3], frame) == pytest.approx((0, 1), abs=1e-9)
    assert aligned_errors([1 / metres.T], frame).abs_rel > 0.25


def test_the_full_size_architecture_exports(ami, tmp_path):
    try:
        model = pretrained.untrained("facebook/dinov2-small")
    except AmiError as error:
        pytest.skip(str(error))
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(24.8e6, rel=0.005)
    model.save_pretrained(tmp_path / "model")
    result = ami("depth", "export", tmp_path / "model", "--size=126", "--out", tmp_path / "bundle", "--json").json()
    assert result["max_error"] < 1e-3
    exported = DepthModel(DepthBundle.open(tmp_path / "bundle"))
    assert np.ptp(exported.estimate(exported.example)) > 0.01


def configure(**changes):
    def change(folder):
        (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))

    return change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (configure(auto_map={"AutoModel": "mine.Model"}), "code of its own"),
        (configure(backbone_config={"model_type": "timm_backbone"}), "not a depth_anything model"),
        (configure(fusion_hidden_size=16), "did not load"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "pickled weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half a download"), "did not load"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (shutil.rmtree, "copy that folder here"),
    ],
)
def test_an_unsafe_or_broken_checkpoint_is_refused(ami, checkpoint, tmp_path, damage, message):
    damage(shutil.copytree(checkpoint, tmp_path / "model"))
    assert message in ami("depth", "export", tmp_path / "model", "--out", tmp_path / "out").refusal()
    assert not (tmp_path / "out").exists()


def test_a_size_off_the_patch_grid_names_the_nearest(ami, checkpoint, tmp_path):
    assert "such as 252" in ami("depth", "export", checkpoint, "--size=256", "--out", tmp_path / "out").refusal()
