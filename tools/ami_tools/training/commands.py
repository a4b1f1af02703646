"""Train, distil, teach the judge and export, as the command line and the Python API offer them.

Importing torch takes seconds, so each function does it only once its arguments have been checked.
"""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming, publishing_folder
from ami_core.policy.bundle import Bundle
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.formats.rollouts import RolloutDataset
from ami_tools.training.settings.presets import Overrides, resolve, resolve_distilling, resolve_fine_tuning

AnyPath = str | Path


class TrainingResult(NamedTuple):
    checkpoint: Path
    final_loss: float
    """The mean training loss near the end of the last stage."""
    validation_loss: float | None
    """The final loss on the held-out episodes, if there are any."""


class ExportResult(NamedTuple):
    bundle: Path
    max_error: float
    """The largest difference between the ONNX graph's actions and torch's, on observations from the dataset."""
    forms: list[dict[str, Any]]
    """With `optimise`, each form that was tried: its name (`form`), `ms`, `errors`, and whether it was `kept`."""


def train(
    datasets: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    method: str | None = None,
    preset: str | None = None,
    recipe: str | None = None,
    settings: Overrides | None = None,
    depth: str | None = None,
    fine_tune_from: AnyPath | None = None,
    reuse: AnyPath | None = None,
    resume: bool = False,
    map_file: AnyPath | None = None,
) -> TrainingResult:
    """Train a diffusion policy, or fine-tune one, as `ami train` does.

    Args:
        datasets: One dataset or several, in any format that `ami data` reads.
        out: A new or empty folder for the checkpoint.
        method: `dp`, `invariant`, `ami-hard`, or by default `ami-soft`.
        preset: The model's size and schedule: `debug`, `cnn`, `gpu`, `state`, or by default `cpu`.
        recipe: The augmentations: `plain`, `standard`, or by default `robust`.
        settings: Changes to the preset and the recipe, by the names of `--set`, such as `{"horizon": 16}`.
        depth: Adds a depth channel: `sensor`, a depth bundle, or a Depth Anything hub name or folder.
        fine_tune_from: A checkpoint to fine-tune. Its method, preset, recipe and depth are kept.
        reuse: A checkpoint from which to copy the stages that would come out the same.
        resume: Continue the run in `out`, if there is one.
        map_file: A YAML file that says what a foreign dataset's streams are.

    Raises:
        AmiError: An argument, a dataset or the folder cannot be used. The message names the fix.
    """
    choices = (preset or "cpu", method or "ami-soft", settings or (), recipe or "robust")
    if not fine_tune_from:
        resolved = resolve(*choices)
    elif method or preset or recipe or depth or reuse:
        raise AmiError(
            "--from keeps the checkpoint's method, preset, recipe and depth. Leave those options and --reuse out."
        )
    opened = open_training_data(datasets, map_file)
    from ami_tools.training.checkpoint import Checkpoint
    from ami_tools.training.train import run_training

    parent, reused = (Checkpoint.open(Path(folder)) if folder else None for folder in (fine_tune_from, reuse))
    if parent:
        if parent.run.distilled:
            raise AmiError(
                f"{fine_tune_from} is distilled, and would lose that. Fine-tune its teacher, and distil again."
            )
        resolved = resolve_fine_tuning(parent.run.settings, settings or ())
    elif rate := opened[0].policy_rate:
        resolved = resolve(*choices, rate)
    last = run_training(opened, resolved, Path(out), resume, depth, parent, reused)
    return TrainingResult(Path(out), last["loss"], last.get("validation_loss"))


def distill(
    checkpoint: AnyPath,
    datasets: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    steps: int = 1,
    settings: Overrides | None = None,
    resume: bool = False,
    map_file: AnyPath | None = None,
) -> TrainingResult:
    """Distil a trained policy into a student with fewer denoising steps and one encoder, as `ami distill` does.

    Args:
        checkpoint: The teacher.
        datasets: The datasets that it was trained on.
        out: A new or empty folder for the student's checkpoint.
        steps: The student's denoising steps.
        settings: Changes to `distill_steps`, `cached_batch_size` or the optimiser's settings.
        resume: Continue the run in `out`, if there is one.
        map_file: A YAML file that says what a foreign dataset's streams are.
    """
    from ami_tools.training.checkpoint import Checkpoint
    from ami_tools.training.train import run_training

    teacher = Checkpoint.open(Path(checkpoint))
    resolved = resolve_distilling(teacher.run.settings, steps, settings or ())
    last = run_training(
        open_training_data(datasets, map_file), resolved, Path(out), resume, parent=teacher, distil=True
    )
    return TrainingResult(Path(out), last["loss"], last.get("validation_loss"))


