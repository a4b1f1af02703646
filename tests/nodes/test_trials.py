import json
import os
import shutil
import signal

import pytest
from std_msgs.msg import String

from ami_core.episodes.trials.live import next_trial
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, StudiedPolicy, Study
from ami_core.recording.reader import read_messages
from ami_nodes.common.node import LATCHED

PLAN = """
policies: {veteran: veteran, novice: novice}
placements: 1
factors:
  light:
    day: Open the <b>blinds</b>.
    dusk: {setup: Close the blinds., perturb: lighting}
"""


@pytest.fixture
def arguments(shipped, tmp_path):
    for name in ("veteran", "novice"):
        shutil.copytree(shipped, tmp_path / name)
    (tmp_path / "plan.yaml").write_text(PLAN)
    (tmp_path / "task.yaml").write_text("name: my_task\ncameras: [wrist]\nscene: unplug_charger\ntime_limit: 1.5\n")
    return ["perturbation_trials", "console_port:=0", f"out:={tmp_path / 'out'}"] + [
        f"{name}:={tmp_path / name}.yaml" for name in ("plan", "task")
    ]


def test_a_blind_plan_is_completed_on_the_page_across_a_kill(ami, probe, page, arguments, tmp_path):
    turns = probe.collect(String, "/ami/turn", LATCHED)

    def shows(selector, text):
        probe.until(lambda: (probe.spin(0.1), text in page.inner_text(selector))[1])

    def launch():
        probe.status.clear()
        run = probe.run(*arguments)
        probe.until(lambda: "address" in probe.status["console"])
        page.goto(probe.status["console"]["address"])
        return run

    def begin(number):
        shows("#progress", f"Trial {number} of 4")
        shows("#phase", "Ready.")
        page.keyboard.press("Enter")
        probe.until(lambda: (probe.spin(0.05), page.is_visible("#verdicts"))[1])
        shown = page.content() + page.evaluate("fetch('/state').then(answer => answer.text())")
        assert "veteran" not in shown and "novice" not in shown

    def judge(number, key, note=""):
        begin(number)
        shows("#phase", "Your verdict?")
        page.fill("#note", note)
        page.locator("#note").blur()
        ran.append(json.loads(turns[-1].data)["policy"])
        page.keyboard.press(key)
        page.keyboard.press("Enter")

    ran, run = [], launch()
    shows("#setup", "light: Open the <b>blinds</b>.")
    judge(1, "1", "=slipped 2")
    shows("#progress", "Trial 2 of 4")
    assert page.get_attribute(".guide", "href").startswith("data:image/jpeg")
    shows("#light", "At this condition's first trial: brightness")
    begin(2)
    os.killpg(run.pid, signal.SIGKILL)
    probe.finish(run)
    probe.spin(0.5)

    (tmp_path / "plan.yaml").write_text(PLAN.replace("Close", "Half close"))
    assert "conditions differed" in ami("run", *arguments).refusal()
    (tmp_path / "plan.yaml").write_text(PLAN)
    launch()
    for number, key in enumerate("234", 2):
        judge(number, key)
    shows("#progress", "All 4 trials are done")

    results = list(Log.open(tmp_path / "out").results.values())
    assert [result.ending for result in results] == ["success", "missed", "dropped", "timed out"]
    assert [result.trial.policy for result in results] == ran and sorted(ran[:2]) == sorted(ran[2:]) == [0, 1]
    assert results[0].note == "=slipped 2" and results[0].light == pytest.approx(results[1].light, rel=0.05)
    assert results[2].light != pytest.approx(results[0].light, rel=0.1)
    rollouts = {tmp_path / "out" / "rollouts" / result.rollout for result in results}
    assert len(rollouts) == 4 and all(path.stat().st_size > 50_000 for path in rollouts)
    assert sorted(read_messages(path)[0].outcome for path in rollouts) == ["failure"] * 3 + ["success"]
    assert all(result.peak_force is not None for result in results)
    assert len(ami("trials", "report", tmp_path / "out", "--json").json()["cells"]) == 4
    assert "1 trial(s) in out were begun and never judged" in (tmp_path / "out" / "report.md").read_text()


def test_either_policy_may_come_first(tmp_path):
    policies = tuple(StudiedPolicy(name=name, sha256="") for name in "ab")
    fields = {"task": "", "live": True, "simulated": True, "cell": "", "episodes": 5, "seed": 7}
    log = Log(tmp_path, Study(**fields, policies=policies, conditions=(Condition(name="c"),)))
    assert {(trial.policy, trial.seed) for trial in (next_trial(log) for _ in range(60))} == {(0, 7), (1, 7)}


def test_policies_that_the_page_would_give_away_are_refused(ami, arguments, with_depth, tmp_path):
    (tmp_path / "plan.yaml").write_text(PLAN.replace("novice: novice", f"novice: {with_depth}"))
    assert "would show which one runs" in ami("run", *arguments).refusal()
    assert "needs plan:=FILE" in ami("run", "perturbation_trials").refusal()
    assert not (tmp_path / "out").exists()
