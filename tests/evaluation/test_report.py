import csv
from pathlib import Path

import numpy as np
import pytest

from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, Result, StudiedPolicy, Study, Trial

MARKUP, FORMULA = "<img src=x onerror=alert(1)>|$_^$", '=HYPERLINK("x"),\n1'


def write_log(folder, seed=0, **changes):
    """The first policy wins all 12 scenes of one condition, and 3 to 1 of the other's."""
    fields = {"task": "t", "live": True, "simulated": False, "cell": "", "episodes": 12, "seed": seed}
    policies = tuple(StudiedPolicy(name=name, sha256=name) for name in (MARKUP, FORMULA))
    study = Study(
        **fields | {"policies": policies, "conditions": (Condition(name=MARKUP), Condition(name="b"))} | changes
    )
    log, frames = Log(folder, study), np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
    log.create()
    for (policy, condition), won in {(0, 0): range(12), (1, 0): (), (0, 1): range(3), (1, 1): (5,)}.items():
        log.save_image("condition", condition, frames[0])
        for index in range(12):
            trial = Trial(policy=policy, condition=condition, seed=seed + index)
            result = Result(trial=trial, ending="success" if index in won else "dropped", note=FORMULA + MARKUP)
            log.save_clip(result, list(frames))
            log.append(result)
    return folder


def test_the_report_says_what_is_established_and_what_would_settle_the_rest(ami, tmp_path):
    clear, unclear = ami("trials", "report", write_log(tmp_path), "--json").json()["comparisons"]
    assert (clear["winner"], clear["p"], clear["adjusted_p"]) == (MARKUP, 2**-11, pytest.approx(2**-10))
    assert (unclear["winner"], unclear["wins"], unclear["losses"]) == (None, 3, 1) and unclear["more_needed"] > 50
    markdown = (tmp_path / "report.md").read_text()
    assert "100 (76–100)" in markdown and "more trials each would settle it" in markdown and "<img" not in markdown


def test_names_and_notes_stay_text_in_a_page_that_needs_no_other_file(ami, page, tmp_path):
    ami("trials", "report", write_log(tmp_path / "log"), "--out", tmp_path / "r.html", "--json").json()
    page.goto((tmp_path / "r.html").as_uri())
    assert MARKUP in page.inner_text("table") and FORMULA + MARKUP in page.text_content("details:last-of-type")
    images = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth && i.src.split(';')[0])")
    assert sorted(images) == [f"data:image/{kind}" for kind in ["jpeg"] * 2 + ["png"] + ["webp"] * 3]
    for name in ("r.csv", "r_episodes.csv"):
        with (tmp_path / name).open(newline="") as file:
            values = [value for row in csv.reader(file) for value in row]
        assert f"'{FORMULA}" in values and not any(value.startswith("=") for value in values)


def test_folders_join_unless_a_seed_or_a_name_would_count_twice(ami, tmp_path):
    first, later = write_log(tmp_path / "a"), write_log(tmp_path / "b", seed=12)
    assert {cell["episodes"] for cell in ami("trials", "report", first, later, "--json").json()["cells"]} == {24}
    assert "repeats seed" in ami("trials", "report", first, write_log(tmp_path / "c", seed=11)).refusal()
    retrained = write_log(tmp_path / "d", 50, policies=(StudiedPolicy(name=MARKUP, sha256="new"),) * 2)
    assert "another policy" in ami("trials", "report", first, retrained).refusal()


def test_a_log_from_an_editor_reads_and_a_wrong_line_is_named(ami, tmp_path):
    results = write_log(tmp_path) / "results.jsonl"
    clean = Log.open(tmp_path).results
    results.write_bytes(b"\xef\xbb\xbf" + results.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    assert Log.open(tmp_path).results == clean
    results.write_bytes(results.read_bytes().replace(b"success", b"triumph", 1))
    assert "line 1: not a result" in ami("trials", "report", tmp_path).refusal()


@pytest.mark.parametrize(("seed", "warned"), [(9999, True), (10_000, False)])
def test_seeds_that_training_may_have_seen_are_pointed_out(ami, tmp_path, seed, warned):
    ami("trials", "report", write_log(tmp_path, seed, simulated=True), "--json").json()
    assert ("may have seen" in (tmp_path / "report.md").read_text()) == warned


def test_a_log_of_format_version_1_opens():
    log = Log.open(Path(__file__).with_name("version_1"))
    first = log.results[Trial(policy=1, condition=0, seed=10_000)]
    assert (log.study.size, log.begun, first.ending, first.light) == (120, 2, "success", (0.445, 1.261, 0.747))
