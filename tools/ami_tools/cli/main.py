"""The entry point: bad input ends in a plain message and exit status 2."""

import io
import sys

import typer

from ami_core.errors import AmiError, describe
from ami_tools.cli import bench, calibrate, data, deploy, depth, learn, trials

app = typer.Typer(
    help="Put a diffusion policy on a robot arm.\n\nExample: ami run unplug_charger",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (deploy.run, learn.demos, learn.train, learn.distill, learn.export, deploy.replay, deploy.doctor):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(depth.app, name="depth")
app.add_typer(trials.app, name="trials")
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(bench.app, name="bench")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a locale that has no × or °.
    try:
        app(prog_name="ami")
    except (AmiError, OSError) as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        sys.exit(2)
