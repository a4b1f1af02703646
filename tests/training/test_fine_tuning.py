from safetensors.torch import load_file

from ami_core.episodes.trials.log import Log
from ami_core.policy.bundle import Bundle
from ami_tools.data.formats.recordings import read_episode
from ami_tools.evaluation.trials import charts
from ami_tools.evaluation.trials.findings import tabulate


def test_a_policy_is_fine_tuned_and_its_snapshots_are_plotted(ami, trained, tmp_path):
    parent, few, tuned, bundles = trained.checkpoint, tmp_path / "few", tmp_path / "tuned", tmp_path / "bundles"
    recorded = ami("demos", "unplug_charger", "--episodes=1", "--seed=50", "--perturb=lighting", "--out", few, "--json")
    (episode,) = map(read_episode, few.iterdir())
    assert (recorded.json()["episodes"], recorded.json()["frames"]) == (1, len(episode.frames["wrist"].times))
    tune = ["train", few, "--from", parent, "--out", tuned, "--set=tune_steps=60", "--set=tune_snapshots=1"]
    assert "keeps the checkpoint's horizon" in ami(*tune, "--set=horizon=8").refusal()
    ami(*tune, "--json").json()
    ami("export", tuned, "--snapshots", "--out", bundles, "--json").json()

    before, after = sorted(bundles.iterdir())
    assert [Bundle.open(folder).contract.provenance.tuned_steps for folder in (before, after)] == [0, 60]
    unchanged = load_file(next(tuned.glob("*[!0-9]0.safetensors")))
    assert all(unchanged[name].equal(weight) for name, weight in load_file(parent / "mixing.safetensors").items())
    assert ami("replay", after, few, "--json").json()["errors"] != ami("replay", before, few, "--json").json()["errors"]

    task = tmp_path / "task.yaml"
    task.write_text("name: unplug_charger\ncameras: [wrist]\nscene: unplug_charger\ntime_limit: 1\n")
    options = ["--task", task, "--factors=lighting", "--episodes=1", "--workers=1", "--out", tmp_path / "trials"]
    ami("trials", "run", before, after, *options, "--json").json()
    (table,) = tabulate([Log.open(tmp_path / "trials")])
    assert charts.few_shot(table).axes[0].lines[0].get_xdata().tolist() == [0, 60]
    assert table.caveats == [f"Few-shot training may have shown these conditions to: {after.name}."]
