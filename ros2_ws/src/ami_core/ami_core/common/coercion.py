"""Converts a value typed in YAML or on the command line to the type of its field, before validation."""

import re
import types
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator

from ami_core.common.errors import warn
from ami_core.common.yaml_text import Spelled, parse


def as_meant(value: Any, wanted: Any, key: str) -> Any:
    """Coerce `value` to the annotation `wanted`.

    A value that does not fit is returned unchanged, for pydantic to refuse.
    """
    kind, parts, optional = _shape(wanted)
    if value is None:  # A section or a list whose lines were all deleted or commented out.
        is_section = kind is dict or (isinstance(kind, type) and issubclass(kind, BaseModel))
        return None if optional else {} if is_section else () if kind is tuple and parts[-1:] == (...,) else None
    if kind in (str, Path) and isinstance(value, Spelled):
        return value.text
    if kind is Literal and isinstance(value, str) and value not in parts:
        return value.strip().lower()
    if kind in (int, float) and value is True:
        warn(f"{key} takes a number, so its yes, on or true is read as 1.")
    if kind is int and isinstance(value, str) and re.fullmatch(r"[0-9.]*[0-9][eE][-+]?[0-9]", value):
        return parse(value, key)[0]  # A launch argument such as seed:=1e4 arrives as text.
    if kind is dict and isinstance(value, dict) and parts:
        return {
            as_meant(name, parts[0], key) if isinstance(name, str) else name: as_meant(each, parts[1], f"{key}.{name}")
            for name, each in value.items()
        }
    if kind is tuple and parts[-1:] == (...,):
        if isinstance(value, str) and _shape(parts[0])[0] in (str, int, Literal):
            value = [word.strip() for word in value.split(",")]
        elif isinstance(value, str | int | float | dict):
            value = [value]
        if isinstance(value, list):
            return [as_meant(each, parts[0], key) for each in value]
    return value


def _split(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        value = ",".join(value)
    if isinstance(value, str):
        return [word.strip("'\"") for word in value.lower().strip().strip("[]").replace(",", " ").split()]
    return value


Listed = BeforeValidator(_split)
"""For a list that may be typed as text, with commas or spaces and in any letter case."""


@cache
def _shape(wanted: Any) -> tuple[Any, tuple[Any, ...], bool]:
    """A type's origin and arguments, and whether it may be None."""
    origin, parts = get_origin(wanted), get_args(wanted)
    if origin is Annotated:
        return _shape(parts[0])
    if origin in (Union, types.UnionType) and len(parts) == 2 and type(None) in parts:
        return (*_shape(parts[parts[0] is type(None)])[:2], True)
    return origin or wanted, parts, False
