import numpy as np
import pytest
import zarr

from ami_tools.data.formats import open_datasets
from support import ROOT


def test_the_dataset_keeps_the_images_and_loses_the_blocks_pose(ami, pushes, tmp_path):
    demos = tmp_path / "demos"
    assert ami("demos", "pusht", "--from", pushes, "--out", demos, "--json").json() == {"episodes": 2, "frames": 40}
    episode, original = open_datasets([demos])[0].load(0), zarr.open_group(pushes, "r")["data"]
    assert np.array_equal(episode.signals["state"].rows, original["state"][:20, :2])
    frames = episode.frames["image"]
    assert np.abs([*map(frames.view.at_size(96, 96).prepare, frames.all())] - original["img"][:20]).mean() < 2


def test_trials_give_the_benchmarks_score(ami, pusht_bundle, tmp_path):
    out = tmp_path / "trials"
    run = ["trials", "run", pusht_bundle, "--task=pusht", "--episodes=2", "--workers=1", "--out", out]
    assert "Choose from: none." in ami(*run, "--factors=lighting").refusal()
    (cell,) = ami(*run, "--json").json()["cells"]
    assert 0 < cell["score"] == ami("bench", "pusht", pusht_bundle, "--episodes=2", "--json").json()["score"]
    ami("trials", "report", out, "--json").json()
    assert f"score {cell['score']:.3f}" in (out / "report.html").read_text()
    assert str(cell["score"]) in (out / "report.csv").read_text()


def test_peoples_actions_score_the_same_when_they_are_replayed(ami, shared):
    source = shared / "pusht/pusht_cchi_v7_replay.zarr.zip"
    result = ami("bench", "environment", "pusht", "--from", source, "--episodes=3", "--json").json()
    assert result["native"] > 0.8 and result["replayed"] == pytest.approx(result["native"], abs=0.02)


def test_the_demonstrations_must_be_push_ts(ami, tmp_path):
    other = ROOT / "tests/data/lerobot_v30"
    assert "Give --from" in ami("demos", "pusht", "--out", tmp_path).refusal()
    assert "does not hold Push-T's" in ami("demos", "pusht", "--from", other, "--out", tmp_path).refusal()
