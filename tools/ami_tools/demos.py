"""Scripted demonstrations: the expert drives the real executor, and a recording is all that is kept."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from ami_core.errors import AmiError
from ami_core.files import read_yaml, replacing
from ami_core.pictures import to_jpeg
from ami_core.recording.facts import Facts
from ami_core.recording.writer import EpisodeWriter
from ami_core.robot import Robot
from ami_core.task import FIRST_REPORTING_SEED, Task
from ami_sim import rendering
from ami_sim.cell import STEP, Cell
from ami_sim.lockstep import Lockstep
from ami_sim.tasks import scene_for
from ami_sim.tasks.scene import EXPERT_PERIOD


@dataclass(frozen=True)
class Demonstration:
    frames: int
    succeeded: bool


def record_demos(robot_file: Path, task: Task, seeds: range, out: Path, workers: int) -> Iterator[Demonstration]:
    """Write one file a seed. The files do not depend on the number of workers."""
    scene_for(task.scene)
    rendering.backend()
    if seeds.start < 0 or seeds.stop > FIRST_REPORTING_SEED:
        raise AmiError(
            f"demonstrations use seeds 0 to {FIRST_REPORTING_SEED - 1}, and these are {seeds.start} to "
            f"{seeds.stop - 1}. The higher ones are kept for reporting: lower --seed or --episodes."
        )
    if taken := [path for seed in seeds if (path := _path(out, seed)).exists()]:
        free = 1 + max(int(path.stem[-5:]) for path in out.glob("episode_" + "[0-9]" * 5 + ".mcap"))
        raise AmiError(
            f"{taken[0]} exists, and a recording is never overwritten. Choose another --out, "
            f"or add to this one with --seed {free}."
        )
    out.mkdir(parents=True, exist_ok=True)
    workers = min(workers or len(os.sched_getaffinity(0)), len(seeds))
    pool = ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(partial(_record, robot_file, task, out), seeds)
    finally:
        pool.shutdown(cancel_futures=True)


def _path(out: Path, seed: int) -> Path:
    return out / f"episode_{seed:05d}.mcap"


@cache
def _cell(robot_file: Path, task: str) -> Cell:
    return Cell(read_yaml(robot_file, Robot), task)


def _record(robot_file: Path, task: Task, out: Path, seed: int) -> Demonstration:
    cell = _cell(robot_file, task.scene)
    run = Lockstep(cell, seed)
    expert = cell.scene.expert(cell.start_pose, cell.robot.gripper.stroke, np.random.default_rng([seed, 2]))
    facts = Facts.of(cell.robot, task.name, {name: cell.cameras[name].lens for name in task.cameras}, seed)
    frames = 0
    with replacing(_path(out, seed)) as temporary:
        writer = EpisodeWriter(temporary, facts)
        while not expert.finished and run.elapsed < task.time_limit:
            messages, now = run.step(), cell.time
            for names, positions in messages:
                writer.joint_state(now, now, names, positions)
            writer.tcp_pose(now, now, run.executor.kinematics.forward(cell.joints))
            for camera, picture in cell.frames():
                if camera in task.cameras:
                    writer.frame(now, now, camera, to_jpeg(picture))
                frames += camera == task.cameras[0]
            if round(now / STEP) % round(EXPERT_PERIOD / STEP) == 0:
                chunk = expert.act(now, cell.data)
                run.executor.submit(chunk, now)
                writer.chunk(now, chunk)
                writer.demonstrating(now, expert.demonstrating)
        writer.close("success" if cell.succeeded else "failure")
    return Demonstration(frames, cell.succeeded)
