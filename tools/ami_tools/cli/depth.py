"""`ami depth`: models that estimate depth from a colour image."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ami_tools.cli.common import AsJson, Provider, report, require_learning, require_runtime

DEFAULT_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"

app = Typer(help="Make and evaluate depth models.\n\nExample: ami depth export --out runs/depth", no_args_is_help=True)


@app.command()
def export(
    out: Annotated[Path, Option(help="The depth bundle's folder.")],
    model: Annotated[
        str, Argument(help="A transformers Depth Anything checkpoint: a hub name or a folder.")
    ] = DEFAULT_MODEL,
    size: Annotated[int, Option(help="The side of the image that it works on: a multiple of 14.")] = 224,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the bundle in --out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a Depth Anything checkpoint into a depth bundle, checked against transformers.

    Example: ami depth export depth-anything/Depth-Anything-V2-Small-hf --size 224 --out runs/depth
    """
    require_learning()
    from ami_tools.training.depth.export import export_depth_model

    error = export_depth_model(model, size, out, overwrite)
    report({"bundle": str(out), "max_error": error}, f"Wrote {out}, within {error:.1e} of transformers.", as_json)


@app.command()
def fit(
    data: Annotated[list[Path], Argument(help="Recordings with depth, or folders of pairs. A student needs no depth.")],
    out: Annotated[Path, Option(help="The depth bundle's folder.")],
    teacher: Annotated[str | None, Option(help="Distil this depth bundle or checkpoint into a small student.")] = None,
    size: Annotated[int, Option(help="The side of its images: a multiple of 14, or of 16 for a student.")] = 112,
    steps: Annotated[int, Option(min=1, max=10_000_000, help="The number of optimiser steps.")] = 2000,
    frames: Annotated[int, Option(min=1, max=1_000_000, help="About how many images to use.")] = 3000,
    backbone: Annotated[
        str, Option(help="Without --teacher: a DINOv2's hub name or folder.")
    ] = "facebook/dinov2-small",
    resume: Annotated[bool, Option("--resume", help="Continue the fit in --out, if there is one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train Depth Anything's architecture on measured depth or, with --teacher, distil a fast student.

    Example: ami depth fit runs/demos --teacher depth-anything/Depth-Anything-V2-Small-hf --out runs/student
    """
    require_learning()
    from ami_tools.training.depth.fit import Fit
    from ami_tools.training.depth.fit import fit as run_fit

    result = run_fit(data, out, Fit(size=size, steps=steps, frames=frames, teacher=teacher, backbone=backbone), resume)
    report({"bundle": str(out)} | result, f"Wrote {out}. Next: ami depth eval {out}", as_json)


@app.command("eval")
def evaluate(
    models: Annotated[list[Path], Argument(help="Depth bundles.")],
    data: Annotated[
        list[Path] | None, Option(help="Also on these: recordings with depth, or a folder of pairs.")
    ] = None,
    task: Annotated[str, Option(help="The simulated task whose views are used.")] = "open_ricecooker",
    episodes: Annotated[int, Option(min=0, max=1000, help="Simulated episodes in each light.")] = 20,
    provider: Provider = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure depth models against true depth, in normal and in changed light, and on your own pairs.

    Example: ami depth eval models/depth_student --data my_pairs
    """
    require_runtime()
    from ami_tools.evaluation.depth_comparison import compare, tabulate

    rows = compare(models, data or (), task, episodes, provider)
    report({"errors": rows}, tabulate(rows), as_json)
