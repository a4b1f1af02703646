import contextlib
import math

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Strict, read_text, validate
from ami_core.common.yaml_text import parse, to_yaml

NUMBER_LIKE = st.text("0123456789eE._-+:xob", min_size=1, max_size=6)
TEXT = (
    NUMBER_LIKE | st.sampled_from(["yes", "No", "on", "y", "~", "null", "2026-01-02", "=", "<<"]) | st.text(max_size=8)
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


class Texts(Strict):
    one: str
    many: tuple[str, ...]
    named: dict[str, str]


def value_of(text):
    return parse(f"key: {text}", "test")[0]["key"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *{"030": 30, "08": 8, "-010": -10, "1e-3": 0.001, "-.5": -0.5, "1_000": 1000, "0x10": 16}.items(),
        *{"yes": True, "On": True, "NO": False, "off": False, "&a no": False, "'no'": "no", "!!str no": "no"}.items(),
        *{"y": "y", "n": "n", "1:30": "1:30", "2026-13-45": "2026-13-45", "\t3\t# three": 3}.items(),
        (">-\n \n  dim", "\ndim"),
    ],
)
def test_a_value_reads_as_it_was_meant(text, value):
    assert value_of(text) == value and isinstance(value_of(text), type(value))


@given(st.integers(-(10**9), 10**9), st.integers(0, 14))
def test_leading_zeros_change_nothing(number, width):
    assert value_of(f"{number:0{width}d}") == number


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.17e}", "{:+.17E}", "{:030.17g}"]))
def test_any_spelling_of_a_real_number_reads(number, spelling):
    assert math.isclose(value_of(spelling.format(number)), number, rel_tol=1e-15)


@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3))
def test_what_is_written_reads_back_the_same_here_and_in_yaml_1_1(data):
    text = to_yaml(data)
    assert parse(text, "test")[0] == data == yaml.safe_load(text)


@given(TEXT)
def test_text_that_a_yaml_1_1_writer_left_without_quotes_stays_text(text):
    data = {"one": text, "many": [text], "named": {"a": text}}
    record = validate(Texts, parse(yaml.safe_dump(data, default_flow_style=None), "test")[0], "test")
    assert record.model_dump(mode="json") == data


@settings(max_examples=200)
@given(st.text("{}[]:,-#&*!|>'\"<?%= \n\t\\01.ea", max_size=20))
def test_any_text_reads_or_is_refused_plainly(text):
    with contextlib.suppress(AmiError):
        assert isinstance(parse(f"first: 1\n{text}", "test")[0], dict)


@given(st.text("aä°µ€–“ß", max_size=6), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_each_encoding_gives_the_same_text(tmp_path_factory, word, encoding):
    path, text = tmp_path_factory.getbasetemp() / "encoded.yaml", f"name: é {' '.join(word)}\r\n"
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


@example(list("手首、中心。".encode("shift_jis")))
@example([0x81])
@given(st.lists(st.integers(128, 255), max_size=20))
def test_a_comment_in_any_other_encoding_does_no_harm(tmp_path_factory, comment):
    path = tmp_path_factory.getbasetemp() / "foreign.yaml"
    path.write_bytes(b"# " + bytes(comment) + b"\nname: caf\xe9\nhome: ~\n")
    assert parse(read_text(path), "test")[0] == {"name": "café", "home": None}


@pytest.mark.parametrize("head", ["%YAML:1.0\n---\n", "%YAML:1.0\r\n", "# lens\n%YAML 1.1\n---\n", "---\n"])
@pytest.mark.parametrize("tail", ["", "---\n", "...\n"])
def test_other_programs_headers_and_tags_read(head, tail):
    text = f"{head}matrix: !!opencv-matrix\n   rows: 010\n   data: [ 4.e+02, 0. ]\n{tail}"
    assert parse(text, "test")[0] == {"matrix": {"rows": 10, "data": [400, 0]}}


def test_aliases_and_merges_read():
    assert parse("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "test")[0]["b"] == {"x": 1, "y": 3}


def nested_aliases(first, shape):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{i + 1}: &a{i + 1} {shape % ','.join([f'*a{i}'] * 9)}" for i in range(12))]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nested_aliases("[x]", "[%s]"), "limit of 200,000 values"),
        (nested_aliases("{k: 1}", "{<<: [%s]}"), "limit of 200,000 values"),
        (nested_aliases("x" * 5000, "[%s]"), "limit of 2 MiB"),
        ("a: " + "[" * 500, "limit of 64 levels"),
        ("a: &a [*a]", "inside its own anchor"),
        ("a: 1\n---\na: 2", "line 3: a second document"),
        ("a: [1, 2\nb: 3\nc: 4", "line 1: .*Close every bracket"),
        ("a: 'x\nb: 3", "line 1: .*Close the quotes"),
        ('a: "C:\\data"', "single quotes"),
        ("a: 1\nb:2\nc: 3", "line 2: .*a colon and a space"),
        ("a: lamp: on", "colon in quotes"),
        ("a:\n\tb: 1", "line 2: .*not tabs"),
        ("a:\n    b: 1\n  c: 2", "line 3: .*indent the keys of one section equally"),
        ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x\n", "line 2: a merge conflict"),
        ("```yaml\na: 1\n```", "line 1: a Markdown code fence"),
        ("a: {1: x, 01: y}", "given twice"),
        ("a: 1\nb: \0", "line 2: character 0 is not text"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_refusal_names_its_cause(text, message):
    with pytest.raises(AmiError, match=message):
        parse(text, "test")
