import shutil
from dataclasses import replace

import numpy as np
import torch

from ami_tools.data.episodes.episode import Signal
from ami_tools.data.formats import open_datasets
from ami_tools.training import judging
from ami_tools.training.checkpoint import Checkpoint
from ami_tools.training.verdicts import read_verdicts
from support import ROOT

ROLLOUT = next((ROOT / "tests/released/files/rollouts").glob("*.mcap"))


def labelled_rollouts(folder, *outcomes):
    folder.mkdir()
    for outcome in outcomes:
        shutil.copy(ROLLOUT, folder / f"{outcome}.mcap")
        (folder / f"{outcome}.label.yaml").write_text(f"format_version: 1\noutcome: {outcome}\n")
    return folder


def test_an_operators_verdicts_teach_the_judge_and_leave_the_policy_alone(ami, trained, demos, tmp_path, monkeypatch):
    before, after = trained.checkpoint, tmp_path / "after"
    rollouts = labelled_rollouts(tmp_path / "rollouts", "success", "failure", "unjudged")
    assert "only roll-outs" in ami("judge", before, rollouts, "--out", after).refusal()
    assert "inside the checkpoint" in ami("judge", before, demos, "--out", before / "new").refusal()
    assert "a judge needs 10" in ami("judge", before, demos, rollouts, "--out", after).refusal()
    assert not after.exists()

    for name, value in {"LEAST_EPISODES": 4, "LEAST_RIGHT": 0, "STEPS": 20}.items():
        monkeypatch.setattr(judging, name, value)
    said = ami("judge", before, demos, rollouts, "--out", after).err
    assert "from 1 successes and 1 failures" in said and "unjudged.mcap is labelled neither" in said
    assert Checkpoint.open(after).judge()[0] and not Checkpoint.open(before).judge()[0]
    assert (after / "mixing.safetensors").read_bytes() == (before / "mixing.safetensors").read_bytes()
    ami("judge", before, rollouts, demos, "--out", reordered := tmp_path / "reordered", "--json").json()
    assert Checkpoint.open(reordered).judge()[1] == Checkpoint.open(after).judge()[1]
    assert "exists" in ami("judge", before, demos, "--out", after).refusal()


def test_a_roll_out_with_other_inputs_is_left_out(trained, tmp_path):
    checkpoint, rollouts = Checkpoint.open(trained.checkpoint), labelled_rollouts(tmp_path / "rollouts", "failure")
    episodes = open_datasets([rollouts], rollouts=True)[0].episodes([])
    spaces = checkpoint.run.spaces
    renamed = spaces.model_copy(update={"cameras": {"front": spaces.cameras["wrist"]}})
    verdicts = read_verdicts(episodes, checkpoint.policy(), renamed, None)
    assert not verdicts.undone and "other inputs" in verdicts.left_out[0]


def test_a_correction_is_not_done_before_its_first_takeover_and_a_failure_never(trained, demos):
    checkpoint, episode = Checkpoint.open(trained.checkpoint), open_datasets([demos])[0].load(0)
    times = episode.lead_signal.times
    steering = Signal(times, (np.abs(times - times[0] - 2.5) <= 0.5)[:, None].astype(float))

    def undone(outcome, **signals):
        changed = replace(episode, outcome=outcome, signals={**episode.signals, **signals})
        found = read_verdicts([changed], checkpoint.policy(), checkpoint.run.spaces, None)
        assert not found.done and not found.left_out
        return found.undone

    assert undone("success") == []
    (whole,), (early,) = undone("failure"), undone("corrected", demonstrating=steering)
    assert 10 < len(early) <= 21 < len(whole)
    torch.testing.assert_close(early, whole[: len(early)])
