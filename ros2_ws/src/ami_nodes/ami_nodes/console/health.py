"""The page's table of nodes, and its gauges of the wrist load."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ami_core.control.wrist_load import UNITS
from ami_core.robot import Robot
from ami_nodes.arguments import NODES
from ami_nodes.common.graph_state import GraphState
from ami_nodes.common.states import Level, ModelState, NodeState, PolicyState, SimulatorState


class Row(NamedTuple):
    level: int
    name: str
    message: str


def node_rows(graph: GraphState, blind: bool) -> list[Row]:
    rows = []
    for name in sorted(graph.last_heard):
        if (state := graph.get(name, NodeState)) is None:
            rows.append(Row(Level.ERROR, name, "silent"))
            continue
        state = state.blinded() if blind else state
        rows.append(Row(state.level, name, state.message + _details(state)))
        if isinstance(state, PolicyState) and state.scene is not None:
            verdict = "unlike the demonstrations" if state.scene > 1 else "as in the demonstrations"
            rows.append(Row(int(state.scene > 1), "scene", f"{verdict}: {state.scene}, of a limit of 1"))
    return rows


def driver_rows(graph: GraphState, entries: Mapping[str, Mapping[str, str] | None]) -> list[Row]:
    """Rows for the entries on /diagnostics that are not ami's own. None stands for one that has fallen silent."""
    return [
        Row(min(int(entry["level"]), Level.ERROR), name, entry["message"])
        if entry
        else Row(Level.ERROR, name, "silent")
        for name, entry in sorted(entries.items())
        if name not in graph.last_heard and name.partition("_")[0] not in NODES
    ]


def load_gauges(graph: GraphState, robot: Robot) -> list[dict[str, Any]]:
    """Each wrist load with its limit. The value is None until the first motion has tared the sensor."""
    loads = graph.executor.loads if graph.executor else {}
    return [
        {"name": name, "value": loads.get(name), "limit": getattr(robot.limits, name), "unit": unit}
        for name, unit in UNITS.items()
        if robot.signals.wrench
    ]


def _details(state: NodeState) -> str:
    if isinstance(state, ModelState) and state.latency_p99_ms:
        return f": {state.latency_p50_ms} ms, p99 {state.latency_p99_ms} ms on {state.provider}"
    if isinstance(state, SimulatorState):
        return f" seed {state.seed}" + ": the task is done" * state.done
    return ""
