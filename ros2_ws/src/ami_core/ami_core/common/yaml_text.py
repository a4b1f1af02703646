"""Parses and writes YAML, with size limits and with errors that name the line and the likely cause.

The dialect is YAML 1.2, so 030 is thirty and 1e-3 is a number. Unlike in 1.2, yes, no, on and off are booleans. Dates
stay text.
"""

import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import yaml
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from ami_core.common.errors import AmiError

MAX_VALUES, MAX_CHARACTERS, MAX_DEPTH = 200_000, 2 << 20, 64
"""Limits on a document with all its aliases expanded."""

_BOOLEANS = re.compile(r"yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF")
_TAG = "tag:yaml.org,2002:"


class Spelled:
    """A number that keeps its source text, for a field that turns out to be a string, such as a serial number."""

    text: str


class _Whole(int, Spelled):
    pass


class _Real(float, Spelled):
    pass


class _Refusal(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


def parse(text: str, source: str) -> tuple[Any, Node | None]:
    """The value, and its syntax tree for line numbers. Both are None if the text has only comments."""
    # A comment that was saved in an East Asian or a DOS code page holds bytes that read as control characters.
    text = re.sub("[\x80-\x9f]", "\ufffd", text.replace("\u00a0", " "))
    # OpenCV writes '%YAML:1.0', which is no YAML at all, and '%YAML 1.1' would bring octal numbers back.
    text = re.sub(r"\A((?:[ \t]*(?:#.*)?\r?\n)*)%YAML[: ].*", r"\1", text)
    try:
        try:
            return _load(text)
        except MarkedYAMLError:  # YAML allows a tab between words, and spaces on any blank line. The library does not.
            if not re.search(r"\t|\n +\r?\n", text):
                raise
            return _load("".join(map(_without_inner_tabs, text.splitlines(keepends=True))))
    except _Refusal as refusal:
        line, message = refusal.line, refusal.message
    except MarkedYAMLError as error:
        line, message = _explain(error, text.splitlines())
    except ReaderError as error:
        line = text.count("\n", 0, error.position)
        message = f"character {error.character} is not text. Is the file damaged, or the wrong one?"
    except (YAMLError, ValueError, TypeError, KeyError, IndexError, OverflowError, AssertionError):
        raise AmiError(f"{source} is not valid YAML. Is it damaged, or the wrong file?") from None
    raise AmiError(f"{source}, line {line + 1}: {message}")


def to_yaml(data: dict[str, Any]) -> str:
    """Write YAML that reads as the same values in version 1.1, which ROS uses, and in 1.2."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=120)


def as_label(key: Any) -> str:
    """A mapping's key as text. A number keeps its spelling, so that 1.10 differs from 1.1."""
    if isinstance(key, bool):
        return "on" if key else "off"
    return key.text if isinstance(key, Spelled) else str(key)


def respell_numbers(text: str) -> str:
    """Rewrite each number in `text` as YAML 1.1 reads it. Version 0.1 stored the label 0.10 as 0.1, and 030 as 24."""

    def respell(found: re.Match[str]) -> str:
        with suppress(ValueError, yaml.YAMLError):
            return str(yaml.safe_load(found[0]))
        return found[0]

    return re.sub(r"(?<![\w.])[-+]?\.?[0-9](?:[\w.]|:[0-9]){0,30}(?!\w)", respell, text)


def line_of(node: Node, keys: Sequence[int | str]) -> int:
    """The line number, from 1, of the value at the path `keys`, or of its deepest ancestor that exists."""
    line = node.start_mark.line
    for wanted in keys:
        if isinstance(node, SequenceNode) and isinstance(wanted, int) and 0 <= wanted < len(node.value):
            node = node.value[wanted]
            line = node.start_mark.line
        elif isinstance(node, MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == wanted]):
            line, node = pairs[-1][0].start_mark.line, pairs[-1][1]
        else:
            break
    return line + 1


def _load(text: str) -> tuple[Any, Node | None]:
    reader = YAML(typ="safe", pure=True)
    reader.Composer, reader.Constructor = _Composer, _Constructor
    documents = [node for node in reader.compose_all(text) if node.value != ""]
    if len(documents) > 1:
        raise _Refusal(documents[1].start_mark.line, "a second document follows the '---'. Keep one.")
    return (reader.constructor.construct_document(documents[0]), documents[0]) if documents else (None, None)


