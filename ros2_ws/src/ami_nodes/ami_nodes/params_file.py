"""The `params_file` launch argument: other launch arguments, in the form of a ROS parameter file."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from ami_core.common.errors import AmiError, warn
from ami_core.common.settings_files import Strict, parse_yaml, validate
from ami_nodes.arguments import LaunchArguments

SECTION = "ami"
"""ami's nodes must agree on their arguments, so they share one section."""
_NAMES_OR_FILES = ("robot", "task", "input", "skills")


class _Section(Strict):
    ros__parameters: LaunchArguments


class _File(BaseModel):
    ami: _Section


def with_params_file(typed: Mapping[str, str]) -> dict[str, str]:
    """The typed arguments, with the file's values for those that are missing or empty."""
    if not (path := LaunchArguments.parse({"params_file": typed.get("params_file", "")}).params_file):
        return dict(typed)
    data, tree = parse_yaml(path)
    if SECTION not in data:  # A parent launch file may have passed on the file of its other nodes.
        warn(f"{path} has no effect on ami, because it has no section '{SECTION}' with 'ros__parameters' under it.")
        return {**typed, "params_file": ""}
    arguments = validate(_File, data, str(path), tree, path.parent).ami.ros__parameters
    if arguments.params_file:
        raise AmiError(f"{path} names another params_file. Put that file's arguments into this one.")
    texts = {name: text for name, text in arguments.as_text().items() if name in arguments.model_fields_set}
    for name in texts.keys() & _NAMES_OR_FILES:
        texts[name] = ",".join(_beside(path, part) for part in texts[name].split(","))
    return {**typed, **texts, **{name: text for name, text in typed.items() if text}, "params_file": ""}


def _beside(file: Path, name: str) -> str:
    return str(file.parent / name) if (file.parent / name).is_file() else name
