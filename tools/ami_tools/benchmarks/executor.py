"""`ami bench executor`: its own work on each chunk and each tick, while the expert drives the simulated arm."""

import time
from collections.abc import Callable
from typing import Any

from ami_core.episodes.task import load_task
from ami_core.robot import load_robot
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_tools.common.progress import track
from ami_tools.common.timing import megabytes, processor, spread


def bench_executor(episodes: int) -> dict[str, Any]:
    robot, task = load_robot(), load_task()
    cell = Cell(robot, task.scene)
    times: dict[str, list[float]] = {"submit": [], "tick": []}
    for seed in track(range(1 + episodes), "Driving", 1 + episodes):
        run = Lockstep(cell, seed)
        for name in times if seed else ():  # The first episode warms up.
            setattr(run.executor, name, _timed(getattr(run.executor, name), times[name]))
        for _ in run.demonstrate(task.time_limit):
            pass
    return {f"{name}_ms": spread(ms) for name, ms in times.items()} | {"hardware": processor(), "peak_mb": megabytes()}


def _timed(method: Callable[..., Any], times: list[float]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = method(*arguments)
        times.append(1000 * (time.perf_counter() - began))
        return result

    return call
