"""One training run, from datasets to a checkpoint."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import cast

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from ami_core.common.errors import AmiError, warn
from ami_core.common.outputs import claiming, is_occupied
from ami_core.common.settings_files import write_yaml
from ami_core.policy.bundle import sha256
from ami_core.policy.depth_model import FOLDER, DepthBundle
from ami_core.policy.spaces import Spaces
from ami_core.sensors.depth.channel import SENSOR, Depth
from ami_tools.common.progress import say
from ami_tools.data.episodes.findings import report_left_out
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.fingerprint import content_of, fingerprint
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.batches.grasps import require_landmarks
from ami_tools.training.batches.samples import Batches
from ami_tools.training.checkpoint import EXAMPLES, MONITOR, RUN, Checkpoint, Run
from ami_tools.training.depth.export import find_depth_model
from ami_tools.training.judging import fit_judge
from ami_tools.training.loop.curves import LossCurves, LossPoint
from ami_tools.training.loop.device import accelerator_for
from ami_tools.training.loop.trainer import Trainer, seed_for
from ami_tools.training.methods import METHODS
from ami_tools.training.methods.base import Method
from ami_tools.training.models.encoders import Encoder
from ami_tools.training.models.scene_monitor import NoveltyScorer
from ami_tools.training.settings import Settings
from ami_tools.training.settings.groups import DataSettings

EXAMPLE_COUNT = 64
"""Real observations kept with the run, on which an export is checked."""
MAX_HELD_OUT_KEYS = 1000
MAX_REFERENCE_STARTS = 200
RAW_VECTORS = (
    "these are raw vectors, so no robot will run this policy, only an environment or your own program. For a robot, "
    "say with --map which columns of a LeRobot dataset are its arm: see docs/datasets.md."
)


def run_training(
    datasets: Sequence[Dataset],
    settings: Settings,
    out: Path,
    resume: bool,
    depth: str | None = None,
    parent: Checkpoint | None = None,
    reuse: Checkpoint | None = None,
    distil: bool = False,
) -> LossPoint:
    """Train every stage of the method, or fine-tune or distil `parent`. Return the loss curve's last point."""
    accelerator = accelerator_for(settings.optimiser)
    main = accelerator.is_main_process
    with claiming(out, resumable=True) if main else nullcontext():
        if main:
            _require_usable_folder(out, resume)
        with accelerator.main_process_first():
            dataset, content = fingerprint(datasets), content_of(datasets)
        began = Checkpoint.open(out) if (out / RUN).exists() else None
        if began:
            began.require_same({"settings": settings, "dataset": dataset, "content": content}, "Resume with the same")
        with accelerator.main_process_first():
            samples, depth_model = prepare_samples(datasets, settings.data, depth, parent, content)
        spaces = samples.spaces
        if settings.model.landmarks and not parent:
            require_landmarks(samples, settings)
        batches = Batches.of(samples, settings)
        _describe(samples, batches, accelerator)
        provenance = samples.provenance.model_copy(update={"held_out": tuple(batches.held_out[:MAX_HELD_OUT_KEYS])})
        if distil and parent:  # The student inherits what its teacher was trained on.
            provenance = parent.run.policy_provenance()
        weights = parent and parent.policy() and sha256(parent.path(parent.run.stages[-1]))
        run = Run(
            settings=settings,
            spaces=spaces,
            provenance=provenance,
            dataset=dataset,
            content=content,
            parent=weights,
            distilled=distil,
        )
        checkpoint = Checkpoint(out, run)
        if began:
            began.require_same(dict(run), "Resume with the same")
        elif not parent:  # Loading may fail, and must do so before anything is written.
            Encoder(settings.model, spaces).load_pretrained(settings.model.pretrained)
        reused = reuse.reusable_stages(run) if reuse else {}
        if main:
            write_yaml(out / RUN, run)  # First of all, because --resume knows a run's folder by it.
            examples = samples.batch(np.linspace(0, len(samples) - 1, EXAMPLE_COUNT).astype(int))
            checkpoint.write(EXAMPLES, {name: torch.from_numpy(array) for name, array in examples.items()})
            if depth_model:
                depth_model.copy_to(out / FOLDER)
            for stage, contents in reused.items():
                checkpoint.write(stage, *contents)
        with closing(LossCurves(out, main)) as curves:
            accelerator.wait_for_everyone()
            if main and spaces.cameras and not checkpoint.path(MONITOR).exists():
                _fit_monitors(checkpoint, batches, parent)
            _train_stages(METHODS[run.stages[-1]](checkpoint, batches, accelerator, parent), curves)
        fit_judge(checkpoint, batches, datasets, accelerator)
    return curves.stages[run.stages[-1]][-1]


