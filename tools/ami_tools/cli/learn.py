"""The commands that learn a policy: in one go, or by training, distilling and exporting in turn."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ami_core.common.errors import AmiError
from ami_tools.cli.common import AsJson, Changes, MapFile, Preset, report, require_learning, require_runtime

Resume = Annotated[bool, Option("--resume", help="Continue the run in --out, if there is one.")]
Datasets = Annotated[list[Path], Argument(help="Datasets in any format that 'ami data' reads.")]
Depth = Annotated[
    str | None, Option(help="Add depth: a Depth Anything hub name or folder, a depth bundle, or 'sensor'.")
]


def learn(
    datasets: Datasets,
    out: Annotated[Path, Option(help="The bundle's folder. The checkpoints go beside it, in OUT_training.")],
    minutes: Annotated[float | None, Option(help="Shorten the training, to end after about this long.")] = None,
    depth: Depth = None,
    changes: Changes = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Turn demonstrations into a bundle, with a page on how good it is. Repeat the command to resume it.

    Example: ami learn runs/demos --out runs/unplug --minutes 30
    """
    require_learning()
    from ami_tools.learn import command

    learnt = command.learn(datasets, out, minutes=minutes, settings=changes, depth=depth, map_file=map_file)
    lines = [f"Wrote {out}. Read {learnt.page} before you run it."]
    lines += [f"The demonstrations never varied {name}." for name in learnt.never_varied]
    lines += ["More demonstrations would probably help."] * learnt.more_data_helps
    result = {key: str(value) if isinstance(value, Path) else value for key, value in learnt._asdict().items()}
    report(result, "\n".join(lines), as_json)


def train(
    datasets: Datasets,
    out: Annotated[Path, Option(help="The checkpoint's folder.")],
    method: Annotated[str | None, Option(help="dp, invariant, ami-hard, or by default ami-soft.")] = None,
    preset: Preset = None,
    recipe: Annotated[str | None, Option(help="The augmentations: plain, standard, or by default robust.")] = None,
    depth: Depth = None,
    parent: Annotated[Path | None, Option("--from", help="Fine-tune this checkpoint's policy on the datasets.")] = None,
    reuse: Annotated[
        Path | None, Option(help="Copy the stages that would come out the same from this checkpoint.")
    ] = None,
    changes: Changes = None,
    resume: Resume = False,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Train a diffusion policy with AMI (Adaptive Mixing of non-Invariant information), or a baseline.

    Example: ami train runs/demos --out runs/unplug
    """
    require_learning()
    from ami_tools.training import commands

    trained = commands.train(
        datasets,
        out,
        method=method,
        preset=preset,
        recipe=recipe,
        settings=changes,
        depth=depth,
        fine_tune_from=parent,
        reuse=reuse,
        resume=resume,
        map_file=map_file,
    )
    _report_training(out, trained._asdict(), as_json)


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
    """Distil a policy into a faster one, with one or two denoising steps and one encoder.

    Example: ami distill runs/unplug runs/demos --out runs/unplug_fast
    """
    require_learning()
    from ami_tools.training import commands

    trained = commands.distill(
        checkpoint, datasets, out, steps=steps, settings=changes, resume=resume, map_file=map_file
    )
    _report_training(out, trained._asdict(), as_json)


def judge(
    checkpoint: Annotated[Path, Argument(help="The --out of 'ami train' or 'ami distill'.")],
    datasets: Annotated[list[Path], Argument(help="Its demonstrations, and any failures, corrections and roll-outs.")],
    out: Annotated[Path, Option(help="The new checkpoint, which holds the same policy.")],
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Teach a policy's judge again, also from roll-outs that are labelled as a success or a failure.

    Example: ami judge runs/unplug runs/demos runs/trial/rollouts --out runs/unplug_judged
    """
    require_learning()
    from ami_tools.training import commands

    commands.teach_judge(checkpoint, datasets, out, map_file)
    report({"checkpoint": str(out)}, f"Wrote {out}. Next: ami export", as_json)


def _report_training(out: Path, result: dict[str, Any], as_json: bool) -> None:
    if os.environ.get("RANK", "0") == "0":  # Under torchrun, one process reports.
        summary = f"Trained {out}; its loss curves are in {out / 'losses.png'}. Next: ami export"
        report(result | {"checkpoint": str(out)}, summary, as_json)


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
    from ami_core.policy.bundle import MANIFEST
    from ami_tools.training import commands

    result: dict[str, Any] = {"bundle": str(out or checkpoint)}
    lines = []
    if out is not None:
        if snapshots and warm:
            raise AmiError("--snapshots writes several bundles, and --warm takes one. Leave --warm out.")
        require_learning()
        exported = commands.export(checkpoint, out, overwrite=overwrite, snapshots=snapshots, optimise=optimise)
        result |= {"max_error": exported.max_error} | ({"forms": exported.forms} if optimise else {})
        lines += [f"Wrote {out}, within {exported.max_error:.1e} of torch.", *map(_describe_form, exported.forms)]
    elif optimise or not (warm and (checkpoint / MANIFEST).is_file()):
        raise AmiError("give --out, the folder for the bundle. Only --warm on a bundle needs none.")
    if warm:
        result["provider"] = provider = commands.warm_up(out or checkpoint)
        built = provider == "tensorrt"
        lines.append("Its TensorRT engine is cached." if built else f"No engine was built: it runs on {provider} here.")
    report(result, "\n".join(lines), as_json)


def _describe_form(form: dict[str, Any]) -> str:
    errors = ", ".join(f"{error:.2g} {unit}" for unit, error in form["errors"].items())
    return f"{form['form']:14} {form['ms']:7.2f} ms, off by at most {errors}{': kept' * form['kept']}"
