"""Reads YAML and JSON settings into validated records. Errors name the file, the line, the key and the fix."""

import json
import logging
import os
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from bs4 import UnicodeDammit
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from ruamel.yaml import Node

from ami_core.common.coercion import Listed, as_meant
from ami_core.common.errors import AmiError, suggest, warn
from ami_core.common.outputs import replacing
from ami_core.common.share import share
from ami_core.common.yaml_text import Spelled, line_of, parse, to_yaml

MAX_TEXT_BYTES = 1 << 20
SHIPPED = "package:/ami_bringup"

_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
"""Tried in order if there is no BOM. Latin-1 accepts any bytes, so a file never depends on a detector's guess."""
logging.getLogger("bs4").addHandler(logging.NullHandler())  # It reports an empty file as undecodable.

Vector3 = tuple[float, float, float]

_WANTED = {
    **dict.fromkeys(("model_type", "dict_type"), "a section of indented 'key: value' lines"),
    **dict.fromkeys(("tuple_type", "list_type"), "a list in brackets"),
    "int_": "a whole number",
    "float_": "a number",
    "bool_": "true or false",
    "string_type": "text",
    "string_pattern": "a ROS name: words of letters (A to Z), digits and underscores, with / between them",
    "path_type": "a path",
}
"""The expected type in plain words, by the prefix of pydantic's error type."""


class Strict(BaseModel):
    """An immutable record that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise _UnknownKey(str(key), cls)
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        name = info.field_name or ""
        return as_meant(value, cls.model_fields[name].annotation, name)

    def idle_keys(self) -> dict[str, str]:
        """The keys that have no effect given the other values, each with the reason. Setting one prints a warning."""
        return {}


class Versioned(Strict):
    """The root record of a file. `newest_version` is the highest `format_version` that this release reads."""

    newest_version: ClassVar[int] = 1
    format_version: int = 1

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, data: Any) -> Any:
        version = data.get("format_version", 1) if isinstance(data, dict) else 1
        if not re.fullmatch(r"[0-9]{1,9}(\.0)?", str(version)):
            found = "has no value" if version is None else f"is {reprlib.repr(version)}"
            raise ValueError(f"format_version {found}. Give a whole number, or leave it out")
        if float(version) not in range(1, cls.newest_version + 1):
            raise ValueError(
                f"format_version is {reprlib.repr(version)}, and this release reads up to "
                f"{cls.newest_version}. Upgrade ami to open a file from a newer release"
            )
        return data


class _UnknownKey(ValueError):
    def __init__(self, key: str, kind: type[BaseModel]) -> None:
        homes = [
            name for name, field in kind.model_fields.items() if key in getattr(field.annotation, "model_fields", ())
        ]
        if homes:
            advice = f"Indent it under {' or '.join(map(repr, homes))}"
        elif re.match(r"\w+:\S", key):
            advice = "Put a space after the colon"
        elif key.isdecimal():
            advice = "Write decimals with a point, not a comma"
        else:
            advice = suggest(key, kind.model_fields)
        super().__init__(f"unknown key. {advice}")
        self.key = key


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    if path.is_relative_to(SHIPPED):
        return share() / path.relative_to(SHIPPED)
    folder = (info.context or {}).get("folder", Path.cwd())
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (pathlib's raises for ~nobody_here)


LocalPath = Annotated[Path, AfterValidator(_beside_file)]
"""A path relative to the folder of the file that names it. package://ami_bringup/ stands for ami's shipped files."""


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
    return UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup or ""


def parse_yaml(path: Path) -> tuple[dict[str, Any], Node]:
    """The file's top mapping, and its syntax tree for line numbers."""
    data, tree = parse(read_text(path), str(path))
    if not isinstance(data, dict) or tree is None:
        raise AmiError(
            f"{path} holds no 'key: value' lines, with a space after the colon. Is it empty, or the wrong file?"
        )
    return data, tree


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a JSON or YAML mapping. JSON is tried first, because its parser is much faster on large files."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                warn(f"{path}: {reprlib.repr(key)} is given twice, and the first has no effect.")
            found[key] = value
        return found

    try:
        if isinstance(data := json.loads(read_text(path), object_pairs_hook=unique), dict):
            return data
    except json.JSONDecodeError as error:
        if path.suffix.lower() == ".json" and error.doc.lstrip().startswith("{"):
            with suppress(AmiError):
                return parse_yaml(path)[0]
            raise AmiError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Is it cut short?") from None
    except (ValueError, RecursionError):
        pass  # A huge number or deep nesting. The YAML reader names the limit.
    return parse_yaml(path)[0]


