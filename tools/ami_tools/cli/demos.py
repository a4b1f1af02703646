"""`ami demos`: scripted demonstrations in simulation."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ami_tools.cli.common import AsJson, Level, Workers, report, require_runtime


def demos(
    task: Annotated[str, Argument(help="A shipped task's name, a task file, metaworld/NAME, or pusht.")],
    out: Annotated[Path, Option(help="The folder for the recordings.")],
    episodes: Annotated[int, Option(min=1, help="How many to record.")] = 400,
    seed: Annotated[int, Option(help="The first episode's seed. Seeds from 10000 are kept for reporting.")] = 0,
    robot: Annotated[str, Option(help="A simulated robot's name or file.")] = "sim",
    operator: Annotated[
        str, Option(help="The script that drives: ideal, or human, which adds delay, tremor, pauses and misses.")
    ] = "ideal",
    depth: Annotated[bool, Option("--depth", help="Record true depth too, as a depth camera would.")] = False,
    perturb: Annotated[str, Option(help="Factors to change, with commas between them: for few-shot training.")] = "",
    level: Level = "hard",
    source: Annotated[Path | None, Option("--from", help="For pusht: Diffusion Policy's zarr.")] = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Record scripted demonstrations in simulation.

    Example: ami demos unplug_charger --episodes 400 --out runs/demos
    """
    require_runtime()
    from ami_tools.evaluation.demonstrations import record_demonstrations

    counts = record_demonstrations(
        task,
        out,
        episodes=episodes,
        seed=seed,
        robot=robot,
        operator=operator,
        depth=depth,
        perturb=perturb,
        level=level,
        source=source,
        workers=workers,
    )
    successes = f" ({counts['successes']} successful)" if "successes" in counts else ""
    report(counts, f"Wrote {counts['episodes']} episodes{successes} and {counts['frames']} frames to {out}.", as_json)
