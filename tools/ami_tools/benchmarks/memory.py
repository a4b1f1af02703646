"""`ami bench memory`: whether any node grows over a long run of episodes."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from ami_bringup.graph import describe
from ami_bringup.supervisor import Supervisor
from ami_tools.common.timing import megabytes
from ami_tools.live.run import catching_signals, require_clean_end

BASELINE_SHARE = 1 / 6
"""Minute 5 of 30. By then the caches and buffers have filled."""


def bench_memory(minutes: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="ami-memory-") as scratch, catching_signals() as signals:
        arguments = {"episodes": "0", "report": scratch, "record": scratch, "record_budget": "0.1", "window": "false"}
        began, readings = time.monotonic(), []
        with Supervisor(describe("unplug_charger", arguments)) as supervisor:
            for share in (BASELINE_SHARE, 1):
                due = began + 60 * minutes * share
                ended = supervisor.wait(interrupted=lambda: bool(signals) or time.monotonic() > due)  # noqa: B023
                if ended or signals:
                    require_clean_end(ended, expected="")
                readings.append({name: _own_megabytes(child.pid) for name, child in supervisor.children.items()})
        metrics = json.loads((Path(scratch) / "simulator.json").read_text())
    early, late = readings
    nodes = {
        name: {"early_mb": early[name], "late_mb": late[name], "ratio": late[name] / early[name]} for name in early
    }
    worst = max(abs(node["ratio"] - 1) for node in nodes.values())
    counts = {key: metrics[key] for key in ("episodes", "successes")}
    return {"minutes": minutes, "nodes": nodes, "worst_change": worst} | counts


def _own_megabytes(pid: int) -> float:
    """Without the libraries' pages: the kernel drops idle ones, and that could hide a leak."""
    return megabytes(pid, "RssAnon|VmSwap")
