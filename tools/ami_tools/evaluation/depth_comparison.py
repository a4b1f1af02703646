"""`ami depth eval`: several depth models' errors, on the same simulated and recorded images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ami_core.episodes.task import load_task
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_tools.common.progress import track
from ami_tools.data.samples.rgbd import no_frames, read_groups
from ami_tools.evaluation import depth_errors
from ami_tools.evaluation.trials.text import to_columns

MAX_FRAMES = 300
"""About this many frames of each dataset are evaluated."""


def compare(
    models: Sequence[Path], data: Sequence[Path], task: str, episodes: int, provider: str
) -> list[dict[str, Any]]:
    """One row for each model under each condition: a simulated light, or one of the datasets."""
    opened = {str(folder): DepthModel(DepthBundle.open(folder), provider) for folder in models}
    size, conditions = max(model.bundle.manifest.size for model in opened.values()), {}
    for path in data:
        groups = read_groups([path], size, MAX_FRAMES, with_depth=True, training=False)
        if not (frames := [frame for group in groups for frame in group]):
            raise no_frames([path])
        conditions[str(path)] = frames
    if episodes:
        lights = depth_errors.simulated(load_task(task), episodes, size)
        conditions = dict(track(lights, "Rendering", len(depth_errors.LIGHTS))) | conditions
    return [
        {"model": model, "condition": name, "frames": len(frames), **errors._asdict()}
        for name, frames in track(conditions.items(), "Estimating", len(conditions))
        for model, errors in depth_errors.score(opened, frames).items()
    ]


def tabulate(rows: list[dict[str, Any]]) -> str:
    grid = [["images", "frames", "model", "AbsRel", "within 25%"]]
    grid += [[r["condition"], r["frames"], r["model"], f"{r['abs_rel']:.3f}", f"{r['within_25']:.1%}"] for r in rows]
    return to_columns(grid)
