"""`ami bench policy`: one policy as an ONNX graph and in eager torch, timed in turn in one run."""

import platform
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ami_core.bundle import Bundle
from ami_core.inference import Network
from ami_tools.learning.export import eager_twin
from ami_tools.progress import track

WARM_UP_RUNS = 10
RUNS_PER_TURN = 10
"""Each side runs this many times in a row, so that neither is timed with the other's data in the caches."""


def bench_policy(bundle: Bundle, provider: str, threads: int, runs: int) -> dict[str, Any]:
    graph = Network(bundle, provider, threads)
    device = "cuda" if graph.provider != "cpu" and torch.cuda.is_available() else "cpu"
    torch.set_num_threads(threads)
    network = eager_twin(bundle).to(device)
    stored = bundle.check_pair()
    feed = {tensor.name: stored[tensor.name] for tensor in bundle.contract.inputs}

    @torch.inference_mode()
    def eager() -> np.ndarray:
        return network(*(torch.from_numpy(array).to(device) for array in feed.values())).cpu().numpy()

    sides: dict[str, Callable[[], np.ndarray]] = {"onnx": lambda: graph.run(feed), "torch": eager}
    times: dict[str, list[float]] = {name: [] for name in sides}
    for side in sides.values():
        _time(side, WARM_UP_RUNS)
    turns = -(-runs // RUNS_PER_TURN)
    for _ in track(range(turns), "Timing", turns):
        for name, side in sides.items():
            times[name] += _time(side, RUNS_PER_TURN)
    spread = {name: dict(zip(("p50", "p99"), np.percentile(ms, (50, 99)), strict=True)) for name, ms in times.items()}
    return {
        "speedup": spread["torch"]["p50"] / spread["onnx"]["p50"],
        "onnx_ms": spread["onnx"],
        "torch_ms": spread["torch"],
        "max_error": float(np.abs(graph.run(feed) - eager()).max()),
        "provider": graph.provider,
        "torch_device": device,
        "threads": threads,
        "hardware": torch.cuda.get_device_name() if device == "cuda" else _processor(),
    }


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