class _Composer(Composer):
    """Enforces the size limits while parsing, counting each alias at its expanded size, to stop a YAML bomb early."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._values = self._characters = self._nesting = 0
        self._sizes: dict[Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.parser.peek_event(), (self._values, self._characters)
        line = event.start_mark.line
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            raise _Refusal(line, f"it is nested past the limit of {MAX_DEPTH} levels. Is it the right file?")
        node = super().compose_node(parent, index)
        self._nesting -= 1
        if node.end_mark is None:
            raise _Refusal(line, "an alias is inside its own anchor. Move it out.")
        values, characters = self._sizes.get(node) or (1, len(node.value) if isinstance(node, ScalarNode) else 0)
        self._values, self._characters = self._values + values, self._characters + characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else "2 MiB"
            raise _Refusal(line, f"with any aliases written out, it is over the limit of {limit}. Make it smaller.")
        if node not in self._sizes:
            self._sizes[node] = (self._values - before[0], self._characters - before[1])
            _refuse_repeated_keys(node)
        return node


def _refuse_repeated_keys(node: Node) -> None:
    """Refuse duplicate keys. Otherwise the last would silently win, which could undo a safety limit."""
    seen = set()
    for key, _ in node.value if isinstance(node, MappingNode) else ():
        if not isinstance(key, ScalarNode):
            raise _Refusal(key.start_mark.line, "a key is a list or a section. Check the brackets and braces.")
        if key.value in seen:
            raise _Refusal(key.start_mark.line, f"{reprlib.repr(key.value)} is given twice. Keep one.")
        seen.add(key.value)


class _Constructor(SafeConstructor):
    def text(self, node: ScalarNode) -> str | bool:
        """A string, or a boolean for an unquoted yes, no, on or off. A tag, as in `!!str no`, keeps it a string."""
        value = self.construct_scalar(node)
        is_bare = node.end_mark.index - node.start_mark.index == len(value) or (node.anchor and not node.style)
        return self.bool_values[value.lower()] if is_bare and _BOOLEANS.fullmatch(value) else value

    def number(self, node: ScalarNode) -> Any:
        text = self.construct_scalar(node)
        with suppress(ValueError, IndexError):
            if len(text) <= 200:
                whole = node.tag == f"{_TAG}int"
                number = _Whole(self.construct_yaml_int(node)) if whole else _Real(self.construct_yaml_float(node))
                number.text = text
                return number
        return text


for _name in ("str", "timestamp", "value"):
    _Constructor.add_constructor(_TAG + _name, _Constructor.text)
for _name in ("int", "float"):
    _Constructor.add_constructor(_TAG + _name, _Constructor.number)
_Constructor.add_constructor(_TAG + "opencv-matrix", _Constructor.construct_yaml_map)


class _Dumper(yaml.SafeDumper):
    """A subclass, so that the representers below do not change PyYAML for other code."""


_Dumper.add_representer(_Whole, lambda dumper, number: dumper.represent_int(int(number)))
_Dumper.add_representer(_Real, lambda dumper, number: dumper.represent_float(float(number)))
# Text that only YAML 1.2 takes for a number, such as 1e3 or 08, gets quotes too.
_Dumper.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?[0-9_.][-+0-9_.eEo]*$"), list("-+.0123456789"))


def _without_inner_tabs(line: str) -> str:
    """Replace tabs with spaces, except in the indentation, where their width is ambiguous."""
    words = line.lstrip(" \t")
    indent = line[: len(line) - len(words)] if words.strip() and not words.startswith("#") else ""
    return indent + words.replace("\t", " ")


def _explain(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line to look at, counted from 0, and the likeliest cause."""
    line = error.problem_mark.line if error.problem_mark else 0
    began = error.context_mark.line if error.context_mark else line
    here, problem, context = "".join(lines[line : line + 1]), error.problem or "", error.context or ""
    if conflicts := [number for number, text in enumerate(lines) if text.startswith("<<<<<<< ")]:
        return conflicts[0], "a merge conflict was left in it. Keep one side, and delete the markers."
    if here.lstrip().startswith("```"):
        return line, "a Markdown code fence was copied with it. Delete the lines that begin with ```."
    if "duplicate key" in problem:
        return line, "a key is given twice, in two spellings. Keep one."
    if re.match(r" *\t", here):
        advice = "Indent with spaces, not tabs."
    elif "flow" in context:
        line, advice = began, "Close every bracket, and put commas between the values."
    elif "escape" in problem:
        advice = "Write a path with /, or put it in single quotes."
    elif "quoted" in context:
        line, advice = began, "Close the quotes."
    elif "constructor" in problem:
        problem, advice = "it has a '!' tag that ami does not know", "Give a plain value."
    elif "alias" in problem:
        advice = "Define it first with &, or put text that begins with * in quotes."
    elif glued := [n for n in (began, line - 1, line) if re.match(r" *\w+(:\S| *=)", "".join(lines[n : n + 1]))]:
        line, advice = glued[0], "Write 'key: value', with a colon and a space."
    elif "mapping values" in problem and here.count(": ") > 1:
        advice = "Put text that holds a colon in quotes."
    else:
        line = began if "simple key" in context else line
        advice = "Write 'key: value', and indent the keys of one section equally."
    return line, f"not valid YAML ({problem[:200]}). {advice}"
