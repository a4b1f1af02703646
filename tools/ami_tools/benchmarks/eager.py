"""`ami bench policy` and `depth`: one model as an ONNX graph and in eager torch, timed in turn in one run."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ami_core.common.settings_files import validate
from ami_core.policy.bundle import MANIFEST, Bundle
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.placement import NodePlacement
from ami_tools.common.timing import megabytes, processor, time_in_turn
from ami_tools.training.depth import pretrained
from ami_tools.training.depth.export import export_checkpoint
from ami_tools.training.depth.networks import Transformer
from ami_tools.training.export.graph import PolicyGraph
from ami_tools.training.export.optimise import StreamingInference
from ami_tools.training.models.backbones import Dinov2
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.models.scene_monitor import NoveltyScorer
from ami_tools.training.settings import DINOV2_PATCH, Settings


def bench_policy(bundle: Bundle, provider: str, threads: int, runs: int) -> dict[str, Any]:
    """The graph beside its own architecture in torch. `max_error` is from the output that torch gave at the export."""
    graph = OnnxPolicy(bundle, provider, threads)
    device = _device_beside(graph.provider)
    torch.set_num_threads(threads)
    network = _untrained_twin(bundle).to(device)
    feed = graph.check_input()

    @torch.inference_mode()
    def eager() -> np.ndarray:
        return network(*(torch.from_numpy(array).to(device) for array in feed.values()))[0].cpu().numpy()

    spread = time_in_turn({"onnx": StreamingInference(graph, feed), "torch": eager}, runs)
    return {
        "speedup": spread["torch"]["p50"] / spread["onnx"]["p50"],
        "onnx_ms": spread["onnx"],
        "torch_ms": spread["torch"],
        "max_error": float(np.abs(graph.run(feed) - bundle.check_pair()["actions"]).max()),
        **_setting(graph.placements, device, threads),
    }


def bench_depth(source: str | None, student: DepthBundle, provider: str, threads: int, runs: int) -> dict[str, Any]:
    """At the student's size. With no checkpoint, the same architecture with a head that knows nothing."""
    torch.set_num_threads(threads)
    size = DINOV2_PATCH * round(student.manifest.size / DINOV2_PATCH)
    with tempfile.TemporaryDirectory(prefix="ami-bench-") as scratch:
        if source is None:
            pretrained.untrained(Dinov2.hub_name).save_pretrained(source := f"{scratch}/untrained")
        error = export_checkpoint(source, size, Path(scratch, "bundle"))
        graph = DepthModel(DepthBundle.open(Path(scratch, "bundle")), provider, threads)
        device = _device_beside(graph.provider)
        network = Transformer(pretrained.load(source)).to(device)
    small, image = DepthModel(student, provider, threads), graph.example

    @torch.inference_mode()
    def eager() -> np.ndarray:
        return network(torch.from_numpy(image[None]).to(device)).cpu().numpy()

    sides = {"onnx": lambda: graph.estimate(image), "student": lambda: small.estimate(image), "torch": eager}
    spread = time_in_turn(sides, runs)
    return {
        "speedup": spread["torch"]["p50"] / spread["onnx"]["p50"],
        "student_speedup": spread["torch"]["p50"] / spread["student"]["p50"],
        **{f"{name}_ms": times for name, times in spread.items()},
        "max_error": error,
        "size": size,
        "parameters": sum(weight.numel() for weight in network.parameters()),
        **_setting([graph.placement], device, threads),
    }


def _untrained_twin(bundle: Bundle) -> PolicyGraph:
    """Folding leaves the graph's weights in another form than torch's, and their values change no time."""
    settings = validate(Settings, bundle.contract.network, str(bundle.folder / MANIFEST))
    views = bundle.spaces.cameras.values() if bundle.contract.shape("novelty") else ()
    network = PolicyNetwork(settings, bundle.spaces, settings.mixes)
    return PolicyGraph(network, nn.ModuleList(map(NoveltyScorer, views))).eval()


def _device_beside(provider: str) -> str:
    return "cuda" if provider != "cpu" and torch.cuda.is_available() else "cpu"


def _setting(placements: list[NodePlacement], device: str, threads: int) -> dict[str, Any]:
    hardware = torch.cuda.get_device_name() if device == "cuda" else processor()
    return {
        "provider": placements[0].provider,
        "placement": "; ".join(map(str, placements)),
        "torch_device": device,
        "threads": threads,
        "hardware": hardware,
        "peak_mb": megabytes(),
    }
