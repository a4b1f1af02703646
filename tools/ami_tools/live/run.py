"""`ami run`: a launch file's graph without launch_ros, and the metrics that its nodes leave."""

import json
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ami_bringup.graph import Process, describe, describe_probe, failure
from ami_bringup.supervisor import Supervisor
from ami_core.common.errors import AmiError, warn
from ami_nodes.arguments import LaunchArguments
from ami_tools.common.progress import say

INTERRUPTED = 130


def parse_arguments(words: Sequence[str]) -> dict[str, str]:
    arguments: dict[str, str] = {}
    for word in words:
        name, separator, value = word.partition(":=")
        if not separator:
            raise AmiError(f"'{word}' is not a launch argument. Write name:=value, such as episodes:=10")
        if arguments.get(name, value) != value:
            warn(f"{name} is given twice, and the last one counts.")
        arguments[name] = value
    return arguments


def run_graph(name: str, arguments: dict[str, str]) -> tuple[int, dict[str, Any]]:
    """The exit status and the run's metrics."""
    with tempfile.TemporaryDirectory(prefix="ami-run-") as scratch, catching_signals() as signals:
        graph = describe(name.removesuffix(".launch.py"), arguments | {"report": arguments.get("report") or scratch})
        assert graph.arguments.report is not None
        files = [graph.arguments.report / f"{process.name}.json" for process in graph.processes]
        for stale in files:
            stale.unlink(missing_ok=True)
        say(graph.whereabouts())
        with Supervisor(graph) as supervisor:
            ended = supervisor.wait(interrupted=lambda: bool(signals))
        metrics = {"episodes": 0, "successes": 0, "provider": None, "real_time_factor": None}
        return _status(ended), metrics | {"latency_ms": {"p50": None, "p99": None}} | merged(files)


def run_probe(arguments: LaunchArguments, probe: Process, moves: bool = False) -> dict[str, Any]:
    """Run a probe node to its end, and return its metrics."""
    with tempfile.TemporaryDirectory(prefix="ami-probe-") as scratch, catching_signals() as signals:
        quiet = arguments.model_copy(update={"report": Path(scratch), "log_level": "error"})
        graph = describe_probe(quiet, probe, moves)
        with Supervisor(graph) as supervisor:
            ended = supervisor.wait(interrupted=lambda: bool(signals))
        require_clean_end(ended, probe.name)
        return merged([Path(scratch) / f"{probe.name}.json"])


def require_clean_end(ended: tuple[str, int] | None, expected: str) -> None:
    if ended is None:
        raise KeyboardInterrupt
    if ended != (expected, 0):
        raise AmiError(f"the {ended[0]} node ended early, with status {ended[1]}. Its own message is above.")


@contextmanager
def catching_signals() -> Iterator[list[int]]:
    """Ctrl-C and its kin only fill this list, so that even a second one cannot cut the clean-up short."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = [signal.signal(number, lambda number, _: caught.append(number)) for number in numbers]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def _status(ended: tuple[str, int] | None) -> int:
    if ended is None:
        return INTERRUPTED
    name, status = ended
    if status == 2 or not (cause := failure(name, status)):  # A node that refuses its input has said why.
        return status
    say(f"error: {cause}")
    return 1


def merged(files: Sequence[Path]) -> dict[str, Any]:
    return {key: value for file in files if file.exists() for key, value in json.loads(file.read_text()).items()}
