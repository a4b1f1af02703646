import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml, write_mapping
from ami_core.episodes.task import Task
from ami_core.episodes.trials.plan import TrialPlan
from ami_core.robot import Camera, Limits, Robot, load_robot
from ami_core.sensors.intrinsics import load_lens
from ami_nodes.arguments import LaunchArguments
from ami_tools.training.settings.presets import resolve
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
        ("base_frame:", "base_frame: no  #", "got no, off or false. Put it in quotes"),
        ("velocity: 1.5", "velocity:", "limits.velocity: it has no value"),
        ("velocity: 1.5", "velocity: 1.5 rad/s", "should be a number; got '1.5 rad/s'. Leave the unit out"),
        ("-1.5355", "\u22121.5355", "Retype its minus sign"),
        ("  table_height:", "table_height:", "Indent it under 'workspace'"),
        ("  wrist:", "  ../wrist:", "'../wrist' is not a valid name"),
        ("[0.0, 0.0, 0.16]", "[0.0, 0.16]", "the list is too short"),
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


@pytest.fixture
def read(tmp_path):
    def read(kind, text):
        (tmp_path / "a.yaml").write_text(text)
        return read_yaml(tmp_path / "a.yaml", kind)

    return read


def test_a_value_takes_the_type_that_its_key_wants(read, tmp_path):
    task = read(Task, "format_version: '1'\nname: a\ncameras: wrist\ntime_limit: 030\nbundle: 0010")
    assert (task.cameras, task.time_limit, task.bundle) == (("wrist",), 30, tmp_path / "0010")
    assert type(task.time_limit) is float
    task = read(Task, "name: a\ncameras: wrist, front\ntime_limit: 1:30\nhome:")
    assert (task.cameras, task.time_limit, task.home) == (("wrist", "front"), 90, None)
    camera = read(Camera, "calibration: a\nrealsense: 012345670123\nmasks: one, two.yaml")
    assert (camera.realsense, camera.masks) == ("012345670123", (tmp_path / "one, two.yaml",))


def test_an_emptied_section_has_its_defaults(read):
    assert read(Robot, SIM[: SIM.index("limits:")] + "limits:\n#  jerk: 3\n").limits == Limits()
    assert read(Camera, "calibration: a\nsource: b\nmasks:\n#  - c").masks == ()


def test_any_time_may_be_minutes_and_seconds(read):
    assert read(Limits, "hold_timeout: 1:30").hold_timeout == 90
    with pytest.raises(AmiError, match="90 is past 2 s"):
        read(Limits, "image_timeout: 1:30")


def test_a_plans_labels_are_as_they_were_typed(read):
    plan = read(TrialPlan, "policies: {a: b}\nfactors: {lamp: {on: a, no: b, 0.50: c, 08: d, 030: e, 1e3: 40}}")
    assert list(plan.factors["lamp"]) == ["on", "off", "0.50", "08", "030", "1e3"]


def test_a_key_without_effect_is_named_once(read, capsys):
    for _ in range(2):
        read(Robot, SIM.replace("  wrist:\n", "  wrist:\n    fourcc: YUYV\n"))
        resolve("debug", "dp", ["alpha=0.5", "horizon=8"])
    first, second = capsys.readouterr().err.splitlines()
    assert f"line {line_of('  wrist:') + 1}: cameras.wrist.fourcc has no effect" in first
    assert "--set alpha has no effect" in second


def test_no_shipped_robot_gets_a_warning(read, capsys):
    assert [read(Robot, path.read_text()) for path in (ROOT / "config/robots").glob("*.yaml")]
    assert not capsys.readouterr().err


def test_set_reads_like_a_file():
    changes = ["horizon=016", "warm_steps=1e4", "states=Gravity,wrench", "cameras=wrist", "jitter=off", "fade=yes"]
    settings = resolve("debug", "ami-soft", changes)
    assert (settings.data.horizon, settings.stages.warm_steps) == (16, 10_000)
    assert (settings.augmentation.jitter, settings.experiments.fade) == (0, True)
    assert (settings.data.states, settings.data.cameras) == (("gravity", "wrench"), ("wrist",))


def test_launch_arguments_read_like_a_file():
    options = LaunchArguments.parse(
        {"seed": "010", "delays": "[0.17, .1, 1e-1]", "perturb": "['lighting']", "realign": "on"}
    )
    assert (options.seed, options.delays, options.perturb) == (10, (0.17, 0.1, 0.1), ("lighting",))
    assert options.realign is True
    assert LaunchArguments.parse({"seed": "1e4"}).seed == 10_000


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("episodes", "1.5", r"a whole number; got '1\.5'\.$"),
        ("video", "\udcff.mp4", "not UTF-8"),
        ("namespace", "küche", r"letters \(A to Z\)"),
        ("robot", "~nobody_here/cell.yaml", "is not a file"),
    ],
)
def test_a_bad_launch_argument_is_named(name, text, message):
    with pytest.raises(AmiError, match=message):
        load_robot(LaunchArguments.parse({name: text}).robot)


def test_nothing_is_written_that_could_not_be_read_again(tmp_path):
    with pytest.raises(AmiError, match="limit of 1 MiB"):
        write_mapping(tmp_path / "a.yaml", {"setup": "\u00e4" * 2**18})
    assert not list(tmp_path.iterdir())


def test_launch_arguments_survive_being_text():
    options = LaunchArguments.parse(
        {"perturb": "Table_Texture, lighting", "speed": "0.5", "window": "False", "rate": ""}
    )
    assert (options.perturb, options.speed, options.window) == (("lighting", "table_texture"), 0.5, False)
    assert LaunchArguments.parse(options.as_text()) == options
