"""Typed YAML files as people really save them, and writes that a crash cannot tear."""

import codecs
import json
import os
import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_origin

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ami_core.caches import cache_root as cache_root
from ami_core.errors import AmiError, suggest
from ami_core.outputs import claiming
from ami_core.outputs import is_occupied as is_occupied
from ami_core.outputs import replacing as replacing
from ami_core.share import share

locked = claiming

MAX_TEXT_BYTES = 1 << 20
SHIPPED = "package:/ami_bringup"

Vector3 = tuple[float, float, float]


class Strict(BaseModel):
    """An immutable record that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise _UnknownKey(str(key), list(cls.model_fields))
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _any_letter_case(cls, value: Any, info: ValidationInfo) -> Any:
        is_choice = get_origin(cls.model_fields[info.field_name or ""].annotation) is Literal
        return value.strip().lower() if is_choice and isinstance(value, str) else value


class Versioned(Strict):
    """The top of a file. `newest_version` is the last format that this release reads."""

    newest_version: ClassVar[int] = 1
    format_version: int = 1

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, data: Any) -> Any:
        version = data.get("format_version", 1) if isinstance(data, dict) else 1
        if not str(version).isdecimal():
            raise ValueError(f"format_version is {reprlib.repr(version)}. Give a whole number, or leave it out")
        if int(version) not in range(1, cls.newest_version + 1):
            raise ValueError(
                f"format_version is {reprlib.repr(version)}, and this release reads up to "
                f"{cls.newest_version}. Upgrade ami to open a file from a newer release"
            )
        return data


class _UnknownKey(ValueError):
    def __init__(self, key: str, valid: list[str]) -> None:
        super().__init__(f"unknown key. {suggest(key, valid)}")
        self.key = key


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    if path.is_relative_to(SHIPPED):
        return share() / path.relative_to(SHIPPED)
    folder = (info.context or {}).get("folder", Path.cwd())
    return Path(os.path.normpath(folder / path.expanduser()))


LocalPath = Annotated[Path, AfterValidator(_beside_file)]
"""A relative path starts at the folder of the file that names it; package://ami_bringup/ is what ami ships."""


def _split(text: Any) -> Any:
    if isinstance(text, str):
        return text.lower().replace(",", " ").split()
    return (
        [word.strip().lower() if isinstance(word, str) else word for word in text] if isinstance(text, list) else text
    )


Listed = BeforeValidator(_split)
Words = Annotated[tuple[str, ...], Listed]
"""A list, or text with commas or spaces, in any letter case."""


def require_known(names: tuple[str, ...], valid: Sequence[str]) -> tuple[str, ...]:
    for name in names:
        if name not in valid:
            raise ValueError(f"'{name}' is unknown. {suggest(name, valid)}")
    return names


Record = TypeVar("Record", bound=BaseModel)


def read_text(path: Path) -> str:
    """A small text file in UTF-8, UTF-16 or Windows-1252, with or without a BOM."""
    if not path.is_file():
        raise AmiError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise AmiError(f"{path} is over the limit of 1 MiB for a settings file. Is it the right file?")
    raw = path.read_bytes()
    try:
        return raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def parse_yaml(path: Path) -> tuple[dict[str, Any], yaml.Node]:
    """The file's top mapping, and its syntax tree for line numbers."""
    text = read_text(path).replace("\u00a0", " ")
    try:
        tree = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(tree, yaml.MappingNode):
            raise AmiError(f"{path} holds no 'key: value' lines. Is it empty, or the wrong file?")
        _refuse_repeated_keys(path, tree, set())
        return yaml.safe_load(text), tree
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise AmiError(
            f"{path}, line {line}: not valid YAML ({error.problem}). Indent with spaces and close every bracket."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise AmiError(f"{path} is not YAML text. Is it damaged, or the wrong file?") from None


def read_mapping(path: Path) -> dict[str, Any]:
    """JSON or YAML. JSON is tried first, because YAML refuses its tabs and misreads 1e-5."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(read_text(path)), dict):
            return data
    return parse_yaml(path)[0]


def read_yaml(path: Path, kind: type[Record]) -> Record:
    data, tree = parse_yaml(path)
    return validate(kind, data, str(path), tree, folder=path.absolute().parent)


def validate(
    kind: type[Record], data: Any, source: str, tree: yaml.Node | None = None, folder: Path | None = None
) -> Record:
    """Build a record, or raise an error that names the source, the line and the key."""
    try:
        return kind.model_validate(data, context={"folder": folder or Path.cwd()})
    except ValidationError as errors:
        error = errors.errors()[0]
    keys = list(error["loc"])
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKey):
        keys.append(cause.key)
    message = str(cause or error["msg"]).rstrip(".")
    if cause is None and error["type"] != "missing":
        message += f"; got {reprlib.repr(error['input'])}"
    if error["type"] == "too_long" or (isinstance(error["input"], str) and re.search(r"\d,\d", error["input"])):
        message += ". Write decimals with a point, not a comma"
    line = f", line {_line_of(tree, keys)}" if tree and keys else ""
    name = ".".join(map(str, keys))
    raise AmiError(f"{source}{line}: {name + ': ' if name else ''}{message}.")


def write_yaml(path: Path, record: BaseModel) -> None:
    write_mapping(path, record.model_dump(mode="json"))


def write_mapping(path: Path, data: dict[str, Any]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(to_yaml(data), encoding="utf-8")


def to_yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=120)


def _refuse_repeated_keys(path: Path, node: yaml.Node, visited: set[int]) -> None:
    """YAML lets the last of two equal keys win in silence, which could undo a limit."""
    if id(node) in visited or isinstance(node, yaml.ScalarNode):
        return
    visited.add(id(node))
    children = node.value
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, _ in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else id(key)
            if name in seen:
                raise AmiError(f"{path}, line {key.start_mark.line + 1}: '{name}' is given twice. Keep one.")
            seen.add(name)
        children = [value for _, value in node.value]
    for child in children:
        _refuse_repeated_keys(path, child, visited)


def _line_of(node: yaml.Node, keys: Sequence[int | str]) -> int:
    line = node.start_mark.line
    for wanted in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        match = next(((key, value) for key, value in pairs if key.value == wanted), None)
        if match is None:
            break
        line, node = match[0].start_mark.line, match[1]
    return line + 1
