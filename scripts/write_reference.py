"""Write the reference pages of commands, launch arguments and settings from the code. `make docs` runs this."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from ami_bringup.cell import DriverArguments
from ami_bringup.graph import GRAPHS
from ami_nodes.arguments import Arguments, LaunchArguments
from ami_tools.cli.main import app
from ami_tools.training.settings import GROUPS, STORED_NAMES, Settings
from ami_tools.training.settings.presets import DESCRIPTIONS, PRESETS, RECIPES

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
NOTICE = "<!-- Generated from the code by `make docs`. Change the code, not this page. -->"
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<", "multipleOf": "multiple of"}


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Every command takes `--help`. Bad input ends in a plain message and exit status 2. "
        "[JSON output](json-output.md) lists the keys that `--json` prints."
    )
    found = dict(runnable("ami", typer.main.get_command(app)))
    yield table(
        ["command", "what it does"],
        ([f"[`{name}`](#{name.replace(' ', '-')})", paragraphs(each.help)[0]] for name, each in found.items()),
    )
    for name, command in found.items():
        yield f"## {name}"
        for text in paragraphs(command.help):
            yield f"```sh\n{text.removeprefix('Example: ')}\n```" if text.startswith("Example: ") else text
        yield table(["argument", "default", "meaning"], map(parameter_row, command.params))


def runnable(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """Each command under its full name. A group counts if it runs by itself, as `ami cache` does."""
    children = getattr(command, "commands", {})
    if not children or command.invoke_without_command:
        yield name, command
    for word, child in children.items():
        yield from runnable(f"{name} {word}", child)


def parameter_row(parameter: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + "…" * (parameter.nargs == -1)
    else:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts]) + " …" * parameter.multiple
    unset = parameter.default is None or parameter.default is False
    return [code(name), "required" if parameter.required else "" if unset else code(parameter.default), parameter.help]


def launch_arguments() -> Iterator[str]:
    yield "# Launch arguments"
    yield (
        "`ros2 launch ami_bringup GRAPH.launch.py` and `ami run GRAPH` take the same arguments, as `NAME:=VALUE`. "
        "An empty value stands for the default. Some graphs have defaults of their own."
    )
    yield table(
        ["graph", "its own defaults"],
        (
            [code(graph), ", ".join(code(f"{n}:={v}") if v else f"none for `{n}`" for n, v in own.items())]
            for graph, own in GRAPHS.items()
        ),
    )
    for group in reversed(LaunchArguments.__bases__):
        title, _, rest = paragraphs(group.__doc__)[0].partition(".")
        yield from (f"## {title}", rest.strip(), arguments_table(group))
    yield "## The drivers of a UR cell"
    yield "`ros2 launch ami_bringup ur_cell.launch.py` takes these arguments, and none of those above."
    yield arguments_table(DriverArguments)


def arguments_table(group: type[Arguments]) -> str:
    rows = ([code(name), code(text), group.model_fields[name].description] for name, text in group().as_text().items())
    return table(["argument", "default", "meaning"], rows)


def settings() -> Iterator[str]:
    yield "# Training settings"
    yield (
        "A run begins with the defaults below. A [preset](#presets) and a [recipe](#recipes) each change some, "
        "and `--set NAME=VALUE` changes one more. The value is YAML, as in `--set 'states=[joints, gripper_width]'`. "
        "Without options, `ami train` uses the `cpu` preset and the `robust` recipe."
    )
    defaults = Settings.model_validate({}).flat()
    for group, kind in GROUPS.items():
        yield from (f"## {Settings.model_fields[group].title}", *paragraphs(kind.__doc__))
        rows = []
        for name, schema in kind.model_json_schema()["properties"].items():
            stored = f" Files spell it `{STORED_NAMES[name]}`, and `--set` takes both." if name in STORED_NAMES else ""
            rows.append([code(name), code(defaults[name]), allowed(schema), schema["description"] + stored])
        yield table(["setting", "default", "values", "meaning"], rows)
    for title, choices in (("Presets", PRESETS), ("Recipes", RECIPES)):
        yield f"## {title}"
        yield "\n".join(f"- `{name}`: {DESCRIPTIONS[name]}" for name in choices)
        yield "The settings that are not listed keep their defaults."
        changed = [name for name in defaults if any(name in values for values in choices.values())]
        yield table(
            ["setting", *map(code, choices)],
            ([code(name), *(code((defaults | values)[name]) for values in choices.values())] for name in changed),
        )


def allowed(schema: dict[str, Any]) -> str:
    schema = schema.get("anyOf", [schema])[0]
    if "items" in schema:
        return f"list of {allowed(schema['items'])}"
    if "enum" in schema:
        return ", ".join(map(code, schema["enum"]))
    bounds = (f"{sign} {schema[key]:.10g}" for key, sign in BOUNDS.items() if key in schema)
    return ", ".join([schema["type"], *bounds])


def code(value: Any) -> str:
    if value is None or value == "":
        return ""
    text = json.dumps(value).replace('"', "") if isinstance(value, bool | list | tuple) else value
    return f"`{text}`"


def paragraphs(docstring: str | None) -> list[str]:
    return [" ".join(text.split()) for text in inspect.cleandoc(docstring or "").split("\n\n")]


def table(header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    cells = ([" ".join((cell or "").split()).replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def pages() -> dict[Path, str]:
    parts = {"commands.md": commands(), "launch-arguments.md": launch_arguments(), "settings.md": settings()}
    return {FOLDER / name: "\n\n".join([NOTICE, *filter(None, blocks)]) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
