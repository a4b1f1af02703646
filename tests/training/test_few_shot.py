from safetensors.torch import load_file

from ami_core.episodes.trials.log import Log
from ami_core.policy.bundle import Bundle
from ami_tools.evaluation.trials import charts
from ami_tools.evaluation.trials.findings import tabulate
from support import FEW_STEPS


def test_a_policy_learns_on_and_its_snapshots_are_plotted(ami, demos, tmp_path):
    parent, few, tuned, bundles = (tmp_path / name for name in ("parent", "few", "tuned", "bundles"))
    ami("train", demos, "--preset=debug", "--out", parent, "--json").json()
    ami("demos", "unplug_charger", "--episodes=1", "--seed=50", "--perturb=lighting", "--out", few, "--json").json()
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


def test_reused_stages_give_the_weights_of_a_whole_run(ami, demos, tmp_path):
    train = ["train", demos, "--preset=debug", *FEW_STEPS, "--json", "--out"]
    ami(*train, tmp_path / "dp", "--method=dp").json()
    ami(*train, tmp_path / "whole").json()
    ami(*train, tmp_path / "reused", "--reuse", tmp_path / "dp").json()
    assert len({(tmp_path / name / "mixing.safetensors").read_bytes() for name in ("whole", "reused")}) == 1
    assert "seed was 0" in ami(*train, tmp_path / "no", "--reuse", tmp_path / "dp", "--set=seed=1").refusal()
