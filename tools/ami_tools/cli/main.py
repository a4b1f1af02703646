"""The entry point: bad input ends in a plain message and exit status 2."""

import io
import re
import sys
from pathlib import Path

import typer

from ami_core.common.errors import AmiError, describe
from ami_tools.cli import bench, cache, calibrate, data, demos, deploy, depth, learn, task, trials

app = typer.Typer(
    help="Put a diffusion policy on a robot arm.\n\nExample: ami run unplug_charger",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
learning = (learn.learn, learn.train, learn.distill, learn.judge, learn.export)
for command in (deploy.run, demos.demos, *learning, deploy.replay, deploy.doctor):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(depth.app, name="depth")
app.add_typer(task.app, name="task")
app.add_typer(trials.app, name="trials")
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(cache.app, name="cache")
app.add_typer(bench.app, name="bench")


def _with_home(word: str) -> str:
    """A shell leaves the ~ in --out=~/runs as it is, and a folder named ~ is nobody's wish."""
    return re.sub(r"^(--[\w-]+=)?~(?=/|$)", lambda found: f"{found[1] or ''}{Path.home()}", word)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a locale that has no × or °.
    try:
        app([_with_home(word) for word in sys.argv[1:]], prog_name="ami")
    except (AmiError, OSError) as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        sys.exit(2)
