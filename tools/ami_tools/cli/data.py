"""`ami data`: look at a dataset, or write it in another format."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ami_core.common.errors import AmiError, UnknownName
from ami_tools.cli.common import AsJson, Changes, MapFile, Preset, report, require_learning, require_runtime
from ami_tools.common.progress import say

app = Typer(help="Look at a dataset, or convert it.\n\nExample: ami data check runs/demos", no_args_is_help=True)

Source = Annotated[
    Path, Argument(help="ami or rosbag2 recordings, a UMI or Diffusion Policy zarr, or a LeRobot folder.")
]
MAX_LINES = 40
VERDICTS = {
    "safe": "Safe: the task can still be learnt.",
    "costly": "Costly: it removes something, or needs longer. If more --steps do not lower the share, weaken it.",
    "harmful": "Harmful: it destroys what the task needs, or far more --steps are needed. Weaken it.",
    "undecided": "Undecided: give more --steps, or check that the images show the task.",
}


@app.command()
def info(path: Source, map_file: MapFile = None, as_json: AsJson = False) -> None:
    """Count what is readable, and say what is missing.

    Example: ami data info dataset.zarr.zip
    """
    require_runtime()
    from ami_tools.data.formats import open_datasets
    from ami_tools.data.inspection.info import describe_census, take_census

    census = take_census(open_datasets([path], map_file))
    _warn(census)
    report(census, describe_census(census), as_json)


@app.command()
def check(
    path: Source,
    robot: Annotated[str | None, Option(help="Also compare the data's TCP with this robot's.")] = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Find holes, bad frames, idle lead-ins, pose jumps, wrong units, clock skew, NaN and outlying episodes.

    Example: ami data check runs/demos --robot my_cell.yaml
    """
    require_runtime()
    from ami_core.robot import load_robot
    from ami_tools.data.episodes.findings import condensed
    from ami_tools.data.formats import open_datasets
    from ami_tools.data.inspection.check import Checker
    from ami_tools.data.inspection.info import describe_census, take_census

    checker = Checker(load_robot(robot) if robot else None)
    datasets = open_datasets([path], map_file, quiet=True)
    census = take_census(datasets, checker.add)
    problems = checker.problems(census["missing"], datasets)
    lines = [
        f"{kind}: {f'{episode}: ' if episode and episode not in detail else ''}{detail}"
        for episode, kind, detail in problems
    ]
    shown = condensed(lines)[:MAX_LINES]
    ending = f"{len(problems)} problems" + ("; --json lists them all." if len(shown) < len(lines) else ".")
    summary = "\n".join([describe_census(census), *shown, ending])
    report(census | {"problems": [problem._asdict() for problem in problems]}, summary, as_json)


@app.command()
def view(
    path: Source,
    out: Annotated[Path | None, Option(help="A new folder for the page. By default, NAME_view here.")] = None,
    episodes: Annotated[int, Option(min=1, help="How many to show.")] = 500,
    augment: Annotated[
        str | None, Option(metavar="RECIPE", help="Show what robust, standard or plain does too.")
    ] = None,
    preset: Preset = None,
    changes: Changes = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Make a page with each episode's video and plots. With --augment it also takes photos, or a video.

    Example: ami data view runs/demos --augment robust --out runs/demos_view
    """
    require_runtime()
    from ami_core.common.outputs import publishing_folder
    from ami_core.sensors.sources.playback import is_footage, read_frames
    from ami_tools.data.formats import find, open_datasets
    from ami_tools.data.inspection.info import describe_census, take_census
    from ami_tools.data.inspection.view import Page

    name, settings = path.resolve().name, None
    if augment or preset or changes:
        require_learning()
        from ami_tools.training.augmentations.sheet import contact_sheets, photo_sheet
        from ami_tools.training.presets import resolve

        settings = resolve(preset or "cpu", "dp", changes or (), augment or "robust")
    is_bare = path.exists() and not find(path) and is_footage(path)
    if is_bare and not settings:
        raise AmiError(f"{path} holds images and no episodes. Add --augment robust to see what training does to them.")
    datasets = [] if is_bare else open_datasets([path], map_file)
    out = out or Path(f"{name.partition('.')[0]}_view")
    with publishing_folder(out) as folder:
        page = Page(folder, episodes)
        if settings and is_bare:
            census: dict[str, Any] = {"format": "pictures", "episodes": 0, "missing": []}
            page.add_sheet("photos", photo_sheet(read_frames(path, settings.rate, census["missing"].append), settings))
            page.write(name, "Images without a calibration or a robot's state.", census["missing"])
        else:
            for camera, sheet in (contact_sheets(datasets, settings) if settings else {}).items():
                page.add_sheet(camera, sheet)
            census = take_census(datasets, page.add)
            page.write(name, describe_census(census), census["missing"])
    _warn(census)
    index = out / "index.html"
    shows = "what training does to the images" if is_bare else f"{len(page.sections)} episodes"
    report(census | {"page": str(index)}, f"Open {index}. It shows {shows}.", as_json)


@app.command()
def criterion(
    path: Source,
    recipe: Annotated[str, Option(help="Begin from robust, standard or plain.")] = "plain",
    preset: Preset = None,
    steps: Annotated[int, Option(min=20, help="Of each of three trainings. The loss must have settled.")] = 3000,
    changes: Changes = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Say whether an augmentation destroys what this task needs, by the loss that training with it ends at.

    Example: ami data criterion runs/demos --set channel_dropout=0.2
    """
    require_learning()
    from ami_tools.data.formats import open_datasets
    from ami_tools.training.criterion import criterion as judge
    from ami_tools.training.presets import resolve

    own = ["shift=0", "jitter=0"] * (recipe.lower() == "plain") + [f"warm_steps={steps}", *(changes or ())]
    result = judge(open_datasets([path], map_file), resolve(preset or "cpu", "dp", own, recipe))
    lines = [
        "Training loss: {losses[clean]:.4g} clean, {net_loss:.4g} augmented, {losses[blank]:.4g} blind.",
        "It takes {lost:.0%} of what sight is worth." if result["lost"] is not None else "Sight hardly lowered it.",
        VERDICTS[result["verdict"]],
    ]
    report(result, "\n".join(lines).format(**result), as_json)


@app.command()
def convert(
    path: Source,
    out: Annotated[Path, Option(help="A new .zarr.zip file for UMI, or a new folder for LeRobot.")],
    to: Annotated[str | None, Option(help="umi or lerobot. By default, by the name of --out.")] = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Write the episodes that are worth learning from as UMI's zarr or as LeRobot v3.0.

    Example: ami data convert runs/demos --to lerobot --out runs/demos_lerobot
    """
    require_runtime()
    from ami_tools.data.conversion.convert import convert as run_conversion
    from ami_tools.data.formats import open_datasets

    zipped = out.suffix.lower() == ".zip"
    target = (to or ("umi" if zipped else "lerobot")).lower()
    if target not in ("umi", "lerobot"):
        raise UnknownName("format", target, ("umi", "lerobot"))
    if zipped != (target == "umi"):
        raise AmiError("UMI's format is a file whose name ends in .zarr.zip, and LeRobot's a folder. Rename --out.")
    result = run_conversion(open_datasets([path], map_file), target, out)
    summary = "Wrote {episodes} episodes and {frames} frames at {fps} Hz to {0}.".format(out, **result)
    report(result, "\n".join(filter(None, [summary, result.get("advice")])), as_json)


def _warn(census: dict[str, Any]) -> None:
    from ami_tools.data.episodes.findings import condensed

    for note in condensed(census["missing"])[:MAX_LINES]:
        say(f"warning: {note}")
