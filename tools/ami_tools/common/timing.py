"""Timing several things side by side in one run, and naming the machine."""

import platform
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ami_tools.common.progress import track

RUNS_PER_TURN = 10
"""Each side runs this many times in a row, so that none is timed with another's data in the caches."""


class Timed(tuple[float, float]):
    """Wall-clock and CPU seconds, from a side that times itself in another process."""


def time_in_turn(sides: Mapping[str, Callable[[], object]], runs: int) -> dict[str, dict[str, float]]:
    """Each side's wall-clock `p50` and `p99` and its mean `cpu` time, in milliseconds, after one turn to warm up."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    turns = 1 + -(-runs // RUNS_PER_TURN)
    for _ in track(range(turns), "Timing", turns):
        for name, side in sides.items():
            times[name] += [_time(side) for _ in range(RUNS_PER_TURN)]
    timed = {name: 1000 * np.array(pairs[RUNS_PER_TURN:]) for name, pairs in times.items()}
    return {name: spread(pairs[:, 0]) | {"cpu": float(pairs[:, 1].mean())} for name, pairs in timed.items()}


def spread(times: Sequence[float] | np.ndarray) -> dict[str, float]:
    return {"p50": float(np.percentile(times, 50)), "p99": float(np.percentile(times, 99))}


def megabytes(pid: int | str = "self", fields: str = "VmHWM") -> float:
    """The sum of these fields of a process's /proc status. By default, its peak resident memory."""
    sizes = re.findall(rf"^(?:{fields}):\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return sum(map(int, sizes)) * 1024 / 1e6


def processor(cpuinfo: Path = Path("/proc/cpuinfo")) -> str:
    """Its name, and for x86 its generation and widest vectors, which a virtual machine's name for it leaves out."""
    fields = dict(re.findall(r"^(.+?)[ \t]*: (.+)$", cpuinfo.read_text(), re.MULTILINE))
    name = fields.get("model name", platform.machine())
    if "cpu family" not in fields:
        return name
    flags = fields["flags"].split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    return f"{name} (family {fields['cpu family']}, model {fields['model']}, {vectors})"


def _time(side: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = side()
    return result if isinstance(result, Timed) else (time.perf_counter() - wall, time.process_time() - cpu)
