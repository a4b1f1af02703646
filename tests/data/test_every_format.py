"""One set of demos, damaged at random and written in every format, gives its own samples or a named problem."""

import shutil

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ami_core.common import poses
from ami_core.sensors.images import View
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.episodes.frames import Frames
from ami_tools.data.formats import open_datasets
from ami_tools.data.inspection.check import Checker
from ami_tools.data.inspection.info import summarise
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.sampling import sample_episode
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.settings.groups import DataSettings
from sample_episodes import (
    ROWS,
    ScriptedDemo,
    cell_map,
    frame_messages,
    shown_in,
    state_messages,
    umi_columns,
    vector_columns,
    write_bag,
    write_buffer,
    write_lerobot,
    write_mp4,
    write_recording,
)

DEMOS = [ScriptedDemo(number) for number in range(3)]
DAMAGED, LOST = 1, 2
"""The demo that is shuffled or has a gap, and the one that loses a file."""


def recordings(folder, rows, columns):
    for demo in DEMOS:
        write_recording(folder / f"{demo.number}.mcap", demo, rows.get(demo.number, range(ROWS)))
    return None, lambda: (folder / f"{LOST}.mcap").write_bytes(b"")


def bags(storage):
    def write(folder, rows, columns):
        for demo in DEMOS:
            states = state_messages(demo, rows.get(demo.number, range(ROWS)), columns)
            write_bag(folder / f"demo{demo.number}", states + frame_messages(demo), storage)
        return cell_map(folder), next(folder.glob(f"demo{LOST}/demo*")).unlink

    return write


def buffer(columns_of, camera):
    def write(folder, rows, columns):
        kept = [list(rows.get(demo.number, range(ROWS))) for demo in DEMOS]
        stored = [{key: each[kept[demo.number]] for key, each in columns_of(demo).items()} for demo in DEMOS]
        write_buffer(folder / "set.zarr", stored)
        return None, max(folder.glob(f"set.zarr/data/{camera}/[0-9]*")).unlink

    return write


def buffer_and_videos(folder, rows, columns):
    stored = []
    for demo in DEMOS:
        kept = list(rows.get(demo.number, range(ROWS)))
        stored.append({key: each[kept] for key, each in vector_columns(demo).items() if key != "top"})
        write_mp4(folder / f"videos/{demo.number}/0.mp4", demo.images)
    write_buffer(folder / "replay_buffer.zarr", stored)
    return None, lambda: shutil.rmtree(folder / f"videos/{LOST}")


def lerobot(version, still, lost):
    def write(folder, rows, columns):
        write_lerobot(folder / "a", DEMOS[:1], version, still)
        write_lerobot(folder / "b", DEMOS[1:], version, still, columns, {n - 1: each for n, each in rows.items()})
        return None, max(folder.glob(f"b/{lost}")).unlink

    return write


FORMATS = {
    "ami": recordings,
    "mcap": bags("MCAP"),
    "sqlite3": bags("SQLITE3"),
    "umi": buffer(umi_columns, "camera0_rgb"),
    "diffusion_policy": buffer(vector_columns, "top"),
    "diffusion_policy_videos": buffer_and_videos,
    "lerobot_v3.0": lerobot("v3.0", False, "meta/episodes/*/*"),
    "lerobot_v3.0_stills": lerobot("v3.0", True, "data/*/*"),
    "lerobot_v2.1": lerobot("v2.1", False, "videos/*/*/*"),
}


def true_samples(demo, spaces):
    """From the demo itself, through no file."""
    if spaces.raw:
        columns = {"state": demo.positions, "action": demo.positions + 1}
    else:
        columns = {"tcp": poses.encode(demo.tcp), "width": demo.widths, "commanded_width": demo.widths}
    frames = {camera: Frames(View.uncalibrated(32, 32), demo.times, None) for camera in spaces.cameras}
    return sample_episode(
        Episode("", frames, {name: Signal(demo.times, rows) for name, rows in columns.items()}), spaces
    )


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=8)
@example(order=range(ROWS), columns=range(7), gap=(20, 8), loses_a_file=True)
@example(
    order=np.random.default_rng(0).permutation(ROWS).tolist(), columns=range(7)[::-1], gap=None, loses_a_file=False
)
@given(
    order=st.just(range(ROWS)) | st.integers(0, 999).map(lambda n: np.random.default_rng(n).permutation(ROWS).tolist()),
    columns=st.permutations(range(7)),
    gap=st.none() | st.tuples(st.integers(5, 25), st.integers(4, 10)),
    loses_a_file=st.booleans(),
)
def test_the_samples_are_true_and_every_loss_is_named(tmp_path_factory, name, order, columns, gap, loses_a_file):
    folder, absent = tmp_path_factory.mktemp("set"), range(gap[0], sum(gap)) if gap else ()
    map_file, lose = FORMATS[name](folder, {DAMAGED: [row for row in order if row not in absent]}, columns)
    if loses_a_file:
        lose()
    datasets, checker = open_datasets([folder], map_file, quiet=True), Checker(DataSettings().spaces)
    kinds = {problem.kind for problem in checker.problems(summarise(datasets, checker.add)["missing"], datasets)}
    assert ("hole" in kinds, "missing" in kinds) == (bool(gap), loses_a_file)
    assert not kinds or gap or loses_a_file or list(order) != sorted(order)

    spaces = DataSettings(image_size=32).spaces(first_episode(datasets))
    cache = SampleCache.of(datasets, spaces, failures=False)
    batch, truths = cache.batch(np.arange(len(cache))), [true_samples(demo, spaces) for demo in DEMOS]
    shown = [shown_in(images[-1]) for images in batch[f"image_{spaces.lead_camera}"]]
    for (number, row), state, actions, imitate in zip(
        shown, batch["state"], batch["actions"], batch["imitate"], strict=True
    ):
        ahead = row + np.arange(spaces.horizon)
        assert (imitate == ((ahead < gap[0]) | (row > gap[0]) if gap and number == DAMAGED else True)).all()
        np.testing.assert_allclose(state, truths[number].state[row], atol=1e-4)
        np.testing.assert_allclose(actions[imitate], truths[number].actions[row][imitate], atol=1e-4)
    lacking = {(demo.number, row) for demo in DEMOS for row in range(ROWS)}.difference(shown)
    cut = {(DAMAGED, row) for row in range(gap[0], sum(gap) + spaces.state_history - 1)} if gap else set()
    assert len(shown) == len(set(shown)) and {each for each in lacking if not loses_a_file or each[0] != LOST} == cut
