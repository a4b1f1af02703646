"""`ami bench policy` and `depth`: one model as an ONNX graph and in eager torch, timed in turn in one run."""

import platform
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ami_core.bundle import Bundle
from ami_core.depth.model import DepthBundle, DepthModel
from ami_core.inference import Network
from ami_tools.learning.depth import pretrained
from ami_tools.learning.depth.export import export_checkpoint
from ami_tools.learning.depth.networks import Transformer
from ami_tools.learning.export import eager_twin
from ami_tools.learning.trunks import Dinov2
from ami_tools.progress import track
from ami_tools.settings import DINOV2_PATCH

WARM_UP_RUNS = 10
RUNS_PER_TURN = 10
"""Each side runs this many times in a row, so that neither is timed with the other's data in the caches."""


def bench_policy(bundle: Bundle, provider: str, threads: int, runs: int) -> dict[str, Any]:
    graph = Network(bundle, provider, threads)
    device = _device_beside(graph.provider)
    torch.set_num_threads(threads)
    network = eager_twin(bundle).to(device)
    stored = bundle.check_pair()
    feed = {tensor.name: stored[tensor.name] for tensor in bundle.contract.inputs}

    @torch.inference_mode()
    def eager() -> np.ndarray:
        return network(*(torch.from_numpy(array).to(device) for array in feed.values())).cpu().numpy()

    spread = time_in_turn({"onnx": lambda: graph.run(feed), "torch": eager}, runs)
    return {
        "speedup": spread["torch"]["p50"] / spread["onnx"]["p50"],
        "onnx_ms": spread["onnx"],
        "torch_ms": spread["torch"],
        "max_error": float(np.abs(graph.run(feed) - eager()).max()),
        **_setting(graph.provider, device, threads),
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
    small, picture = DepthModel(student, provider, threads), graph.example

    @torch.inference_mode()
    def eager() -> np.ndarray:
        return network(torch.from_numpy(picture[None]).to(device)).cpu().numpy()

    sides = {"onnx": lambda: graph.estimate(picture), "student": lambda: small.estimate(picture), "torch": eager}
    spread = time_in_turn(sides, runs)
    return {
        "speedup": spread["torch"]["p50"] / spread["onnx"]["p50"],
        "student_speedup": spread["torch"]["p50"] / spread["student"]["p50"],
        **{f"{name}_ms": times for name, times in spread.items()},
        "max_error": error,
        "size": size,
        "parameters": sum(weight.numel() for weight in network.parameters()),
        **_setting(graph.provider, device, threads),
    }


def time_in_turn(sides: Mapping[str, Callable[[], np.ndarray]], runs: int) -> dict[str, dict[str, float]]:
    times: dict[str, list[float]] = {name: [] for name in sides}
    for side in sides.values():
        _time(side, WARM_UP_RUNS)
    turns = -(-runs // RUNS_PER_TURN)
    for _ in track(range(turns), "Timing", turns):
        for name, side in sides.items():
            times[name] += _time(side, RUNS_PER_TURN)
    return {name: dict(zip(("p50", "p99"), np.percentile(ms, (50, 99)), strict=True)) for name, ms in times.items()}


def _device_beside(provider: str) -> str:
    return "cuda" if provider != "cpu" and torch.cuda.is_available() else "cpu"


def _setting(provider: str, device: str, threads: int) -> dict[str, Any]:
    hardware = torch.cuda.get_device_name() if device == "cuda" else _processor()
    return {"provider": provider, "torch_device": device, "threads": threads, "hardware": hardware}


def _time(side: Callable[[], np.ndarray], runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        side()
        times.append(1000 * (time.perf_counter() - start))
    return times


def _processor() -> str:
    found = re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()