def read_yaml(path: Path, kind: type[Record]) -> Record:
    """Read and validate a settings file, and warn of keys that have no effect."""
    data, tree = parse_yaml(path)
    record = validate(kind, data, str(path), tree, folder=path.absolute().parent)
    for keys, reason in _idle_keys(record):
        warn(f"{path.absolute()}, line {line_of(tree, keys)}: {'.'.join(keys)} has no effect, because {reason}.")
    return record


def validate(
    kind: type[Record], data: Any, source: str, tree: Node | None = None, folder: Path | None = None
) -> Record:
    """Build a record, or raise an error that names the source, the line and the key."""
    try:
        return kind.model_validate(data, context={"folder": folder or Path.cwd()})
    except ValidationError as errors:
        error = errors.errors()[0]
    keys = [key for key in error["loc"] if key != "[key]"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKey):
        keys.append(cause.key)
    line = f", line {line_of(tree, keys)}" if tree and keys else ""
    name = ".".join(str(key)[:100] for key in keys)
    raise AmiError(f"{source}{line}: {name + ': ' if name else ''}{str(cause or _in_plain_words(error)).rstrip('.')}.")


def write_yaml(path: Path, record: BaseModel) -> None:
    write_mapping(path, record.model_dump(mode="json"))


def write_mapping(path: Path, data: dict[str, Any]) -> None:
    if len(text := to_yaml(data).encode()) > MAX_TEXT_BYTES:
        raise AmiError(
            f"{path} would be over the limit of 1 MiB, and could not be read again. Shorten texts or simplify masks."
        )
    with replacing(path) as temporary:
        temporary.write_bytes(text)


def _idle_keys(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """The path and reason of each key, at any depth, that has no effect and is not at its default."""
    if isinstance(value, Strict):
        for name, reason in value.idle_keys().items():
            if getattr(value, name) != type(value).model_fields[name].default:
                yield (*keys, name), reason
    if isinstance(value, Strict | dict):
        for name, part in dict(value).items():
            yield from _idle_keys(part, (*keys, str(name)))


def _in_plain_words(error: Mapping[str, Any]) -> str:
    """Reword a pydantic error for someone who edits YAML, with advice on the common typing mistakes."""
    kind, value, limits = error["type"], error["input"], error.get("ctx", {})
    is_list = isinstance(value, list | tuple)
    if kind == "missing":
        return "the list is too short" if is_list else "it is missing. Add it"
    if value is None:
        return "it has no value. Give one or, if the key is optional, delete the line"
    if kind in ("too_short", "too_long"):
        count = f"at least {limits['min_length']}" if kind == "too_short" else f"at most {limits['max_length']}"
        advice = ". Write decimals with a point, not a comma" * (is_list and any(isinstance(v, int) for v in value))
        return f"it takes {count}, and has {len(value)}{advice * (kind == 'too_long')}"
    text = str(value) if isinstance(value, str) else ""
    advice = ""
    if re.search(r"\d,\d", text):
        advice = ". Write decimals with a point, not a comma"
    elif re.search("[\u2010-\u2015\u2212\u2018-\u201f]", text):
        advice = ". Retype its minus sign or quotes, which a word processor has changed"
    elif kind in ("int_parsing", "float_parsing") and re.fullmatch(r"[-+.\d]+ ?[^\d\s:.,]\D*\d?", text):
        advice = ". Leave the unit out: lengths are metres, angles radians and times seconds"
    elif kind in ("string_type", "path_type") and isinstance(value, bool):
        advice = ". Put it in quotes to use it as text"
    wanted = next((words for prefix, words in _WANTED.items() if kind.startswith(prefix)), None)
    message = f"it should be {wanted}" if wanted else error["msg"].replace("Input should", "it should")
    return f"{message}; got {_as_typed(value)}{advice}"


def _as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes, on or true" if value else "no, off or false"
    return value.text if isinstance(value, Spelled) else reprlib.repr(value)
