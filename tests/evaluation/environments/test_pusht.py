import numpy as np
import pytest
import zarr

from ami_tools.data.formats import open_datasets
from ami_tools.evaluation.environments.pusht import PushT
from support import ROOT


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """Two pushes towards the block, in the layout of Diffusion Policy's file."""
    task, rows = PushT(), []
    for seed in range(2):
        observation, info = task.env.reset(seed=seed)
        for _ in range(20):
            action = 0.7 * info["pos_agent"] + 0.3 * info["block_pose"][:2]
            rows.append((observation["pixels"], [*info["pos_agent"], *info["block_pose"]], action))
            observation, *_, info = task.env.step(action)
    group = zarr.open_group(path := tmp_path_factory.mktemp("pusht") / "replay.zarr", "w")
    for name, values in zip(("img", "state", "action"), zip(*rows, strict=True), strict=True):
        group[f"data/{name}"] = np.array(values, np.float32)
    group["meta/episode_ends"] = np.array([20, 40])
    return path


def test_from_demonstrations_to_a_score(ami, scripted, trained, tmp_path):
    demos, out = tmp_path / "demos", tmp_path / "trials"
    assert ami("demos", "pusht", "--from", scripted, "--out", demos, "--json").json() == {"episodes": 2, "frames": 40}
    episode, original = open_datasets([demos])[0].load(0), zarr.open_group(scripted, "r")["data"]
    assert np.array_equal(episode.signals["state"].rows, original["state"][:20, :2])
    frames = episode.frames["image"]
    assert np.abs([*map(frames.view.at_size(96, 96).prepare, frames.all())] - original["img"][:20]).mean() < 2

    run = ["trials", "run", bundle := trained(demos), "--task=pusht", "--episodes=2", "--workers=1", "--out", out]
    assert "Choose from: none." in ami(*run, "--factors=lighting").refusal()
    (cell,) = ami(*run, "--json").json()["cells"]
    assert 0 < cell["score"] == ami("bench", "pusht", bundle, "--episodes=2", "--json").json()["score"]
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
