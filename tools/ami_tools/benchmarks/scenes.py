"""`ami bench scenes`: check that the benchmark is fair: the expert succeeds, and the objects are visible."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.common.settings_files import Strict, Words, validate
from ami_core.episodes.task import (
    CHARGER_SCENES,
    CONDITIONS,
    FIRST_REPORTING_SEED,
    KNOWN_CONDITIONS,
    Task,
    load_task,
    require_applicable,
)
from ami_core.sensors.images import to_jpeg
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.perturbations import Perturbation
from ami_sim.tasks import SCENES, operator_for, scene_for, shipped_robot_for
from ami_sim.world import room
from ami_tools.common.progress import track
from ami_tools.common.workers import on_cores

MIN_PIXELS = 30
"""In a 192×192 image, this is a third of the smallest cube at its greatest distance."""
MIN_CONTRAST = 5.0
"""CIE76 ΔE, between the object and the ring around it. People just notice 2.3."""
TILE, COLUMNS = 160, 6

Selection = dict[str, tuple[str, ...]]
"""The conditions to check, by task."""


class _Typed(Strict):
    task: Words
    factors: Words


class _Job(NamedTuple):
    task: str
    condition: str
    seed: int
    solve: bool
    view: bool


def select(tasks: str = "", conditions: str = "") -> Selection:
    """From names with commas. No tasks means every task, and no conditions means all that each task has."""
    typed = validate(_Typed, {"task": tasks or tuple(SCENES), "factors": conditions or ()}, "the options")
    selection = {}
    for task in typed.task:
        scene_for(task)
        require_applicable(Perturbation.parse(conditions).factors, task)
        its_own = KNOWN_CONDITIONS if task in CHARGER_SCENES else (*CONDITIONS, "sensor")
        selection[task] = tuple(dict.fromkeys(typed.factors)) or its_own
    return selection


def bench_scenes(selection: Selection, episodes: int, views: int, workers: int, operator: str) -> list[dict[str, Any]]:
    """Each condition gets its own seeds, since the expert does not use the images."""
    operator_for(operator)
    cells = [(task, name) for task, names in selection.items() for name in names]
    first_seeds = {name: FIRST_REPORTING_SEED + index * episodes for index, name in enumerate(KNOWN_CONDITIONS)}
    jobs = [
        _Job(task, name, first_seeds[name] + index, index < episodes, index < views)
        for task, name in cells
        for index in range(max(episodes, views))
    ]
    solved, seen = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    answers = track(on_cores(partial(_examine, operator), jobs, workers), "Scenes", len(jobs))
    for job, (succeeded, visible) in zip(jobs, answers, strict=True):
        solved[job[:2]] += succeeded
        seen[job[:2]] += visible
    return [
        {"task": task, "factor": name, "episodes": episodes, "successes": solved[task, name]}
        | {"views": views, "visible": seen[task, name]}
        for task, name in cells
    ]


def is_visible(cell: Cell, camera: str) -> bool:
    """Whether every one of the task's objects is in the first image, and stands out from what is around it."""
    cell.sensor = cell.sensor and replace(cell.sensor, noise=0.0)  # Noise would pass for contrast.
    lab = cv2.cvtColor(cell.render(camera).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    for mask in _masks(cell, camera):
        if mask.sum() < MIN_PIXELS:
            return False
        ring = cv2.dilate(mask.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool) & ~mask
        if np.linalg.norm(lab[mask] - np.median(lab[ring], axis=0), axis=-1).mean() < MIN_CONTRAST:
            return False
    return True


def contact_sheet(path: Path, selection: Selection) -> None:
    """Draw the first image under each condition, in a block for each task and level."""
    if path.exists() and path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise AmiError(f"{path} exists and is no image. Give --sheet a file name that ends in .jpg")
    rows: list[list[np.ndarray]] = []
    for index, (task, level) in enumerate(product(selection, ("mild", "hard"))):
        tiles = [_tile(*_cell(task), name, level, FIRST_REPORTING_SEED + index) for name in selection[task]]
        tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % COLUMNS)
        rows += [tiles[start : start + COLUMNS] for start in range(0, len(tiles), COLUMNS)]
    with replacing(path) as new:
        new.write_bytes(to_jpeg(np.vstack([np.hstack(row) for row in rows])).tobytes())


def _tile(cell: Cell, task: Task, condition: str, level: str, seed: int) -> np.ndarray:
    cell.perturbation = Perturbation.parse(condition, level)
    cell.reset(seed)
    image = cv2.resize(cell.render(task.cameras[0]), (TILE, TILE), interpolation=cv2.INTER_AREA)
    tile = np.pad(image, ((16, 2), (1, 1), (0, 0)), constant_values=255)
    caption = task.name if condition == "none" else f"{condition}, {level}"
    cv2.putText(tile, caption, (2, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.38, (0, 0, 0), 1, cv2.LINE_AA)
    return tile


def _masks(cell: Cell, camera: str) -> list[np.ndarray]:
    """Each object's pixels, found by painting it. This spoils the light, colours and sensor until the next reset."""
    model, masks = cell.model, []
    room.Lamp().apply(model)
    cell.sensor = None
    roots = model.body_rootid[model.geom_bodyid[cell.objects]]
    model.geom_rgba[cell.objects, :3] = 0
    dark = cell.render(camera).astype(int)
    for root in np.unique(roots):
        model.geom_rgba[cell.objects, :3] = (roots == root)[:, None]
        masks.append((cell.render(camera) - dark).max(axis=-1) > 50)
    return masks


@cache
def _cell(task: str) -> tuple[Cell, Task]:
    loaded = load_task(task)
    return Cell(shipped_robot_for(loaded), loaded.scene), loaded


def _examine(operator: str, job: _Job) -> tuple[bool, bool]:
    cell, task = _cell(job.task)
    cell.perturbation = Perturbation.parse(job.condition)
    run = Lockstep(cell, job.seed)
    visible = job.view and is_visible(cell, task.cameras[0])
    return job.solve and any(cell.succeeded for _ in run.demonstrate(task.time_limit, operator)), visible
