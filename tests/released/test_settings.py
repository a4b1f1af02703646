"""Every key of the release's settings files, and every `--set` name, still means what it meant."""

from pathlib import Path

import pytest
import yaml

from released.internals import read_settings

SETTINGS = Path(__file__).parent / "files" / "settings"
PATTERNS = {
    "robot": "robots/*.yaml",
    "task": "tasks/*.yaml",
    "input": "inputs/*.yaml",
    "map": "*map.yaml",
    "suite": "*suite.yaml",
    "plan": "plan.yaml",
}


def assert_understood(written, read, key):
    if isinstance(written, dict):
        for name, value in written.items():
            assert_understood(value, read[name], f"{key}.{name}")
    elif isinstance(written, list):
        if key.endswith("factors"):  # Their order has no meaning.
            written, read = sorted(written), sorted(read)
        for value, found in zip(written, read, strict=True):
            assert_understood(value, found, key)
    elif isinstance(written, str) and isinstance(read, dict):  # A plan's short form of a setting.
        assert read["setup"] == written, key
    elif isinstance(written, str) and isinstance(read, list):  # One name in place of a list.
        assert read == [written], key
    elif isinstance(written, str) and read != written:  # A path, which has been made absolute.
        assert Path(read).exists() and Path(read).name == Path(written).name, key
    else:
        assert read == pytest.approx(written, abs=1e-5), key


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, str(path.relative_to(SETTINGS)))
        for kind, glob in PATTERNS.items()
        for path in sorted(SETTINGS.glob(glob))
    ],
)
def test_a_settings_file_is_read_whole(kind, name):
    written = yaml.safe_load((SETTINGS / name).read_text())
    written.pop("format_version", None)
    assert_understood(written, read_settings(kind, SETTINGS / name), kind)


def test_every_set_name_reaches_its_setting(ami, files):
    """A run resumes only with the settings that it had, so each one must override this other preset and recipe."""
    pytest.importorskip("torch")
    settings = yaml.safe_load(Path("checkpoint/checkpoint.yaml").read_text())["settings"]
    del settings["cameras"]  # It is null, which --set cannot say.
    changes = [f"--set={name}={value}" for name, value in settings.items()]
    command = ("train", "recordings", "--preset=gpu", "--recipe=standard", "--out=checkpoint", "--resume", *changes)
    assert ami(*command, "--json").json()["final_loss"] == pytest.approx(0.07794, abs=1e-4)
    assert "wrist" in ami(*command, "--set=cameras=[wrist]").refusal()
