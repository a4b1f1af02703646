"""`ami trials`: which change in the scene breaks a policy, and whether one policy is really better."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ami_tools.cli.common import AsJson, Provider, Workers, require_extra, require_runtime
from ami_tools.cli.common import report as say_result

app = Typer(
    help="Measure policies under perturbations.\n\nExample: ami trials run models/unplug_charger --task unplug_charger",
    no_args_is_help=True,
)


@app.command()
def run(
    bundles: Annotated[list[Path], Argument(help="The policies to compare: bundles, or policy files.")],
    task: Annotated[
        str | None, Option(help="A shipped task's name, a task file, metaworld/NAME, pusht, or FILE.py:CLASS.")
    ] = None,
    factors: Annotated[
        str | None, Option(help="With commas. By default none, the five visual factors, and all. See also: everyday.")
    ] = None,
    level: Annotated[str | None, Option(help="mild, mild,hard, or by default hard.")] = None,
    episodes: Annotated[int | None, Option(help="For each policy and condition. By default 20.")] = None,
    seed: Annotated[int | None, Option(help="The first. By default 10000; tune on lower ones.")] = None,
    textures: Annotated[Path | None, Option(help="A folder of photos for the table and the floor.")] = None,
    suite: Annotated[Path | None, Option(help="A YAML file with any of the above, and your own conditions.")] = None,
    out: Annotated[Path | None, Option(help="Keep the results here, and resume from them.")] = None,
    robot: Annotated[str, Option(help="A simulated robot's name or file.")] = "sim",
    realign: Annotated[bool, Option("--realign", help="Estimate a bumped camera mount, and undo it.")] = False,
    retries: Annotated[int, Option(help="Try again this often when the bundle's own verdict is a failure.")] = 0,
    provider: Provider = "cpu",
    workers: Workers = 0,
    ray_address: Annotated[str | None, Option(help="Run on this Ray cluster: HOST:PORT, or auto.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run policies in the simulator under each perturbation, all on the same seeds, faster than real time.

    Example: ami trials run runs/dp runs/ami --task close_box --episodes 100 --out runs/trials
    """
    require_runtime()
    if ray_address:
        require_extra("ray", "ray")
    from ami_tools.evaluation.trials.evaluate import evaluate

    result = evaluate(
        bundles,
        task,
        factors=factors,
        level=level,
        episodes=episodes,
        seed=seed,
        textures=textures,
        suite=suite,
        out=out,
        robot=robot,
        realign=realign,
        retries=retries,
        provider=provider,
        workers=workers,
        ray_address=ray_address,
    )
    summary = result.pop("summary") + (f"\nNext: ami trials report {out}" if out else "")
    say_result(result, summary, as_json)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(help="Folders of trials, simulated or real. Several are joined.")],
    out: Annotated[Path | None, Option(help="The page, ending in .html. By default report.html in the first.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write one self-contained page on some trials, with CSV and Markdown beside it.

    Example: ami trials report runs/trials
    """
    require_runtime()
    from ami_core.episodes.trials.log import Log
    from ami_tools.evaluation.trials.report import write_report

    page = out or folders[0] / "report.html"
    if page.suffix.lower() != ".html":
        page /= "report.html"
    result = write_report([Log.open(folder) for folder in folders], page)
    found = sum(row["winner"] is not None for row in result["comparisons"])
    summary = f"Wrote {page}. {found} of {len(result['comparisons'])} comparisons show a difference."
    say_result(result, summary, as_json)
