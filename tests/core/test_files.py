import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ami_core.errors import AmiError
from ami_core.files import read_yaml
from ami_core.lens import load_lens
from ami_core.options import Options
from ami_core.robot import Robot
from support import ROOT

SIM = (ROOT / "config/robots/sim.yaml").read_text()
LENS = (ROOT / "calibration/sim_wrist.yaml").read_text()


def line_of(text):
    return SIM[: SIM.index(text)].count("\n") + 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, robot, encoding):
    (tmp_path / "a.yaml").write_bytes(("# Zelle für Tests\n\n" + SIM).replace("\n", "\r\n").encode(encoding))
    assert read_yaml(tmp_path / "a.yaml", Robot) == robot


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  jerk:", "  jerck:", f"line {line_of('  jerk:')}: limits.jerck: unknown key. Did you mean 'jerk'"),
        ("[0.0, 0.0, 0.16]", "[0, 0, 160]", "metres, not millimetres"),
        ("-1.5355", "-88", "radians, not degrees"),
        ("0.991445]", "0.9]", "unit quaternion"),
        ("velocity: 1.5", "velocity: 1,5", "decimals with a point"),
        ("velocity: 1.5", "velocity: .nan", "finite number"),
        ("velocity: 1.5", "velocity: 1.5\n  velocity: 3", "'velocity' is given twice"),
        ("format_version: 1", "format_version: 2", "Upgrade ami"),
        ("  jerk:", "\tjerk:", "not valid YAML"),
        ("8.0", "!!python/object/apply:os.getcwd []", "not valid YAML"),
        ("# The", "#" * 2**20, "limit of 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "a.yaml").write_text(SIM.replace(old, new, 1))
    with pytest.raises(AmiError, match=message):
        read_yaml(tmp_path / "a.yaml", Robot)


@given(st.floats(0, 1), st.integers(0, 30), st.text("{}[]:,-#&*!|>'\" \n\t0.9eax", max_size=8))
def test_a_garbled_file_reads_or_is_refused_plainly(tmp_path_factory, where, length, insert):
    path = tmp_path_factory.getbasetemp() / "garbled.yaml"
    for text, read in ((SIM, lambda: read_yaml(path, Robot).limits.jerk), (LENS, lambda: load_lens(path).fx)):
        start = int(where * len(text))
        path.write_text(text[:start] + insert + text[start + length :])
        with contextlib.suppress(AmiError):
            assert read() > 0


def test_launch_arguments_survive_being_text():
    options = Options.parse({"perturb": "Table_Texture, lighting", "speed": "0.5", "window": "False", "rate": ""})
    assert (options.perturb, options.speed, options.window) == (("lighting", "table_texture"), 0.5, False)
    assert Options.parse(options.as_text()) == options
