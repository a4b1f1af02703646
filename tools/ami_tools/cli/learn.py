"""The commands that train, distil and export a policy."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming
from ami_tools.cli.common import AsJson, Changes, MapFile, Preset, report, require_learning, require_runtime

if TYPE_CHECKING:
    from ami_core.policy.bundle import Bundle
    from ami_tools.training.checkpoint import Checkpoint

Resume = Annotated[bool, Option("--resume", help="Continue the run in --out, if there is one.")]


def train(
    datasets: Annotated[list[Path], Argument(help="Datasets in any format that 'ami data' reads.")],
    out: Annotated[Path, Option(help="The checkpoint's folder.")],
    method: Annotated[str | None, Option(help="dp, invariant, ami-hard, or by default ami-soft.")] = None,
    preset: Preset = None,
    recipe: Annotated[
        str | None, Option(help="plain as in the paper, standard augmentation, or by default robust.")
    ] = None,
    depth: Annotated[
        str | None, Option(help="Add depth: a Depth Anything hub name or folder, a depth bundle, or 'sensor'.")
    ] = None,
    parent: Annotated[
        Path | None, Option("--from", help="Few-shot: let this checkpoint's policy learn on from the datasets.")
    ] = None,
    reuse: Annotated[
        Path | None, Option(help="Take the stages that this checkpoint, of another method, has already trained.")
    ] = None,
    changes: Changes = None,
    resume: Resume = False,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Train a diffusion policy with AMI, or one of its baselines.

    Example: ami train runs/demos --out runs/unplug
    """
    require_learning()
    from ami_tools.data.formats import open_datasets
    from ami_tools.training.presets import resolve, resolve_tuning

    if parent and (method or preset or recipe or depth or reuse):
        raise AmiError(
            "--from keeps the checkpoint's method, preset, recipe and depth. Leave those options and --reuse out."
        )
    settings = resolve(preset or "cpu", method or "ami-soft", () if parent else changes or (), recipe or "robust")
    opened = open_datasets(datasets, map_file)
    from ami_tools.training.checkpoint import Checkpoint
    from ami_tools.training.train import train as run_training

    trained, shared = (Checkpoint.open(folder) if folder else None for folder in (parent, reuse))
    if trained and trained.run.distilled:
        raise AmiError(f"{parent} is distilled, and would lose that. Let its teacher learn on, and distil again.")
    settings = resolve_tuning(trained.run.settings, changes or ()) if trained else settings
    _report_training(out, run_training(opened, settings, out, resume, depth, trained, shared), as_json)


def distill(
    checkpoint: Annotated[Path, Argument(help="The teacher: the --out of 'ami train'.")],
    datasets: Annotated[list[Path], Argument(help="The datasets that it was trained on.")],
    out: Annotated[Path, Option(help="The student's checkpoint.")],
    steps: Annotated[int, Option(min=1, max=2, help="The student's denoising steps.")] = 1,
    changes: Changes = None,
    resume: Resume = False,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Teach a policy to do its denoising in one or two steps, and an AMI policy to do with one encoder.

    Example: ami distill runs/unplug runs/demos --out runs/unplug_fast
    """
    require_learning()
    from ami_tools.data.formats import open_datasets
    from ami_tools.training.checkpoint import Checkpoint
    from ami_tools.training.presets import resolve_distilling
    from ami_tools.training.train import train as run_training

    teacher = Checkpoint.open(checkpoint)
    settings = resolve_distilling(teacher.run.settings, steps, changes or ())
    last = run_training(open_datasets(datasets, map_file), settings, out, resume, parent=teacher, distil=True)
    _report_training(out, last, as_json)


def _report_training(out: Path, last: dict[str, float], as_json: bool) -> None:
    if os.environ.get("RANK", "0") == "0":  # Under torchrun, one process reports.
        result = {"checkpoint": str(out), "final_loss": last["loss"], "validation_loss": last.get("validation_loss")}
        report(result, f"Trained {out}; its loss curves are in {out / 'losses.png'}. Next: ami export", as_json)


def export(
    checkpoint: Annotated[Path, Argument(help="The --out of 'ami train'. With --warm, a bundle will do.")],
    out: Annotated[Path | None, Option(help="The bundle's folder.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the bundle in --out.")] = False,
    snapshots: Annotated[
        bool, Option("--snapshots", help="After 'ami train --from': one bundle for each snapshot, inside --out.")
    ] = False,
    optimise: Annotated[
        bool, Option("--optimise", help="For a CPU: add the fastest form, such as int8, that gives the same chunks.")
    ] = False,
    warm: Annotated[bool, Option("--warm", help="Then build this machine's TensorRT engine for it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a checkpoint into a bundle: ONNX from pixels to chunk, checked against torch.

    Example: ami export runs/unplug --out runs/unplug_bundle
    """
    require_runtime()
    from ami_core.policy.bundle import MANIFEST, Bundle
    from ami_core.policy.depth_model import DepthModel
    from ami_core.policy.onnx_policy import OnnxPolicy

    result: dict[str, Any] = {"bundle": str(out or checkpoint)}
    lines = []
    if out is not None:
        require_learning()
        from ami_tools.training.checkpoint import Checkpoint
        from ami_tools.training.export.bundles import export as run_export

        opened = Checkpoint.open(checkpoint)
        if snapshots and (warm or optimise or not opened.run.snapshots):
            raise AmiError("--snapshots needs a checkpoint that 'ami train --from' wrote, and no --warm or --optimise.")
        folders: dict[int | None, Path] = {step: out / f"step_{step:05d}" for step in opened.run.snapshots if snapshots}
        with claiming(out) if snapshots or optimise else nullcontext():  # These write to it more than once.
            errors = [run_export(opened, folder, overwrite, step) for step, folder in (folders or {None: out}).items()]
            result["max_error"] = max(errors)
            lines.append(f"Wrote {out}, within {result['max_error']:.1e} of torch.")
            if optimise:
                result["forms"] = _optimise(opened, Bundle.open(out), lines)
    elif optimise or not (warm and (checkpoint / MANIFEST).is_file()):
        raise AmiError("give --out, the folder for the bundle. Only --warm on a bundle needs none.")
    if warm:
        bundle = Bundle.open(out or checkpoint)
        result["provider"] = provider = OnnxPolicy(bundle).provider
        DepthModel.of(bundle)
        built = provider == "tensorrt"
        lines.append("Its TensorRT engine is cached." if built else f"No engine was built: it runs on {provider} here.")
    report(result, "\n".join(lines), as_json)


def _optimise(checkpoint: "Checkpoint", bundle: "Bundle", lines: list[str]) -> list[dict[str, Any]]:
    from ami_tools.training.export.bundles import example_feeds
    from ami_tools.training.export.optimise import optimise

    forms = optimise(bundle, example_feeds(checkpoint, bundle.contract))
    for form in forms:
        errors = ", ".join(f"{error:.2g} {unit}" for unit, error in form["errors"].items())
        lines.append(f"{form['form']:14} {form['ms']:7.2f} ms, off by at most {errors}{': kept' * form['kept']}")
    return forms
