"""`ami bench live`: what the graph of nodes adds to the model's own time, and what the policy node costs to have."""

import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ami_bringup.graph import Graph, Process, describe
from ami_bringup.supervisor import Supervisor
from ami_core.common.errors import AmiError
from ami_tools.common.timing import megabytes, processor, spread
from ami_tools.live.run import catching_signals, merged, require_clean_end

WARM_UP_CHUNKS = 10
PATIENCE = (3, 10, 60, 600)
"""Seconds that the policy node is given to start, in turn. TensorRT may be building its engine."""


def bench_live(arguments: dict[str, str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="ami-live-") as scratch, catching_signals() as signals:
        graph = describe("policy", arguments | {"report": scratch, "window": "false", "log_level": "error"})
        ready = _time_to_ready(graph, Path(scratch), signals)
        graph = replace(graph, processes=(*graph.processes, Process("stopwatch", "ami_nodes.probes.stopwatch")))
        policy: dict[str, Any] = {}
        with Supervisor(graph) as supervisor:
            pid = supervisor.children["policy"].pid

            def look() -> bool:
                policy["policy_mb"] = max(megabytes(pid), policy.get("policy_mb", 0))
                return bool(signals)

            require_clean_end(supervisor.wait(interrupted=look), "simulator")
            policy["imports_torch"] = "libtorch" in Path(f"/proc/{pid}/maps").read_text()
        metrics = merged(sorted(Path(scratch).glob("*.json")))
    if not (loop := metrics["loop_ms"][WARM_UP_CHUNKS:]):
        raise AmiError("the executor followed too few chunks to time. Give a trained bundle, or more episodes.")
    depth = metrics.get("depth_latency_ms", {"p50": 0, "p99": 0})
    model = {name: metrics["model_ms"][name] + depth[name] for name in ("p50", "p99")}
    kept = {name: metrics[name] for name in ("episodes", "successes", "provider", "real_time_factor")}
    times = {"chunks": len(loop), "loop_ms": spread(loop), "model_ms": model, "ready_s": ready}
    return kept | times | policy | {"hardware": processor()}


def _time_to_ready(graph: Graph, scratch: Path, signals: list[int]) -> float:
    """Of the policy node alone: from its launch until it has checked its bundle and listens for images."""
    alone = replace(graph, processes=tuple(process for process in graph.processes if process.name == "policy"))
    for patience in PATIENCE:
        began = time.time()
        with Supervisor(alone) as supervisor:
            ended = supervisor.wait(interrupted=lambda: bool(signals) or time.time() > began + patience)  # noqa: B023
        if ended or signals:
            require_clean_end(ended, expected="")
        if (scratch / "policy.json").exists():
            return json.loads((scratch / "policy.json").read_text())["ready_at"] - began
    raise AmiError(f"the policy node was not ready after {PATIENCE[-1]} s. Try it with 'ami doctor'.")
