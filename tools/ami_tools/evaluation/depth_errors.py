"""`ami depth eval`: how far a model's depth is from the true one, once each frame's scale and shift are fitted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ami_core.episodes.task import FIRST_REPORTING_SEED, Task
from ami_core.policy.depth_model import DepthModel
from ami_core.sensors.calibration import load_mask
from ami_core.sensors.images import View
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.perturbations import Perturbation
from ami_sim.tasks import shipped_robot_for
from ami_tools.data.samples.rgbd import Rgbd

LIGHTS = {
    "normal light": Perturbation(),
    "lighting (mild)": Perturbation(("lighting",), "mild"),
    "lighting (hard)": Perturbation(("lighting",), "hard"),
}
PLANE = "the best plane"
FRAME_RATE = 1
NEAR_ENOUGH = 1.25


class Errors(NamedTuple):
    abs_rel: float
    """The mean of |estimate − truth| / truth."""
    within_25: float
    """The share of pixels within a factor of 1.25, which papers call δ₁."""


def aligned_errors(features: Sequence[np.ndarray], frame: Rgbd) -> Errors | None:
    """The errors of the least-squares fit of `features` and a constant to the true inverse depth, if there is any."""
    assert frame.metres is not None
    known = frame.valid & np.isfinite(frame.metres)
    if not known.any():
        return None
    truth, basis = frame.metres[known].astype(float), np.column_stack([*(f[known] for f in features), known[known]])
    inverse = basis @ np.linalg.lstsq(np.nan_to_num(basis).astype(float), 1 / truth, rcond=None)[0]
    estimate = 1 / np.fmax(inverse, 1 / truth.max())
    ratio = np.maximum(estimate / truth, truth / estimate)
    return Errors(float(np.mean(np.abs(estimate - truth) / truth)), float(np.mean(ratio < NEAR_ENOUGH)))


def score(models: dict[str, DepthModel], frames: Sequence[Rgbd]) -> dict[str, Errors]:
    """Each model's mean errors over the frames. The baseline is a plane that is fitted to each frame's true depth."""
    found: dict[str, list[Errors | None]] = {name: [] for name in (*models, PLANE)}
    for frame in frames:
        for name, model in models.items():
            found[name].append(aligned_errors([model.estimate(frame.image)], frame))
        found[PLANE].append(aligned_errors(list(np.indices(frame.valid.shape)), frame))
    kept = {name: list(filter(None, rows)) for name, rows in found.items()}
    return {name: Errors(*np.mean(rows, axis=0).tolist()) for name, rows in kept.items() if rows}


def simulated(task: Task, episodes: int, size: int) -> Iterator[tuple[str, list[Rgbd]]]:
    """The same views of the expert's episodes, on seeds that no training saw, in each light."""
    cell, camera = Cell(shipped_robot_for(task), task.scene), task.cameras[0]
    view = View(lens=cell.cameras[camera].lens, mask=load_mask(cell.robot.camera(camera))).at_size(size, size)
    for name, perturbation in LIGHTS.items():
        cell.perturbation, frames = perturbation, []
        for seed in range(FIRST_REPORTING_SEED, FIRST_REPORTING_SEED + episodes):
            for _ in Lockstep(cell, seed).demonstrate(task.time_limit):
                if cell.due(FRAME_RATE):
                    frames.append(Rgbd.of(view, cell.render(camera), cell.render_depth(camera)))
        yield name, frames
