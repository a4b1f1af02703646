import numpy as np
import pytest

from ami_core.policy.bundle import Bundle
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.outcome import JudgeCalibration
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.formats import open_datasets
from ami_tools.learn.variation import GRASP, Survey
from ami_tools.training import judging
from ami_tools.training.learning import FINDING, followed_columns
from ami_tools.training.settings.presets import PRESETS

SMALL = PRESETS["debug"] | {
    "backbone": "cnn",
    "warm_steps": 4,
    "distill_steps": 4,
    "cached_views": 2,
    "branch_steps": 4,
    "mixing_steps": 4,
}
OPTIONS = [
    f"--set={name}={value}" for name, value in (SMALL | {"validation_share": 0.25}).items() if name != "image_size"
]


def test_one_command_gives_a_bundle_with_a_judge_and_a_page(ami, demos, tmp_path, monkeypatch, no_plots):
    for name, value in {"LEAST_EPISODES": 4, "LEAST_RIGHT": 0, "STEPS": 20}.items():
        monkeypatch.setattr(judging, name, value)
    monkeypatch.setitem(FINDING, "image_size", 32)
    out = tmp_path / "skill"
    assert "Add at least" in ami("learn", demos, "--out", out, "--minutes=0.1", *OPTIONS).refusal()
    assert not out.exists()

    result = ami("learn", demos, "--out", out, *OPTIONS, "--json").json()
    assert result["has_judge"] and result["kept"][0] in ("invariant", "mixing")
    assert "the width of what is held" in result["never_varied"] and "where the grasp is" not in result["never_varied"]
    page = (out / "report.html").read_text()
    assert page.count("<img") == 10 and "never varied" in page and "Hiding the hottest square" in page

    policy = OnnxPolicy(bundle := Bundle.open(out), "cpu")
    assert bundle.contract.network["landmarks"] and bundle.contract.network["zoom"] == 1.5
    assert isinstance(policy.spec.judge, JudgeCalibration) and policy.spec.judge.ends_holding
    stored = bundle.check_pair()
    np.testing.assert_allclose(policy.outputs(policy.check_input())["judgement"], stored["judgement"], atol=1e-3)
    replayed = ami("replay", out, demos, "--provider=cpu", "--json").json()
    assert replayed["errors"]["position_mm"]["still"] == pytest.approx(result["errors"]["position_mm"]["still"])
    assert [bool(episode["progress"]) for episode in replayed["episodes"]] == [True] * 4
    assert "exists" in ami("learn", demos, "--out", out, *OPTIONS).refusal()


def test_the_mean_image_is_sharp_at_the_grasp_where_the_socket_never_varied(demos):
    survey = Survey(None)
    for episode in open_datasets([demos])[0].episodes([]):
        survey.add(episode)
    start, grasp = survey.findings().moments

    def blur(moment):
        return np.abs(moment.mean.astype(int) - moment.example)[40:150, 60:164].mean()

    assert grasp.name == GRASP and blur(grasp) < blur(start) / 2


@pytest.mark.parametrize(
    ("names", "is_target", "expected"),
    [(("b", "a"), True, (1, 0)), (("b", "a"), False, ()), (("b", "z"), True, (1, None)), ((), True, ())],
)
def test_raw_actions_become_offsets_only_from_the_columns_that_follow_them(names, is_target, expected):
    times = np.arange(60) / 10
    state = np.sin(times[:, None] + [0, 2, 4])
    targets = np.sin(times[:, None] + [2.1, 0.1])
    actions = targets if is_target else targets - state[:, [1, 0]]
    signals = {"state": Signal(times, state), "action": Signal(times, actions)}
    episode = Episode("raw", {}, signals, columns={"state": ("a", "b", "c"), "action": names})
    assert followed_columns(episode) == expected
