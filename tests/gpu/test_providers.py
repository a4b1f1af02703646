"""`make gpu-check` runs these on an NVIDIA machine. Elsewhere they are skipped."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle, sha256
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.onnx_policy import CHECK_TOLERANCE, OnnxPolicy
from ami_core.policy.providers import Session, tensorrt_options
from ami_core.sensors.depth.channel import from_estimate
from ami_tools.benchmarks.peer import untrained_bundle
from ami_tools.training.depth import pretrained
from ami_tools.training.depth.export import find_depth_model, sample_images
from ami_tools.training.export.optimise import int8_forms, save_with_cpu_graphs
from ami_tools.training.settings.presets import PRESETS, resolve
from support import ROOT

pytestmark = pytest.mark.skipif(not os.environ.get("AMI_GPU_CHECK"), reason="run it with: make gpu-check")


def is_whole(placement, provider):
    print(placement)
    return placement.captured and list(placement.nodes) == [provider]


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_runs_whole_as_one_cuda_graph(preset, provider, tmp_path):
    bundle, _ = untrained_bundle(resolve(preset, "ami-soft", ["denoising_steps=2"]), tmp_path)
    assert all(is_whole(placement, provider) for placement in OnnxPolicy(bundle, provider).placements)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_an_optimised_bundle_and_its_depth_run_whole_in_float(with_depth, provider, tmp_path):
    plain = Bundle.open(with_depth)
    optimised = save_with_cpu_graphs(plain, int8_forms(plain, [plain.check_pair()])["int8"], tmp_path)
    (placement,) = OnnxPolicy(optimised, provider).placements
    assert placement.graph == "policy.onnx" and is_whole(placement, provider)
    assert is_whole(DepthModel.of(optimised, provider).placement, provider)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_graph_that_cannot_run_whole_still_runs_and_says_so(provider):
    (placement,) = OnnxPolicy(Bundle.open(ROOT / "tests/training/optimised_by_first_release"), provider).placements
    assert len(placement.nodes) > 1 and not placement.captured and placement.fallbacks()


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_it_agrees_with_the_cpu_on_new_inputs(shipped, provider):
    gpu, cpu, rng = (
        OnnxPolicy(Bundle.open(shipped), provider),
        OnnxPolicy(Bundle.open(shipped), "cpu"),
        np.random.default_rng(0),
    )
    assert gpu.provider == provider and is_whole(gpu.placements[0], provider)
    for _ in range(20):
        feed = cpu.check_input()
        feed["noise"] = rng.standard_normal(feed["noise"].shape, np.float32)
        feed["image_wrist"] = np.roll(feed["image_wrist"], rng.integers(-8, 9), axis=3)
        assert np.abs(gpu.run(feed) - cpu.run(feed)).max() <= CHECK_TOLERANCE[provider]


def test_an_engine_is_built_once_and_never_outlives_its_weights(shipped, tmp_path):
    first = OnnxPolicy(Bundle.open(shipped), "tensorrt")
    cache = Path(tensorrt_options(first.bundle.manifest.file_sha256)["trt_engine_cache_path"])
    engines = {path: path.stat().st_mtime_ns for path in cache.glob("*.engine")}
    OnnxPolicy(Bundle.open(shipped), "tensorrt")
    assert engines and engines == {path: path.stat().st_mtime_ns for path in cache.glob("*.engine")}

    for engine in engines:  # As a kill during the build leaves it.
        engine.write_bytes(engine.read_bytes()[:1000])
    assert is_whole(OnnxPolicy(Bundle.open(shipped), "tensorrt").placements[0], "tensorrt")

    model = onnx.load(shipped / "policy.onnx")
    centre = next(tensor for tensor in model.graph.initializer if tensor.name == "network.action_range.centre")
    centre.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(centre) + np.float32(0.5), centre.name))
    onnx.save(model, tmp_path / "policy.onnx")
    second = Session(tmp_path / "policy.onnx", sha256(tmp_path / "policy.onnx"), "tensorrt")
    feed = first.check_input()
    feed["prefix"] *= 0
    np.testing.assert_allclose(second.run(feed)["actions"], first.run(feed) + 0.5, atol=0.01)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
@pytest.mark.parametrize("source", [pretrained.EXAMPLE, "the same architecture, untrained"])
def test_full_size_depth_agrees_with_the_cpu_in_the_providers_precision(source, provider, tmp_path):
    """TensorRT runs it in fp16. What counts is the channel that a policy gets, in levels of 255."""
    try:
        if source != pretrained.EXAMPLE:
            pretrained.untrained("facebook/dinov2-small").save_pretrained(source := str(tmp_path))
        pretrained.fetch(source)
    except AmiError as error:
        pytest.skip(str(error))
    bundle, everywhere = find_depth_model(source, 224), np.ones((224, 224), bool)
    gpu, cpu = DepthModel(bundle, provider), DepthModel(bundle, "cpu")
    assert is_whole(gpu.placement, provider)
    for image in sample_images(224):
        ours, exact = (from_estimate(model.estimate(image), everywhere).astype(int) for model in (gpu, cpu))
        assert gpu.provider == provider and np.percentile(np.abs(ours - exact), 99) <= 5
