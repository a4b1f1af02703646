"""`ami demos` for Meta-World and Push-T: LeRobot v3.0 datasets that hold only what the policy may see."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_folder
from ami_core.common.settings_files import write_yaml
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_core.sensors.images import to_png
from ami_sim.perturbations import Perturbation
from ami_sim.rendering import offscreen
from ami_tools.common.progress import say, track
from ami_tools.common.workers import on_cores
from ami_tools.data.episodes.episode import Episode, Segment, Signal
from ami_tools.data.episodes.frames import Frames, file_reader
from ami_tools.data.formats import import_optional
from ami_tools.data.formats.foreign import TrainingDefaults
from ami_tools.evaluation.environments import metaworld, pusht
from ami_tools.evaluation.environments.lookup import load_benchmark
from ami_tools.evaluation.environments.metaworld_cameras import CAMERAS
from ami_tools.evaluation.environments.trials import require_factors

STEPS_PER_FRAME = 2
"""Meta-World is recorded at 40 Hz. Each frame is a training sample, whatever the policy's rate."""
MAX_FAILURES_IN_A_ROW = 50


class _Recording(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    pngs: dict[str, list[bytes]]


def record_outside(
    name: str, count: int, seed: int, out: Path, workers: int, perturbation: Perturbation, source: Path | None
) -> dict[str, int]:
    """Write `count` demonstrations, or all of Push-T's if it has fewer. `source` is the user's copy of those."""
    task = load_benchmark(name)
    require_factors(task, perturbation)
    if isinstance(task, metaworld.MetaWorld):
        offscreen.backend()
        episodes = _metaworld_episodes(task, count, seed, perturbation, workers)
        return _write(episodes, count, metaworld.POLICY_RATE, out) | {"successes": count}
    if seed:
        raise AmiError("Push-T's demonstrations are recorded ones, and have no seeds. Leave out --seed.")
    chosen = pusht.read_demonstrations(source, count)
    return _write(map(_doubled, pusht.without_block_pose(chosen)), len(chosen), task.rate, out)


def _write(episodes: Iterable[Episode], count: int, policy_rate: float, out: Path) -> dict[str, int]:
    writer, frames = None, 0
    with publishing_folder(out) as folder:
        for episode in track(episodes, "Recording", count):
            writer = writer or import_optional("conversion.lerobot").Writer(folder, episode)
            writer.add(Segment(episode, episode.times))
            frames += len(episode.times)
        assert writer
        writer.finish()
        write_yaml(folder / import_optional("formats.lerobot").TRAINING_DEFAULTS, TrainingDefaults(rate=policy_rate))
    return {"episodes": count, "frames": frames}


def _doubled(episode: Episode) -> Episode:
    """H.264 keeps colour at half the resolution, which would smear the edges of a 96×96 image."""

    def double(frames: Frames) -> Frames:
        view = frames.view.at_size(2 * frames.view.lens.width, 2 * frames.view.lens.height)
        return Frames(view, frames.times, lambda rows: (each.repeat(2, 0).repeat(2, 1) for each in frames.read(rows)))

    return replace(episode, frames={camera: double(frames) for camera, frames in episode.frames.items()})


def _metaworld_episodes(
    task: metaworld.MetaWorld, count: int, first_seed: int, perturbation: Perturbation, workers: int
) -> Iterator[Episode]:
    runs = dict(islice(_successful_runs(task, first_seed), count))
    if failed := max(runs) + 1 - first_seed - count:
        say(f"The expert failed on {failed} of seeds {first_seed} to {max(runs)}, which are left out.")
    with closing(on_cores(partial(_film, task.name, perturbation), runs.items(), workers)) as recordings:
        for seed, (states, actions, pngs) in zip(runs, recordings, strict=True):
            name, times = f"{task.name} seed {seed}", np.arange(len(states)) * STEPS_PER_FRAME / task.rate
            frames = {camera: Frames(CAMERAS[camera].view, times, file_reader(pngs[camera], name)) for camera in pngs}
            signals = {"state": Signal(times, states, is_table=True), "action": Signal(times, actions, is_table=True)}
            yield Episode(name, frames, signals, task.name, columns=metaworld.COLUMNS)


def _successful_runs(task: metaworld.MetaWorld, first_seed: int) -> Iterator[tuple[int, np.ndarray]]:
    failures = 0
    for seed in range(first_seed, FIRST_REPORTING_SEED) if first_seed >= 0 else ():
        actions, succeeded = task.run_expert(seed)
        if succeeded:
            yield seed, actions
        if (failures := 0 if succeeded else failures + 1) == MAX_FAILURES_IN_A_ROW:
            raise AmiError(f"the expert of {task.name} failed {failures} times in a row. Choose another task.")
    raise AmiError(
        f"demonstrations use seeds 0 to {FIRST_REPORTING_SEED - 1}, and too few of those follow {first_seed}. "
        "The higher ones are kept for reporting: change --seed or lower --episodes."
    )


def _film(name: str, perturbation: Perturbation, run: tuple[int, np.ndarray]) -> _Recording:
    """Play the expert's actions again, with the cameras on."""
    task, (seed, actions) = load_benchmark(name), run
    observation, states, pngs = task.reset(seed, perturbation), [], {camera: list[bytes]() for camera in task.cameras}
    for step, action in enumerate(actions):
        if step % STEPS_PER_FRAME == 0:
            states.append(task.state(observation))
            for camera, files in pngs.items():
                files.append(to_png(task.image(observation, camera)))
        observation = task.env.step(action)[0]
    return _Recording(np.array(states), actions[::STEPS_PER_FRAME], pngs)
