"""Runs a graph with a fault injector, a node that may pause or kill the others."""

import json
import os
import signal
from dataclasses import replace
from typing import Any

from ami_bringup.graph import Graph, Process
from ami_bringup.supervisor import Supervisor
from ami_tools.live.run import catching_signals, require_clean_end


def run_with(graph: Graph, injector: Process) -> dict[str, Any]:
    """The injector's metrics. It replaces any node of its name, and finds the others' ids in the report folder."""
    folder = graph.arguments.report
    assert folder is not None
    targets = [replace(process, essential=False) for process in graph.processes if process.name != injector.name]
    with catching_signals() as signals, Supervisor(replace(graph, processes=(*targets, injector))) as supervisor:
        for target in targets:
            (folder / f"{target.name}.pid").write_text(str(supervisor.children[target.name].pid))

        def interrupted() -> bool:
            for target in targets:
                # waitid leaves a dead child unreaped, so its id cannot pass to another process meanwhile.
                ended = os.waitid(os.P_PID, supervisor.children[target.name].pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if ended and ended.si_status != signal.SIGKILL:
                    require_clean_end((target.name, ended.si_status), injector.name)
            return bool(signals)

        require_clean_end(supervisor.wait(interrupted), injector.name)
    return json.loads((folder / f"{injector.name}.json").read_text())
