import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import yaml

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.common.histogram import Histogram
from ami_core.policy.bundle import Bundle, sha256
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.placement import NodePlacement
from ami_core.policy.providers import tensorrt_options
from ami_core.policy.runner import PolicyRunner
from ami_core.policy.spaces import from_actions
from ami_core.robot.joint_states import StaleData
from ami_core.robot.kinematics import Kinematics
from ami_nodes.arguments import LaunchArguments
from ami_nodes.deployment import Deployment
from ami_tools.live.doctor import _policy_checks


@pytest.fixture(scope="module")
def policy(shipped):
    return OnnxPolicy(Bundle.open(shipped), "cpu")


@pytest.fixture
def copy(shipped, tmp_path):
    return shutil.copytree(shipped, tmp_path / "bundle")


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def feed(runner, robot, image_at, seconds=0.5, joint_speed=0.2, rate=10):
    """The chunks for a camera at `rate` on a moving arm."""
    chunks = []
    for now in 5 + np.arange(0, seconds, 1 / rate):
        joints = np.array(robot.arm.home) + joint_speed * (now - 5)
        runner.measured.add(now, (*robot.arm.joints, robot.gripper.joint), (*joints, 0))
        runner.add_image("wrist", now, image_at(now))
        chunks.append(runner.step(now))
    return [inference.chunk for inference in chunks if inference]


def noise(policy):
    lens, rng = policy.bundle.spaces.cameras["wrist"].lens, np.random.default_rng(0)
    return lambda _: rng.integers(0, 256, (lens.height, lens.width, 3), np.uint8)


def test_the_shipped_bundles_are_small_and_distilled_from_ami(shipped, with_depth):
    for folder in (shipped, with_depth):
        assert sum(file.stat().st_size for file in folder.rglob("*")) <= 10e6
        network = Bundle.open(folder).contract.network
        assert (network["method"], network["denoising_steps"]) == ("invariant", 1) and network["repaint"] > 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: (b / "policy.onnx").write_bytes((b / "policy.onnx").read_bytes()[:9999]), "truncated or altered"),
        (lambda b: edit(b / "policy.onnx", b"Relu", b"Tanh"), "truncated or altered"),
        (lambda b: (b / "check.npz").unlink(), "check.npz is missing"),
        (lambda b: edit(b / "bundle.yaml", b"format_version: 1", b"format_version: 9\nnew: 1"), "Upgrade ami"),
        (lambda b: edit(b / "bundle.yaml", b"rate: 10.0", b"rate: 20.0"), "altered: contract.spaces.rate"),
        (lambda b: (b / "bundle.yaml").write_text((b / "bundle.yaml").read_text()[:500]), "bundle.yaml"),
    ],
)
def test_a_damaged_bundle_is_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(AmiError, match=message):
        OnnxPolicy(Bundle.open(copy))


def test_a_bundle_that_fails_its_check_pair_is_refused(copy):
    pair = Bundle.open(copy).check_pair()
    np.savez(copy / "check.npz", **pair | {"actions": pair["actions"] + 0.001})
    manifest = yaml.safe_load((copy / "bundle.yaml").read_text()) | {"check_sha256": sha256(copy / "check.npz")}
    (copy / "bundle.yaml").write_text(yaml.safe_dump(manifest))
    with pytest.raises(AmiError, match="fails its stored check on cpu"):
        OnnxPolicy(Bundle.open(copy), "cpu")


def test_each_set_of_weights_has_an_engine_cache_of_its_own():
    first, second = tensorrt_options("a" * 64), tensorrt_options("b" * 64)
    assert first["trt_engine_cache_path"] != second["trt_engine_cache_path"]
    assert first["trt_timing_cache_path"] == second["trt_timing_cache_path"]


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="this is a GPU build")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("listed", [False, True])
def test_a_missing_provider_is_an_error_and_auto_says_what_it_chose(shipped, monkeypatch, listed):
    if listed:  # As in a GPU build whose libraries do not load.
        names = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: names)
    with pytest.raises(AmiError, match=r"provider 'tensorrt' cannot run.*TensorRT 10"):
        OnnxPolicy(Bundle.open(shipped), "tensorrt")
    chosen = OnnxPolicy(Bundle.open(shipped), "auto")
    assert chosen.provider == "cpu" and len(fallbacks := chosen.placements[0].fallbacks()) == 2 * listed
    line = next(
        row for row in _policy_checks(Deployment(LaunchArguments.parse({"bundle": shipped}))) if row.name == "provider"
    )
    assert line.ok and line.detail.startswith("warning: ") == listed and str(chosen.placements[0]) in line.detail
    if listed:
        assert "runs on cpu, because provider 'cuda' cannot run" in fallbacks[1] and fallbacks[1] in line.detail


