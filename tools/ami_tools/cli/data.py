"""`ami data`: look at a dataset, or write it in another format."""

import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ami_core.common.errors import AmiError
from ami_tools.cli.common import (
    AsJson,
    Changes,
    MapFile,
    Preset,
    report,
    require_extra,
    require_learning,
    require_runtime,
)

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
    rerun: Annotated[bool, Option("--rerun", help="Serve Rerun's viewer on 127.0.0.1, until Ctrl-C.")] = False,
    rrd: Annotated[Path | None, Option(help="A new folder for Rerun's files, one an episode.")] = None,
    episodes: Annotated[
        int | None, Option(min=1, help="The most episodes to show. By default 500, or 20 with Rerun.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="EPISODE", help="Show this episode, by its file name or number. Repeatable.")
    ] = None,
    robot: Annotated[
        str | None, Option(help="The robot that made the demonstrations, for its arm and its force limits.")
    ] = None,
    augment: Annotated[
        str | None, Option(metavar="RECIPE", help="Also preview an augmentation recipe: robust, standard or plain.")
    ] = None,
    preset: Preset = None,
    changes: Changes = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Show demonstrations or roll-outs on one timeline, as a page or in Rerun.

    With --rerun or --rrd, the page is written only if --out or --augment asks for it. With --augment, the path may also
    be a folder of photos, or a video.

    Example: ami data view runs/demos --augment robust --out runs/demos_view
    """
    require_runtime()
    if rerun or rrd:
        require_extra("viewer", "rerun")
    from ami_core.robot import load_robot
    from ami_tools.data.inspection.view.command import AugmentationPreview, Selection, view_dataset
    from ami_tools.data.inspection.view.rerun_server import serving

    preview = None
    if augment or preset or changes:
        require_learning()
        from ami_tools.training.augmentations.sheet import contact_sheets, photo_sheet
        from ami_tools.training.settings.presets import resolve

        settings = resolve(preset or "cpu", "dp", changes or (), augment or "robust")
        sheets, sheet = partial(contact_sheets, settings=settings), partial(photo_sheet, settings=settings)
        preview = AugmentationPreview(sheets, sheet, settings.data.rate)
    if preview or not (rerun or rrd):
        out = out or Path(f"{path.resolve().name.partition('.')[0]}_view")
    limit = episodes or (20 if rerun or rrd else 500)
    selection = Selection(path, map_file, limit, only or (), load_robot(robot) if robot else None)
    with ExitStack() as stack:
        folder = rrd or (Path(stack.enter_context(tempfile.TemporaryDirectory())) if rerun else None)
        result, text = view_dataset(selection, out, folder, preview)
        if rrd:
            result["rrd"], text = str(rrd), f"{text}\nOpen them with: rerun {rrd}/*.rrd"
        if not (rerun and folder):
            report(result, text, as_json)
            return
        for number in (signal.SIGTERM, signal.SIGHUP):  # Or the server would outlive this process.
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        server = stack.enter_context(serving(folder))
        report(result | {"address": server.address}, f"{text}\nOpen {server.address}\nCtrl-C ends it.", as_json)
        sys.stdout.flush()
        with suppress(KeyboardInterrupt):
            raise AmiError(f"Rerun's server ended with status {server.process.wait()}. Run the command again.")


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
