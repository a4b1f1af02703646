"""Scripted demonstrations: the expert drives the real executor, and each episode is written as a recording."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_file, require_space
from ami_core.common.settings_files import read_yaml
from ami_core.common.share import config_file
from ami_core.episodes.task import FIRST_REPORTING_SEED, Task, load_task, require_applicable
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.writer import EpisodeWriter
from ami_core.robot import Robot
from ami_core.sensors.depth.depth_images import to_png
from ami_core.sensors.images import to_jpeg
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.perturbations import Perturbation
from ami_sim.rendering import offscreen
from ami_sim.tasks import operator_for, scene_for
from ami_tools.common.progress import track
from ami_tools.common.workers import on_cores
from ami_tools.evaluation.environments.demonstrations import record_outside
from ami_tools.evaluation.environments.lookup import is_outside

MIN_EPISODE_BYTES = 100_000


@dataclass(frozen=True)
class Demonstration:
    frames: int
    succeeded: bool


def record_demonstrations(
    task: str | Path,
    out: str | Path,
    *,
    episodes: int = 400,
    seed: int = 0,
    robot: str | Path = "sim",
    operator: str = "ideal",
    depth: bool = False,
    perturb: str = "",
    level: str = "hard",
    source: str | Path | None = None,
    workers: int = 0,
) -> dict[str, int]:
    """Record scripted demonstrations in the simulator, as one MCAP file an episode.

    Those of Meta-World and Push-T are written as a LeRobot dataset, into a new folder: see docs/environments.md.

    They are recorded in spawned processes, so a script must call this under `if __name__ == "__main__":`.

    Args:
        task: A shipped task's name, a task file, "metaworld/NAME", or "pusht".
        out: The folder for the recordings. An episode that is already there is never overwritten.
        episodes: How many to record.
        seed: The first episode's seed. Seeds from 10000 are kept for reports, and are refused.
        robot: A simulated robot's name or file.
        operator: The script that drives: "ideal", or "human", which adds delay, tremor, detours, pauses and misses.
        depth: Record true depth too, as a depth camera would.
        perturb: Factors to change, with commas between them, for few-shot training.
        level: How strongly to change them: "mild" or "hard".
        source: For "pusht", your copy of Diffusion Policy's demonstrations.
        workers: Processes to use; 0 is one a core.

    Returns:
        The numbers of `episodes`, of `frames` from the first camera, and of `successes`, which Push-T lacks.
    """
    if episodes < 1 or workers < 0:
        raise AmiError(f"episodes is {episodes} and workers is {workers}. Give at least 1 and at least 0.")
    seeds, perturbation = range(seed, seed + episodes), Perturbation.parse(perturb, level)
    if source and str(task) != "pusht":
        raise AmiError(f"--from is for pusht, not for {task}. Leave it out.")
    if is_outside(str(task)):
        if (str(robot), operator, depth) != ("sim", "ideal", False):
            raise AmiError(f"--robot, --operator and --depth are for ami's own simulator, not {task}. Leave them out.")
        return record_outside(
            str(task), episodes, seed, Path(out), workers, perturbation, Path(source) if source else None
        )
    robot_file = config_file("robot", str(robot))
    recording = record_demos(robot_file, load_task(task), seeds, Path(out), workers, perturbation, depth, operator)
    done = list(track(recording, "Recording", episodes))
    frames, successes = sum(demo.frames for demo in done), sum(demo.succeeded for demo in done)
    return {"episodes": len(done), "frames": frames, "successes": successes}


def record_demos(
    robot_file: Path,
    task: Task,
    seeds: range,
    out: Path,
    workers: int,
    perturbation: Perturbation,
    depth: bool,
    operator: str = "ideal",
) -> Iterator[Demonstration]:
    """Write one file a seed. The files do not depend on the number of workers."""
    scene_for(task.scene)
    require_applicable(perturbation.factors, task.scene)
    operator_for(operator)
    offscreen.backend()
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
    require_space(out, len(seeds) * MIN_EPISODE_BYTES)
    return on_cores(partial(_record, robot_file, task, out, perturbation, depth, operator), seeds, workers)


def _path(out: Path, seed: int) -> Path:
    return out / f"episode_{seed:05d}.mcap"


@cache
def _cell(robot_file: Path, task: str) -> Cell:
    return Cell(read_yaml(robot_file, Robot), task)


def _record(
    robot_file: Path, task: Task, out: Path, perturbation: Perturbation, depth: bool, operator: str, seed: int
) -> Demonstration:
    cell = _cell(robot_file, task.scene)
    cell.perturbation = perturbation
    run = Lockstep(cell, seed)
    metadata = EpisodeMetadata.of(cell.robot, task.name, {name: cell.cameras[name].lens for name in task.cameras}, seed)
    frames = 0
    with publishing_file(_path(out, seed), advice="Another program wrote it during this run, and it is kept.") as new:
        writer = EpisodeWriter(new, metadata)
        for messages, chunk, demonstrating in run.demonstrate(task.time_limit, operator):
            now = cell.time
            for names, positions in messages:
                writer.joint_state(now, now, names, positions)
            writer.tcp_pose(now, now, run.executor.kinematics.forward(cell.joints))
            writer.sensor(now, now, "wrench", cell.wrench)
            for shot in cell.frames(task.cameras, task.cameras if depth else ()):
                writer.frame(now, now, shot.camera, to_jpeg(shot.image))
                if shot.depth is not None:
                    writer.depth(now, now, shot.camera, to_png(shot.depth))
                frames += shot.camera == task.cameras[0]
            if chunk:
                writer.chunk(now, chunk)
                writer.demonstrating(now, demonstrating)
        writer.close("success" if cell.succeeded else "failure")
    return Demonstration(frames, cell.succeeded)