def prepare_samples(
    datasets: Sequence[Dataset],
    settings: DataSettings,
    depth: str | None,
    parent: Checkpoint | None = None,
    content: str | None = None,
) -> tuple[SampleCache, DepthBundle | None]:
    """The cached samples of a run, and its depth model. `content` is the datasets' `content_of`, if it is known."""
    spaces, depth_model = _spaces(datasets, settings, depth, parent)
    if spaces.raw and not parent:
        warn(RAW_VECTORS)
    return SampleCache.of(datasets, spaces, settings.failures, depth_model, content), depth_model


def _train_stages(method: Method, curves: LossCurves) -> None:
    """Train each stage that has not finished yet."""
    checkpoint, accelerator = method.checkpoint, method.accelerator
    for stage in checkpoint.run.stages:
        if checkpoint.path(stage).exists():
            curves.extend(stage, checkpoint.read(stage)[1])
        else:
            optimiser = method.settings.optimiser_in(stage)
            torch.manual_seed(seed_for(optimiser.seed, stage))
            snapshots = checkpoint.run.snapshots
            Trainer(stage, *method.plan(stage), optimiser, checkpoint, accelerator, curves, snapshots).fit()
            accelerator.wait_for_everyone()
        last = curves.stages[stage][-1]
        say(f"{stage}: " + ", ".join(f"{key.replace('_', ' ')} {value:.5g}" for key, value in last.items()))
        curves.draw()


def _fit_monitors(checkpoint: Checkpoint, batches: Batches, parent: Checkpoint | None) -> None:
    """A student keeps its teacher's scene monitors, and fine-tuning adds the new images to its parent's."""
    samples, cameras = batches.samples, checkpoint.run.spaces.cameras
    held_out = np.setdiff1d(np.arange(len(samples)), batches.training_rows)
    starts = np.unique(samples.episode, return_index=True)[1][:MAX_REFERENCE_STARTS]

    def images(camera: str, rows: np.ndarray) -> Iterator[Tensor]:
        for piece in batches.split(rows):
            yield torch.from_numpy(samples.batch(piece)[f"image_{camera}"][:, -1, ..., :3]).float()

    monitors = parent.monitors() if parent else nn.ModuleList(map(NoveltyScorer, cameras.values()))
    for camera, monitor in zip(() if checkpoint.run.distilled else cameras, monitors, strict=False):
        cast(NoveltyScorer, monitor).fit(*(images(camera, rows) for rows in (batches.training_rows, held_out, starts)))
    if monitors:
        checkpoint.write(MONITOR, monitors.state_dict())


def _spaces(
    datasets: Sequence[Dataset], settings: DataSettings, depth: str | None, parent: Checkpoint | None
) -> tuple[Spaces, DepthBundle | None]:
    first = first_episode(datasets, settings.failures)
    if parent:
        return parent.run.spaces, parent.depth
    if depth is None or depth.lower() == SENSOR:
        return settings.spaces(first, Depth(cameras=()) if depth else None), None
    model = find_depth_model(depth, settings.image_size)
    estimated = Depth(cameras=(), model=model.manifest.name, sha256=model.manifest.model_sha256)
    return settings.spaces(first, estimated), model


def _require_usable_folder(out: Path, resume: bool) -> None:
    if not (out / RUN).exists():
        if is_occupied(out):
            raise AmiError(f"{out} exists and is not a training run. Choose a new or empty folder for --out.")
    elif not resume:
        raise AmiError(f"{out} already holds a training run. Add --resume to continue it, or choose another --out.")


def _describe(samples: SampleCache, batches: Batches, accelerator: Accelerator) -> None:
    if not accelerator.is_main_process:
        return
    processes = f" in {accelerator.num_processes} processes" if accelerator.num_processes > 1 else ""
    report_left_out(samples.skipped)
    held_out = len(np.unique(samples.episode[batches.validation_rows]))
    say(
        f"{len(samples)} samples from {samples.provenance.episodes} episodes ({held_out} held out for validation, "
        f"{len(samples.skipped)} more left out), on {accelerator.device}{processes}, "
        f"mixed precision: {accelerator.mixed_precision}."
    )
