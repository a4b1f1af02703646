"""`ami data`: look at a dataset, or write it in another format."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ami_tools.cli.common import AsJson, Changes, MapFile, Preset, report, require_learning, require_runtime

app = Typer(help="Look at a dataset, or convert it.\n\nExample: ami data check runs/demos", no_args_is_help=True)

Source = Annotated[
    Path, Argument(help="ami or rosbag2 recordings, a UMI or Diffusion Policy zarr, or a LeRobot folder.")
]


@app.command()
def info(path: Source, map_file: MapFile = None, as_json: AsJson = False) -> None:
    """Count a dataset's readable episodes and frames, and list what is missing.

    Example: ami data info dataset.zarr.zip
    """
    require_runtime()
    from ami_tools.data.inspection.info import dataset_info

    report(*dataset_info(path, map_file), as_json)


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
    from ami_tools.data.inspection.check import Checker
    from ami_tools.training.settings.groups import DataSettings

    report(*Checker(DataSettings().spaces, load_robot(robot) if robot else None).run(path, map_file), as_json)


@app.command()
def view(
    path: Source,
    out: Annotated[Path | None, Option(help="A new folder for the page. By default, NAME_view here.")] = None,
    episodes: Annotated[int, Option(min=1, help="The most episodes to show.")] = 500,
    augment: Annotated[
        str | None, Option(metavar="RECIPE", help="Also preview an augmentation recipe: robust, standard or plain.")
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
    from ami_tools.data.inspection.view import AugmentationPreview, view_dataset

    preview = None
    if augment or preset or changes:
        require_learning()
        from ami_tools.training.augmentations.sheet import contact_sheets, photo_sheet
        from ami_tools.training.settings.presets import resolve

        settings = resolve(preset or "cpu", "dp", changes or (), augment or "robust")
        sheets, sheet = partial(contact_sheets, settings=settings), partial(photo_sheet, settings=settings)
        preview = AugmentationPreview(sheets, sheet, settings.data.rate)
    report(*view_dataset(path, map_file, out, episodes, preview), as_json)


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
    from ami_tools.training.criterion import describe, evaluate

    result = evaluate(open_datasets([path], map_file), preset or "cpu", recipe, steps, changes or ())
    report(result, describe(result), as_json)


@app.command()
def convert(
    path: Source,
    out: Annotated[Path, Option(help="A new .zarr.zip file for UMI, or a new folder for LeRobot.")],
    to: Annotated[str | None, Option(help="umi or lerobot. By default, by the name of --out.")] = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Write the episodes that training would use as UMI's zarr or as LeRobot v3.0.

    Example: ami data convert runs/demos --to lerobot --out runs/demos_lerobot
    """
    require_runtime()
    from ami_tools.data.conversion.convert import convert as run_conversion

    report(*run_conversion(path, map_file, out, to), as_json)
