"""Starts a graph's processes where launch_ros is absent, and leaves none behind."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable

from ami_bringup.graph import Graph, Process

GRACE_SECONDS = 6.0
_SET_PARENT_DEATH_SIGNAL = 1
_QUIET_LOGS = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}"}
_prctl = ctypes.CDLL(None).prctl


def end_with_parent() -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)


class Supervisor:
    """A context in which the graph runs. The nodes write to standard error only."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Supervisor":
        try:
            for process in self.graph.processes:
                self.start(process)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, process: Process) -> None:
        self.children[process.name] = subprocess.Popen(
            self.graph.command(process),
            env=_QUIET_LOGS | dict(os.environ) | self.graph.environment,
            stdin=None if process.interactive else subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )

    def wait(self, interrupted: Callable[[], bool]) -> tuple[str, int] | None:
        """The name and status of the first essential process to end, or None once interrupted."""
        essential = [process.name for process in self.graph.processes if process.essential]
        while not interrupted():
            for name in essential:
                if (status := self.children[name].poll()) is not None:
                    return name, status
            time.sleep(0.02)
        return None

    def stop(self) -> None:
        """SIGTERM, not SIGINT: a node that is still importing then ends without a traceback."""
        for child in self.children.values():
            child.terminate()
            child.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + GRACE_SECONDS
        for child in self.children.values():
            try:
                child.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
