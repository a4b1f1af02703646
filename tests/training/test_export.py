import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
import yaml
from transformers import Dinov2Config

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import MODEL, Bundle
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_tools.benchmarks.peer import untrained_bundle
from ami_tools.training.export.bundles import graphs_of
from ami_tools.training.export.depth_model import copy_folded
from ami_tools.training.export.operators import gpu_obstacles
from ami_tools.training.export.optimise import float_forms, int8_forms, save_with_cpu_graphs
from ami_tools.training.settings.presets import PRESETS, resolve
from support import FEW_STEPS, ROOT

RELEASED = ROOT / "tests" / "released" / "files"
SMALL = ["image_size=32", "denoiser_width=16", "denoising_steps=1", "latent=16", "keypoints=8"]
VARIED = {
    "debug": ["fade=true", "subtraction=outputs", "prediction=epsilon", "denoising_steps=2"],
    "cnn": ["states=[wrench]", "three_axis=norm"],
}
"""So that the presets between them reach the settings that add operators."""


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"gpu", "state"}))  # Those two are exported below.
def test_a_gpu_can_run_all_of_each_presets_graphs(preset, tmp_path):
    method = "ami-soft" if preset == "debug" else "dp"
    bundle, _ = untrained_bundle(resolve(preset, method, [*SMALL, *VARIED.get(preset, ())]), tmp_path)
    assert not [obstacle for graph in graphs_of(bundle).values() for obstacle in gpu_obstacles(graph)]
    OnnxPolicy(bundle, "cpu")  # It checks the folded graphs against torch's output.


def test_dinov2_trains_and_exports(ami, demos, tmp_path, monkeypatch, no_plots):
    """With one of its twelve identical layers."""
    monkeypatch.setattr(Dinov2Config, "from_dict", lambda shape: Dinov2Config(**shape, num_hidden_layers=1))
    options = ["--method=dp", "--preset=debug", "--recipe=plain", *FEW_STEPS]
    changes = [f"--set={change}" for change in ("backbone=dinov2", "pretrained=none", "image_size=42")]
    ami("train", demos / "episode_00000.mcap", *options, *changes, "--out", tmp_path / "run", "--json").json()
    assert ami("export", tmp_path / "run", "--out", tmp_path / "bundle", "--json").json()["max_error"] < 1e-4


def test_the_gpu_preset_trains_and_its_export_encodes_each_frame_once(ami, demos, tmp_path, no_plots):
    small = ["pretrained=none", "image_size=56", "denoiser_width=16", "denoiser_depth=2", "denoising_steps=1"]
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


def test_a_u_nets_products_become_convolutions_that_give_torchs_output(shipped, tmp_path):
    changes = ["denoiser=unet", "denoiser_width=128", "denoiser_depth=1", "denoising_steps=2", "horizon=4"]
    sensors = ["states=[imu]", "state_history=4", "three_axis=vae"]
    plain, _ = untrained_bundle(resolve("state", "dp", changes + sensors), tmp_path)
    assert OnnxPolicy(plain, "cpu") and not gpu_obstacles(graphs_of(plain)[MODEL])
    (form,) = float_forms(plain).values()
    convolutions = [node.input[1] for node in form[MODEL].graph.node if node.op_type == "Conv"]
    kernels = [name for name in convolutions if ".vae." not in name]
    assert len(kernels) == 2 * len(set(kernels)) > 0
    (folder := tmp_path / "optimised").mkdir()
    network = OnnxPolicy(save_with_cpu_graphs(plain, form, folder), "cpu")
    assert network.placements[0].graph == "policy.cpu.onnx" and not network.bundle.contract.rounded
    np.testing.assert_allclose(network.run(network.check_input()), plain.check_pair()["actions"], atol=1e-5)
    assert (folder / "policy.cpu.onnx").stat().st_size < 1.1 * (folder / MODEL).stat().st_size
    assert not float_forms(Bundle.open(shipped))


