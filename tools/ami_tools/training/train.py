"""`ami train`: from recordings to a checkpoint."""

from collections.abc import Container, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming, is_occupied
from ami_core.common.settings_files import write_yaml
from ami_core.policy.bundle import sha256
from ami_core.policy.depth_model import FOLDER, DepthBundle
from ami_core.policy.spaces import Spaces
from ami_core.sensors.depth.channel import SENSOR, Depth
from ami_tools.common.progress import say
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.fingerprint import content_of, fingerprint
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.batches import Batches
from ami_tools.training.checkpoint import EXAMPLES, RUN, STAGE_ONE, TUNE, Checkpoint, Run, Tensors
from ami_tools.training.curves import Curves, Point
from ami_tools.training.depth.export import find_depth_model
from ami_tools.training.loop import accelerator_for
from ami_tools.training.methods.stages import Method
from ami_tools.training.models.encoders import Encoder
from ami_tools.training.settings import Settings

EXAMPLE_COUNT = 64
"""Real observations kept with the run, on which an export is checked."""
MAX_HELD_OUT_KEYS = 1000
MAX_SKIPS_SHOWN = 10


def train(
    datasets: Sequence[Dataset],
    settings: Settings,
    out: Path,
    resume: bool,
    depth: str | None = None,
    parent: Checkpoint | None = None,
    reuse: Checkpoint | None = None,
    distil: bool = False,
) -> Point:
    """Train every stage of the method, or tune or distil a `parent`, and return the last point of the loss curve."""
    accelerator = accelerator_for(settings)
    main = accelerator.is_main_process
    with claiming(out, resumable=True) if main else nullcontext():
        if main:
            _require_usable_folder(out, resume)
        with accelerator.main_process_first():
            dataset, content = fingerprint(datasets), content_of(datasets)
        began = Checkpoint.open(out) if (out / RUN).exists() else None
        if began:
            _require_same(began, {"settings": settings, "dataset": dataset, "content": content}, "Resume with the same")
        with accelerator.main_process_first():
            spaces, depth_model = _spaces(datasets, settings, depth, parent)
            samples = SampleCache.of(datasets, spaces, settings.failures, depth_model, content)
        batches = Batches(samples, settings)
        _describe(samples, batches, accelerator)
        provenance = samples.provenance.model_copy(update={"held_out": tuple(batches.held_out[:MAX_HELD_OUT_KEYS])})
        if distil and parent:  # The student has learnt what its teacher did.
            steps = parent.run.settings.tune_steps if TUNE in parent.run.stages else parent.run.provenance.tuned_steps
            provenance = parent.run.provenance.model_copy(update={"tuned_steps": steps})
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
            _require_same(began, dict(run), "Resume with the same")
        elif not parent:
            Encoder(settings, spaces).load_pretrained(settings.pretrained)  # It may fail, so nothing is written yet.
        reused = _reusable(reuse, run) if reuse else {}
        if main:
            write_yaml(out / RUN, run)  # First of all, because --resume knows a run's folder by it.
            examples = samples.batch(np.linspace(0, len(samples) - 1, EXAMPLE_COUNT).astype(int))
            checkpoint.write(EXAMPLES, {name: torch.from_numpy(array) for name, array in examples.items()})
            if depth_model:
                depth_model.copy_to(out / FOLDER)
            for stage, contents in reused.items():
                checkpoint.write(stage, *contents)
        with closing(Curves(out, main)) as curves:
            accelerator.wait_for_everyone()
            Method(checkpoint, batches, accelerator, curves, parent).train()
    return curves.stages[run.stages[-1]][-1]


def _spaces(
    datasets: Sequence[Dataset], settings: Settings, depth: str | None, parent: Checkpoint | None
) -> tuple[Spaces, DepthBundle | None]:
    first = first_episode(datasets, settings.failures)
    if parent:
        return parent.run.spaces, parent.depth
    if depth is None or depth.lower() == SENSOR:
        return settings.spaces(first, Depth(cameras=()) if depth else None), None
    model = find_depth_model(depth, settings.image_size)
    return settings.spaces(
        first, Depth(cameras=(), model=model.manifest.name, sha256=model.manifest.model_sha256)
    ), model


def _reusable(other: Checkpoint, run: Run) -> dict[str, tuple[Tensors, Any]]:
    """The stages that would come out the same. At least the warm start must."""
    mine, theirs = run.settings, other.run.settings
    _require_same(other, dict(run), "--reuse needs the same", Settings.model_fields.keys() - mine.behind("warm").keys())
    same = [stage for stage in STAGE_ONE if stage in run.stages and mine.behind(stage) == theirs.behind(stage)]
    return {stage: other.read(stage) for stage in same if other.path(stage).exists()}


def _require_usable_folder(out: Path, resume: bool) -> None:
    if not (out / RUN).exists():
        if is_occupied(out):
            raise AmiError(f"{out} exists and is not a training run. Choose a new or empty folder for --out.")
    elif not resume:
        raise AmiError(f"{out} already holds a training run. Add --resume to continue it, or choose another --out.")


def _require_same(other: Checkpoint, run: dict[str, Any], advice: str, but: Container[str] = ()) -> None:
    """`run` has any of a Run's fields, and at least its settings."""
    before, now = other.run.settings.model_dump(), run["settings"].model_dump()
    changed = [f"{n} was {before[n]} and is now {now[n]}" for n in now if before[n] != now[n] and n not in but]
    if changed:
        raise AmiError(f"{other.folder} began with other settings: {'; '.join(changed)}. {advice} options.")
    if (spaces := run.get("spaces")) and spaces.raw and (raw := other.run.spaces.raw) and not raw.columns:
        unnamed = spaces.raw.model_copy(update={"columns": {}})  # Version 0.1 kept no names.
        run = run | {"spaces": spaces.model_copy(update={"raw": unnamed})}
    parts = {"dataset": "recordings", "spaces": "cameras or depth", "parent": "weights"}
    for name, what in (parts | ({"content": "recordings"} if other.run.content else {})).items():
        if name in run and run[name] != getattr(other.run, name):
            raise AmiError(f"{other.folder} began on other {what}. {advice} ones, or choose another folder.")


def _describe(samples: SampleCache, batches: Batches, accelerator: Accelerator) -> None:
    if not accelerator.is_main_process:
        return
    processes = f" in {accelerator.num_processes} processes" if accelerator.num_processes > 1 else ""
    for reason in samples.skipped[:MAX_SKIPS_SHOWN]:
        say(f"Left out: {reason}")
    held_out = len(np.unique(samples.episode[batches.validation_rows]))
    say(
        f"{len(samples)} samples from {samples.provenance.episodes} episodes ({held_out} held out for validation, "
        f"{len(samples.skipped)} more left out), on {accelerator.device}{processes}, "
        f"mixed precision: {accelerator.mixed_precision}."
    )
