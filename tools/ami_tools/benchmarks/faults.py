"""`ami bench faults`: the live graph around a simulator that breaks it, and random sequences of events in lockstep."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ami_bringup.graph import Graph, Process, describe
from ami_core.common.errors import AmiError, UnknownName
from ami_core.robot import load_robot
from ami_sim.faults.catalogue import BAD_CHUNKS, FAULTS, OF_SERVER, ends_graph
from ami_tools.benchmarks import slow_server
from ami_tools.benchmarks.fault_runner import run_with

INTERRUPTED = "interrupted"
Episodes = dict[str, list[dict[str, Any]]]
"""The fault injector's `runs` and `misses`."""


def bench_faults(faults: Sequence[str], runs: int, sequences: int, seed: int) -> dict[str, Any]:
    """A fault whose graph ends early keeps the runs that it made, and `aborted` gives the cause."""
    for fault in faults:
        if fault not in FAULTS:
            raise UnknownName("fault", fault, FAULTS)
    began, episodes, aborted, played = time.monotonic(), Episodes(runs=[], misses=[]), {}, None
    with tempfile.TemporaryDirectory(prefix="ami-faults-") as scratch:
        graph = _graph_in(Path(scratch))
        part = "sequences"
        try:
            for part in faults:
                try:
                    _inject(graph, part, runs, episodes)
                except AmiError as error:
                    aborted[part] = str(error)
            if sequences:
                part = "sequences"
                played = _play(sequences, seed)
        except KeyboardInterrupt:
            aborted[part] = INTERRUPTED
    rows = [row for fault in faults if (row := _row(fault, episodes))]
    return {
        "runs": len(episodes["runs"]),
        "violations": sum(row["violations"] for row in rows) + (len(played["violations"]) if played else 0),
        "seconds": round(time.monotonic() - began),
        "faults": rows,
        "sequences": played,
        "aborted": aborted,
    }


def table(result: dict[str, Any]) -> str:
    lines = [
        "| fault | runs | missed | fastest joint then (rad/s) | at rest after, worst (s) | allowed (s) | violations |",
        "|---" * 7 + "|",
    ] * bool(result["faults"])
    notes = []
    for row in result["faults"]:
        broken = f" ({', '.join(row['broken'])})" if row["broken"] else ""
        motion = "{speed[0]:.2f} to {speed[1]:.2f} | {rest:.2f}" if row["runs"] else " | "
        allowed = "{allowed:g}" + ", then a back-off" * bool(row["backed_off"])
        cells = " | ".join(["{fault} | {runs} | {missed}", motion, allowed, "{violations}"])
        lines.append(f"| {cells.format(**row)}{broken} |")
        if row["unavoidable_step"]:
            notes.append("{fault}: the command stepped by up to {unavoidable_step:g} rad, unavoidably.".format(**row))
    if played := result["sequences"]:
        notes.append("{sequences} random sequences of seed {seed} took {seconds:.0f} s of arm time.".format(**played))
        notes += [f"  unavoidable, {kind}: up to {size:.4f}" for kind, size in sorted(played["sizes"].items())]
        notes += [f"  violation: {text}" for text in played["violations"]]
    notes += [f"{part} was cut short: {cause}" for part, cause in result["aborted"].items()]
    total = "Violations: {violations}. Live runs: {runs}. It took {seconds} s.".format(**result)
    return "\n".join([*lines, "", *notes, total]).lstrip()


def _graph_in(report: Path, **arguments: str) -> Graph:
    return describe("unplug_charger", {"report": str(report), "window": "false", **arguments})


def _inject(graph: Graph, fault: str, runs: int, into: Episodes) -> None:
    assert graph.arguments.report is not None
    metrics = graph.arguments.report / "simulator.json"
    for count in [1] * runs if ends_graph(fault) else [runs] * bool(runs):
        seed = graph.arguments.seed + sum(map(len, into.values()))
        parameters = {"fault": fault, "episodes": str(count), "seed": str(seed)}
        injector = Process("simulator", "ami_nodes.simulator.fault_injector", parameters)
        try:
            with _with_any_server(graph, fault) as served:
                run_with(_with_faulty_nodes(served, fault), injector)
        finally:
            _collect(metrics, into)


@contextmanager
def _with_any_server(graph: Graph, fault: str) -> Iterator[Graph]:
    """The graph, with its policy on a slow server if that is what this fault breaks."""
    if fault not in OF_SERVER:
        yield graph
        return
    assert graph.arguments.report is not None
    with slow_server.serving(graph.arguments.report) as file:
        yield _graph_in(graph.arguments.report, domain=graph.environment["ROS_DOMAIN_ID"], policy=str(file))


def _with_faulty_nodes(graph: Graph, fault: str) -> Graph:
    """The graph, with the misbehaving node that this fault needs, if any."""
    processes = list(graph.processes)
    if fault in BAD_CHUNKS:
        bad = Process("policy", "ami_nodes.simulator.bad_policy", {"fault": fault})
        processes = [bad if process.name == bad.name else process for process in processes]
    elif fault == "second_executor":
        processes.append(Process(fault, "ami_nodes.simulator.second_executor"))
    return replace(graph, processes=tuple(processes))


def _collect(metrics: Path, into: Episodes) -> None:
    if metrics.exists():
        for kind, episodes in json.loads(metrics.read_text()).items():
            into[kind] += episodes
        metrics.unlink()


def _play(sequences: int, seed: int) -> dict[str, Any]:
    from ami_sim.faults.sequences import play

    return vars(play(load_robot(), sequences, seed)) | {"seed": seed}


def _row(fault: str, episodes: Episodes) -> dict[str, Any] | None:
    runs, misses = ([each for each in episodes[kind] if each["fault"] == fault] for kind in ("runs", "misses"))
    if not (every := misses + runs):
        return None
    speeds = [run["speed"] for run in runs]
    return {
        "fault": fault,
        "runs": len(runs),
        "missed": len(misses),
        "speed": (min(speeds), max(speeds)) if runs else None,
        "rest": max((run["rest"] for run in runs), default=None),
        "allowed": FAULTS[fault],
        "backed_off": sum(run["backed_off"] for run in runs),
        "unavoidable_step": max(each["unavoidable_step"] for each in every),
        "violations": sum(bool(each["violations"]) for each in every),
        "broken": sorted({name for each in every for name in each["violations"]}),
        "said": {node: every[-1][node] for node in ("policy", "executor")},
    }
