"""The one definition of a valid name. A camera's or a task's name becomes part of topics, tensors and paths."""

import re
import reprlib
from typing import Annotated

from pydantic import AfterValidator

MAX_NAME_LENGTH = 128
NAME_RULE = f"Begin with a letter, and use up to {MAX_NAME_LENGTH} letters (A to Z), digits and underscores"


def is_name(text: str) -> bool:
    return len(text) <= MAX_NAME_LENGTH and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text) is not None


def _require_name(text: str) -> str:
    if not is_name(text):
        raise ValueError(f"{reprlib.repr(text)} is not a valid name. {NAME_RULE}")
    return text


Name = Annotated[str, AfterValidator(_require_name)]
