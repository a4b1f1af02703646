from dataclasses import replace

import numpy as np
import pytest

from ami_core.policy.bundle import Bundle
from ami_tools.data.episodes.alignment import aligned
from ami_tools.data.episodes.episode import Signal
from ami_tools.data.episodes.frames import Frames
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.inspection.check import Checker
from ami_tools.data.samples.sampling import sample_episode
from ami_tools.data.samples.selection import usable_episodes
from ami_tools.evaluation.scoring import Scores
from ami_tools.training.settings.groups import DataSettings
from support import robot_file

ENDS = range(40, 321, 40)
THIRD = slice(80, 120)


def kinds(episode):
    checker = Checker(DataSettings().spaces)
    checker.add(aligned(episode))
    return {problem.kind for problem in checker.problems([])}


@pytest.fixture
def episode(demos):
    return read_episode(demos / "episode_00000.mcap")


@pytest.fixture
def spaces(shipped):
    return Bundle.open(shipped).spaces


def test_good_demonstrations_have_no_problems_but_on_another_tcp(ami, demos, tmp_path):
    assert ami("data", "check", demos, "--robot", "sim", "--json").json()["problems"] == []
    turned = robot_file(tmp_path, arm__tcp__quaternion=[0, 0, 0.70711, 0.70711])
    assert "0 mm and 90°" in ami("data", "check", demos, "--robot", turned).out


@pytest.mark.parametrize(
    ("key", "rows", "damage", "kind"),
    [
        ("camera0_rgb", slice(90, 93), lambda rows: 0 * rows, "black_frames"),
        ("camera0_rgb", slice(85, 115), lambda rows: rows[0], "frozen_frames"),
        ("robot0_eef_pos", slice(100, 120), lambda rows: rows + 0.1, "pose_jump"),
        ("robot0_eef_rot_axis_angle", slice(100, 101), lambda rows: np.nan, "nan"),
        ("robot0_gripper_width", THIRD, lambda rows: 1000 * rows, "units"),
        ("robot0_eef_pos", THIRD, lambda rows: rows / 8, "outlier"),
    ],
)
def test_each_fault_is_found_in_its_episode(ami, write_zarr, umi_arrays, key, rows, damage, kind):
    umi_arrays[key][rows] = damage(umi_arrays[key][rows])
    (problem,) = ami("data", "check", write_zarr(ENDS, **umi_arrays), "--json").json()["problems"]
    assert problem["kind"] == kind and problem["episode"].endswith("episode 2")


def test_dropped_frames_are_counted_and_the_rest_stays_aligned(episode, spaces):
    frames = episode.frames["wrist"]
    kept = np.delete(np.arange(len(frames.times)), range(10, 15))
    gappy = replace(
        episode, frames={"wrist": Frames(frames.view, frames.times[kept], lambda rows: frames.read(kept[list(rows)]))}
    )
    assert kinds(gappy) == {"dropped_frames"}
    whole, rest = sample_episode(episode, spaces), sample_episode(gappy, spaces)
    np.testing.assert_array_equal(rest.actions, whole.actions[np.isin(whole.times, rest.times)])


def test_a_camera_on_another_clock_is_named(episode):
    frames = episode.frames["wrist"]
    late = {"wrist": replace(frames, times=frames.times - 2)}
    found = kinds(replace(episode, frames=late, lags=episode.lags | {"camera 'wrist'": 2.0}))
    assert {"clock_skew", "length_mismatch"} <= found


def test_an_idle_lead_in_is_reported_and_trimmed(episode, spaces):
    frames, waiting = episode.frames["wrist"], np.arange(-20, 0) / 10

    def longer(signal):
        return Signal(
            np.append(episode.times[0] + waiting - 0.2, signal.times), np.vstack([signal.rows[[0] * 20], signal.rows])
        )

    times = np.append(frames.times[0] + waiting, frames.times)
    first = next(frames.all())
    idle = replace(
        episode,
        signals={name: longer(signal) for name, signal in episode.signals.items()},
        frames={"wrist": Frames(frames.view, times, lambda _: iter([first] * 20 + list(frames.all())))},
    )
    assert kinds(idle) == {"idle"}
    np.testing.assert_array_equal(sample_episode(idle, spaces).times, sample_episode(episode, spaces).times)


@pytest.mark.parametrize(
    ("change", "failures", "used"),
    [
        ({"outcome": "failure"}, False, False),
        ({"outcome": "failure"}, True, True),
        ({"outcome": "discarded"}, True, False),
        ({"outcome": "corrected"}, False, True),
        ({"seed": 10_000}, False, False),
    ],
)
def test_which_episodes_training_uses(demos, episode, change, failures, used):
    (dataset,) = open_datasets([demos / "episode_00000.mcap"])
    dataset.load = lambda _: replace(episode, **change)
    assert len(list(usable_episodes([dataset], [], failures))) == used


def test_errors_are_in_millimetres_degrees_and_seconds(episode, spaces):
    samples, scores = sample_episode(episode, spaces), Scores(spaces)
    predicted = samples.actions.copy()
    predicted[..., 0] += 0.003
    predicted[:, 2:, 9] = samples.actions[:, :-2, 9]
    scores.add(predicted, samples.actions, samples.imitate)
    errors = scores.summary()
    assert errors["position_mm"]["policy"] == pytest.approx(3, abs=0.01) and errors["rotation_deg"]["policy"] < 1e-6
    late = [0, *[0.2] * (spaces.horizon - 3), 0.1]  # Step 1 was left alone, and the end cuts the last short.
    assert errors["grip_timing_s"]["policy"] == pytest.approx(np.mean(late))
    assert errors["position_mm"]["still"] > 20
    assert errors["grip_timing_s"]["still"] == pytest.approx(spaces.horizon / 2 / spaces.rate)