def teach_judge(checkpoint: Path, datasets: Sequence[Path], out: Path, map_file: Path | None) -> None:
    """Copy a checkpoint with its judge fitted anew, as `ami judge` does."""
    opened = open_datasets(datasets, map_file, rollouts=True)
    rollouts = [each for each in opened if isinstance(each, RolloutDataset)]
    if not (recordings := [each for each in opened if each not in rollouts]):
        raise AmiError("these are only roll-outs. Give the demonstrations that the policy was trained on too.")
    from ami_tools.training.batches.samples import Batches
    from ami_tools.training.checkpoint import JUDGE, Checkpoint
    from ami_tools.training.judging import LEAST_EPISODES, fit_judge
    from ami_tools.training.loop.device import accelerator_for
    from ami_tools.training.train import prepare_samples

    trained = Checkpoint.open(checkpoint)
    settings = trained.run.settings
    if out.resolve().is_relative_to(trained.folder.resolve()):
        raise AmiError(f"{out} is inside the checkpoint that would be copied to it. Choose another --out.")
    with publishing_folder(out) as folder:
        shutil.copytree(trained.folder, folder, ignore=shutil.ignore_patterns(f"{JUDGE}.*"), dirs_exist_ok=True)
        copy = Checkpoint(folder, trained.run)
        batches = Batches.of(prepare_samples(recordings, settings.data, None, trained)[0], settings)
        fit_judge(copy, batches, recordings, accelerator_for(settings.optimiser), rollouts)
        if copy.judge()[0] is None:
            raise AmiError(f"a judge needs {LEAST_EPISODES} whole, successful demonstrations whose end it can find.")


def export(
    checkpoint: AnyPath, out: AnyPath, *, overwrite: bool = False, snapshots: bool = False, optimise: bool = False
) -> ExportResult:
    """Export a checkpoint as a bundle, as `ami export` does. Nothing is written unless ONNX agrees with torch.

    Args:
        checkpoint: The folder that `train` or `distill` wrote.
        out: The bundle's folder.
        overwrite: Replace the bundle in `out`.
        snapshots: For a fine-tuned checkpoint, write one bundle for each snapshot, as `out/step_NNNNN`.
        optimise: Add the form that is fastest on this CPU, such as int8, among those that give the same chunks.
    """
    from ami_tools.training.checkpoint import Checkpoint
    from ami_tools.training.export.bundles import example_feeds, export_bundle
    from ami_tools.training.export.optimise import optimise_bundle

    opened, out, forms = Checkpoint.open(Path(checkpoint)), Path(out), []
    if snapshots and (optimise or not opened.run.snapshots):
        raise AmiError("--snapshots needs a checkpoint that 'ami train --from' wrote, and no --optimise.")
    folders: dict[int | None, Path] = {step: out / f"step_{step:05d}" for step in opened.run.snapshots if snapshots}
    with claiming(out) if snapshots or optimise else nullcontext():  # These write to it more than once.
        error = max(export_bundle(opened, folder, overwrite, step) for step, folder in (folders or {None: out}).items())
        if optimise:
            bundle = Bundle.open(out)
            forms = optimise_bundle(bundle, example_feeds(opened, bundle.contract))
    return ExportResult(out, error, forms)


def warm_up(folder: Path) -> str:
    """Load a bundle once, which builds and caches its TensorRT engines, and return the provider that runs it."""
    bundle = Bundle.open(folder)
    provider = OnnxPolicy(bundle).provider
    DepthModel.of(bundle)
    return provider


def open_training_data(datasets: AnyPath | Sequence[AnyPath], map_file: AnyPath | None) -> Sequence[Dataset]:
    paths = [datasets] if isinstance(datasets, AnyPath) else datasets
    if not paths:
        raise AmiError("there is no dataset to train on. Give at least one.")
    return open_datasets(list(map(Path, paths)), Path(map_file) if map_file else None)