@pytest.mark.parametrize("path", sorted(ROOT.glob("models/**/*.onnx")), ids=lambda path: str(path.relative_to(ROOT)))
def test_a_gpu_can_run_all_of_each_shipped_graph(path):
    assert not gpu_obstacles(onnx.load(path))


@pytest.mark.parametrize(
    ("body", "obstacle"),
    [
        ("parts = SplitToSequence(x)  y = SequenceAt(parts, zero)", "the operator SplitToSequence"),
        ("like = CastLike(two, x)  y = Mul(x, like)", "the operator CastLike"),
        ("root = Sqrt(two)  y = Mul(x, root)", "Sqrt of constants"),
        ("y = Reshape(x, sides)", "Reshape with computed arguments"),
        ("y = Add(x, rows)", "Add with a shape that is empty or not fixed"),
        ("turned = Transpose(bytes)  y = Cast<to=1>(turned)", "Transpose in uint8"),
        ("wide = Cast<to=11>(x)  y = Cast<to=1>(wide)", "Cast in double"),
        ('y = Resize<mode="cubic">(x, , scales)', "Resize that is cubic or antialiased"),
    ],
)
def test_each_kind_of_obstacle_is_found(body, obstacle):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 18]>
        graph (float[2, 2] x, uint8[2, 2] bytes, int64[2] sides, float[N, 2] rows) => (float[2, 2] y)
        <float two = {{2}}, int64 zero = {{0}}, float[2] scales = {{1, 1}}> {{ {body} }}"""
    )
    assert obstacle in gpu_obstacles(onnx.shape_inference.infer_shapes(model))


def test_an_optimised_bundle_runs_int8_on_a_cpu_and_keeps_float_for_a_gpu(with_depth, tmp_path):
    plain = OnnxPolicy(Bundle.open(with_depth), "cpu")
    feed = plain.check_input()
    save_with_cpu_graphs(plain.bundle, int8_forms(plain.bundle, [feed])["int8"], tmp_path)
    optimised = OnnxPolicy(Bundle.open(tmp_path), "cpu")
    assert optimised.placements[0].graph == "policy.cpu.onnx" and DepthModel.of(optimised.bundle, "cpu")
    assert optimised.bundle.contract.rounded
    assert 1e-6 < np.abs(optimised.run(feed) - plain.run(feed)).max() < 0.05
    assert optimised.bundle.manifest.model_sha256 != plain.bundle.manifest.model_sha256

    assert not gpu_obstacles(onnx.load(tmp_path / MODEL))
    for_gpu = onnxruntime.InferenceSession(tmp_path / MODEL, providers=["CPUExecutionProvider"])
    np.testing.assert_allclose(for_gpu.run(["actions"], feed)[0], optimised.bundle.check_pair()["actions"], atol=1e-5)

    (tmp_path / "policy.cpu.onnx").write_bytes(b"half")
    with pytest.raises(AmiError, match=r"policy\.cpu\.onnx is truncated"):
        Bundle.open(tmp_path)


def test_an_optimised_bundle_of_the_first_release_still_opens():
    network = OnnxPolicy(Bundle.open(ROOT / "tests" / "training" / "optimised_by_first_release"), "cpu")
    assert network.bundle.contract.rounded and network.placements[0].graph == MODEL
    assert "the operator MatMulInteger" in gpu_obstacles(graphs_of(network.bundle)[MODEL])


def test_an_unfolded_depth_graph_is_rewritten_and_stays_the_same_model(tmp_path):
    old = DepthBundle.open(ROOT / "tests" / "training" / "depth_by_first_release")
    assert gpu_obstacles(onnx.load(old.folder / "depth.onnx"))
    copy_folded(old, tmp_path)
    new = DepthBundle.open(tmp_path).manifest
    assert not gpu_obstacles(onnx.load(tmp_path / "depth.onnx"))
    assert new.model_sha256 == old.manifest.model_sha256 != new.file_sha256


def test_a_plain_bundle_holds_no_key_that_the_first_release_refuses():
    bundle = Bundle.open(RELEASED / "bundle")
    assert bundle.manifest.model_dump(mode="json") == yaml.safe_load((bundle.folder / "bundle.yaml").read_text())
