"""`ami bench faults`: the live graph around a simulator that breaks it."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ami_bringup.graph import Process, describe
from ami_core.errors import UnknownName
from ami_sim.faults import FAULTS
from ami_tools.bench.victims import run_with


def bench_faults(faults: Sequence[str], runs: int) -> dict[str, Any]:
    for fault in faults:
        if fault not in FAULTS:
            raise UnknownName("fault", fault, FAULTS)
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="ami-faults-") as scratch:
        results = _run(faults, runs, Path(scratch))
    rows = [_row(fault, [result for result in results if result["fault"] == fault]) for fault in faults]
    violations = sum(row["violations"] for row in rows)
    return {"runs": len(results), "violations": violations, "seconds": round(time.monotonic() - began), "faults": rows}


def table(result: dict[str, Any]) -> str:
    lines = [
        "| fault | runs | fastest joint then (rad/s) | at rest after, worst (s) | allowed (s) | violations |",
        "|---" * 6 + "|",
    ]
    for row in result["faults"]:
        broken = f" ({', '.join(row['broken'])})" if row["broken"] else ""
        cells = "{fault} | {runs} | {speed[0]:.2f} to {speed[1]:.2f} | {rest:.2f} | {allowed:g} | {violations}"
        lines.append(f"| {cells.format(**row)}{broken} |")
    return "\n".join([*lines, "", "{violations} of {runs} runs broke a rule. It took {seconds} s.".format(**result)])


def _run(faults: Sequence[str], runs: int, scratch: Path) -> list[dict[str, Any]]:
    graph = describe("unplug_charger", {"report": str(scratch), "window": "false"})
    results: list[dict[str, Any]] = []
    for fault in faults:
        for episodes in [1] * runs if fault.endswith("_killed") else [runs]:
            seed = results[-1]["seed"] + 1 if results else graph.options.seed
            parameters = {"fault": fault, "episodes": str(episodes), "seed": str(seed)}
            results += run_with(graph, Process("simulator", "ami_nodes.simulator.saboteur", parameters))["runs"]
    return results


def _row(fault: str, results: list[dict[str, Any]]) -> dict[str, Any]:
    speeds = [result["speed"] for result in results]
    return {
        "fault": fault,
        "runs": len(results),
        "speed": (min(speeds), max(speeds)),
        "rest": max(result["rest"] for result in results),
        "allowed": FAULTS[fault],
        "violations": sum(bool(result["violations"]) for result in results),
        "broken": sorted({name for result in results for name in result["violations"]}),
        "said": {node: results[-1][node] for node in ("policy", "executor")},
    }