def test_the_nodes_are_counted_as_onnx_runtime_runs_them(shipped, policy, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
    onnxruntime.InferenceSession(shipped / "policy.onnx", options, ["CPUExecutionProvider"])
    count = len(pytest.importorskip("onnx").load(tmp_path / "fused.onnx").graph.node)
    assert str(policy.placements[0]) == f"policy.onnx: {count} nodes on cpu, no CUDA graph"


@pytest.mark.parametrize(
    ("provider", "runs", "said", "warned"),
    [
        ("tensorrt", [["Tensorrt"], ["Tensorrt"], []], "1 engine on tensorrt, replayed as a CUDA graph", False),
        ("cuda", [["CUDA", "CUDA"], []], "2 nodes on cuda, replayed as a CUDA graph", False),
        ("cuda", [["CUDA", "CUDA"]] * 2, "2 nodes on cuda, no CUDA graph", True),
        ("tensorrt", [["Tensorrt", "CPU", "Tensorrt"]], "2 engines on tensorrt, 1 node on cpu, no CUDA graph", True),
    ],
)
def test_a_split_or_uncaptured_graph_is_a_warning(tmp_path, provider, runs, said, warned):
    """Profiles in ONNX Runtime's format, each run with the providers of the nodes that it launched."""
    events = []
    for run, names in enumerate(runs):
        for index, name in enumerate(names):
            node = {"provider": f"{name}ExecutionProvider", "node_index": str(index), "op_name": "Add"}
            events.append({"cat": "Node", "name": "add_kernel_time", "ts": 10 * run + 1, "args": node})
        events.append({"cat": "Session", "name": "model_run", "ts": 10 * run, "args": {}})
    (tmp_path / "profile.json").write_text(json.dumps(events))
    placement = NodePlacement.from_profile(tmp_path / "profile.json", "policy.onnx", provider, {})
    assert str(placement) == f"policy.onnx: {said}" and bool(placement.fallbacks()) == warned


def test_chunks_come_at_the_bundles_rate_whatever_the_cameras(policy, robot):
    chunks = feed(PolicyRunner(policy, robot), robot, noise(policy), seconds=1, rate=30)
    np.testing.assert_allclose(np.diff([chunk.stamp for chunk in chunks]), [0.1] * 9)
    np.testing.assert_allclose(np.diff(chunks[0].offsets), 0.1)


def test_speed_stretches_a_chunks_time(policy, robot):
    np.testing.assert_allclose(
        np.diff(feed(PolicyRunner(policy, robot, speed=0.25), robot, noise(policy))[0].offsets), 0.4
    )


def test_the_same_seed_gives_the_same_chunks(policy, robot):
    first, second = (feed(PolicyRunner(policy, robot, seed=3), robot, noise(policy))[-1] for _ in range(2))
    np.testing.assert_array_equal(first.poses, second.poses)


def test_black_frozen_and_late_images_name_the_camera(policy, robot):
    image = noise(policy)(0)
    with pytest.raises(StaleData, match="camera 'wrist' gives black"):
        feed(PolicyRunner(policy, robot), robot, lambda _: 0 * image)
    with pytest.raises(StaleData, match="camera 'wrist' is frozen"):
        feed(PolicyRunner(policy, robot), robot, lambda _: image)
    runner = PolicyRunner(policy, robot)
    assert len(feed(runner, robot, lambda _: image, joint_speed=0)) == 5
    runner.measured.add(6, (*robot.arm.joints, robot.gripper.joint), (*robot.arm.home, 0))
    with pytest.raises(StaleData, match=r"camera 'wrist' is 0\.60 s late"):
        runner.step(6)


def test_an_image_of_another_size_is_refused(policy, robot):
    with pytest.raises(AmiError, match="sends 64×48"):
        PolicyRunner(policy, robot).add_image("wrist", 0, np.ones((48, 64, 3), np.uint8))


def test_percentiles_never_flatter():
    histogram, values = Histogram(), np.random.default_rng(0).lognormal(1.5, 1, 5000)
    for value in values:
        histogram.add(value)
    for name, exact in zip(("p50", "p99"), np.sort(values)[[2499, 4949]], strict=True):
        assert exact - 0.005 <= histogram.summary()[name] <= 1.02 * exact


def test_two_cameras_are_matched_by_capture_time(policy, robot):
    """The second is 200 ms slower, and each image's grey level is its capture time."""
    view, wrist = policy.bundle.spaces.cameras["wrist"], robot.cameras["wrist"]
    spec = policy.spec.model_copy(update={"cameras": {"wrist": view, "side": view}})
    both = SimpleNamespace(spec=spec, reset=policy.reset, infer=policy.infer)
    cameras = {"wrist": wrist, "side": wrist.model_copy(update={"latency": 0.2})}
    runner, seen = PolicyRunner(both, robot.model_copy(update={"cameras": cameras})), []
    for tick in range(50, 60):
        runner.measured.add(tick / 10, (*robot.arm.joints, robot.gripper.joint), (*robot.arm.home, 0))
        for camera, captured in (("wrist", tick), ("side", tick - 2)):
            runner.add_image(camera, captured / 10, np.full((view.lens.height, view.lens.width, 3), captured, np.uint8))
        if inference := runner.step(tick / 10):
            seen.append((round(10 * inference.chunk.stamp), *(p.max() for p in inference.observation.images.values())))
    assert seen == [(tick, tick, tick) for tick in range(50, 58)]


def follow(policy, robot, delay, follows=True):
    """Two inferences, between which the arm does what the first asked, or goes elsewhere."""
    runner, kinematics, images = PolicyRunner(policy, robot), Kinematics(robot.arm), noise(policy)
    joints, inferences = np.array(robot.arm.home), []
    for now in (5.0, 5.1):
        runner.measured.add(now, (*robot.arm.joints, robot.gripper.joint), (*joints, 0))
        runner.add_image("wrist", now, images(now))
        inferences.append(runner.step(now, delay))
        joints = kinematics.inverse(inferences[-1].chunk.poses[1], joints) + (0 if follows else 0.2)
    return inferences


@pytest.mark.parametrize(("delay", "committed"), [(0.0, 1), (0.2, 3), (0.9, 4)])
def test_the_prefix_is_the_last_chunk_as_far_as_the_arm_is_committed(policy, robot, delay, committed):
    first, second = follow(policy, robot, delay)
    prefix = second.observation.prefix
    assert prefix[:, -1].sum() == committed and not prefix[committed:].any()
    tcp, widths = from_actions(second.tcp, prefix[:committed, :-1])
    np.testing.assert_allclose(tcp, first.chunk.poses[2 : 2 + committed], atol=1e-5)
    np.testing.assert_allclose(second.chunk.poses[1 : 1 + committed], tcp, atol=1e-5)
    np.testing.assert_allclose(widths, first.chunk.widths[2 : 2 + committed], atol=1e-6)


def test_an_arm_at_rest_is_committed_to_staying_unless_it_may_be_gripping(policy, robot):
    prefix = follow(policy, robot, 0.2)[0].observation.prefix
    np.testing.assert_allclose(prefix[:3], [[*poses.encode(np.eye(4)), robot.gripper.stroke, 1]] * 3, atol=1e-6)
    runner = PolicyRunner(policy, robot)
    runner.measured.add(5, (*robot.arm.joints, robot.gripper.joint), (*robot.arm.home, robot.gripper.to_joint(0.04)))
    runner.add_image("wrist", 5, noise(policy)(5))
    assert runner.step(5).observation.prefix is None


def test_an_arm_that_did_not_follow_is_committed_to_nothing(policy, robot):
    assert follow(policy, robot, 0.2, follows=False)[1].observation.prefix is None


def test_an_output_is_not_overwritten_by_the_next(policy):
    feed = policy.check_input()
    first = policy.run(feed)
    kept, second = first.copy(), policy.run(feed | {"state": feed["state"] + np.float32(0.02)})
    assert (first == kept).all() and (first != second).any()


def test_the_policy_node_imports_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, ami_nodes.policy; assert 'torch' not in sys.modules"], check=True
    )
