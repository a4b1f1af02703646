"""Runs a graph in which one node may kill the others."""

import json
import os
import signal
from dataclasses import replace
from typing import Any

from ami_bringup.graph import Graph, Process
from ami_bringup.supervisor import Supervisor
from ami_tools.live.run import catching_signals, require_clean_end


def run_with(graph: Graph, killer: Process) -> dict[str, Any]:
    """The killer's figures. It replaces any node of its name, and finds the others' ids in the report folder."""
    folder = graph.arguments.report
    assert folder is not None
    victims = [replace(process, essential=False) for process in graph.processes if process.name != killer.name]
    with catching_signals() as signals, Supervisor(replace(graph, processes=(*victims, killer))) as supervisor:
        for victim in victims:
            (folder / f"{victim.name}.pid").write_text(str(supervisor.children[victim.name].pid))

        def interrupted() -> bool:
            for victim in victims:
                # waitid leaves a dead child unreaped, so its id cannot pass to another process meanwhile.
                ended = os.waitid(os.P_PID, supervisor.children[victim.name].pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if ended and ended.si_status != signal.SIGKILL:
                    require_clean_end((victim.name, ended.si_status), killer.name)
            return bool(signals)

        require_clean_end(supervisor.wait(interrupted), killer.name)
    return json.loads((folder / f"{killer.name}.json").read_text())
