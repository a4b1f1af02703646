import csv
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, Result, StudiedPolicy, Study, Trial

MARKUP, FORMULA = "<img src=x onerror=alert(1)>|$_^$", '=HYPERLINK("x"),\n1'
BROKEN_WORDS = """() => {
    document.querySelectorAll("details").forEach(details => details.open = true);
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), broken = [];
    for (let text; text = texts.nextNode();)
        for (const word of text.parentElement.closest("table") ? text.data.matchAll(/\\S+/g) : []) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
        }
    return broken;
}"""


def write_log(folder, seed=0, frames=0, **changes):
    """The first policy wins all 12 scenes of one condition, and 3 to 1 of the other's."""
    fields = {"task": "t", "live": True, "simulated": False, "cell": "", "episodes": 12, "seed": seed}
    policies = tuple(StudiedPolicy(name=name, sha256=name) for name in (MARKUP, FORMULA))
    study = Study(
        **fields | {"policies": policies, "conditions": (Condition(name=MARKUP), Condition(name="b"))} | changes
    )
    log, images = Log(folder, study), np.random.default_rng(0).integers(0, 256, (1 + frames, 32, 32, 3), np.uint8)
    threads = set(threading.enumerate())
    log.create()
    for (policy, condition), won in {(0, 0): range(12), (1, 0): (), (0, 1): range(3), (1, 1): (5,)}.items():
        log.save_image("condition", condition, images[0])
        for index in range(12):
            trial = Trial(policy=policy, condition=condition, seed=seed + index)
            ending, measured = "success" if index in won else "dropped", {"peak_force": 10 * condition + index}
            result = Result(trial=trial, ending=ending, note=FORMULA + MARKUP, rollout=f"{folder} {trial}", **measured)
            log.save_clip(result, list(images[1:]))
            log.append(result)
            for encoder in set(threading.enumerate()) - threads:
                encoder.join()
    return folder


def test_the_report_says_what_is_established_and_what_would_settle_the_rest(ami, tmp_path):
    clear, unclear = ami("trials", "report", write_log(tmp_path), "--json").json()["comparisons"]
    assert (clear["winner"], clear["p"], clear["adjusted_p"]) == (MARKUP, 2**-11, pytest.approx(2**-10))
    assert (unclear["winner"], unclear["wins"], unclear["losses"]) == (None, 3, 1) and unclear["more_needed"] > 50
    markdown = (tmp_path / "report.md").read_text()
    assert "100 (76–100)" in markdown and "more trials each would settle it" in markdown and "<img" not in markdown
    (advice,) = unclear["continue_with"]
    assert advice.startswith("placements: ") and advice.endswith(f" and out:={tmp_path}") and not clear["continue_with"]


def test_names_and_notes_stay_text_in_a_page_that_needs_no_other_file(ami, page, tmp_path):
    ami("trials", "report", write_log(tmp_path / "log", frames=50), "--out", tmp_path / "r.html", "--json").json()
    page.goto((tmp_path / "r.html").as_uri())
    assert MARKUP in page.inner_text("table") and FORMULA + MARKUP in page.text_content("details:last-of-type")
    images = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth && i.src.split(';')[0])")
    assert sorted(images) == [f"data:image/{kind}" for kind in ["jpeg"] * 2 + ["png"]]
    assert page.locator("video[controls][poster]").count() == 3
    caption = page.inner_text(".clip figcaption")
    assert MARKUP in caption and "peak force 13 N" in caption and "9 of 12 episodes" in caption
    video = page.locator("video").first
    video.press("Space")
    video.evaluate("v => new Promise((played, failed) => { v.ontimeupdate = played; v.onerror = failed })")
    video.press("Space")
    assert video.evaluate("v => [v.paused, v.played.length, v.videoWidth, v.duration]") == [True, 1, 32, 10]
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert (page.evaluate(BROKEN_WORDS), page.evaluate("document.documentElement.scrollWidth")) == ([], width)
    for name in ("r.csv", "r_episodes.csv"):
        with (tmp_path / name).open(newline="") as file:
            values = [value for row in csv.reader(file) for value in row]
        assert f"'{FORMULA}" in values and not any(value.startswith("=") for value in values)


def test_endings_and_peak_forces_are_given_by_condition(ami, tmp_path):
    cell = ami("trials", "report", write_log(tmp_path), "--json").json()["cells"][2]
    assert (cell["factor"], cell["peak_force_median"], cell["peak_force_max"]) == ("b", 15.5, 21)
    markdown = (tmp_path / "report.md").read_text()
    assert "| 3 | 0 | 9 | 0 | 0 | 15.5 | 21.0 |" in markdown and "| 15 | 0 | 9 | 0 | 0 | 10.5 | 21.0 |" in markdown
    for name, column in (("report.csv", "peak_force_max"), ("report_episodes.csv", "peak force")):
        with (tmp_path / name).open(newline="") as file:
            assert max(float(row[column]) for row in csv.DictReader(file)) == 21


def test_a_log_without_forces_reports_none(ami, tmp_path):
    found = ami("trials", "report", Path(__file__).with_name("version_1"), "--out", tmp_path, "--json").json()
    written = [(tmp_path / name).read_text() for name in ("report.md", "report.csv", "report_episodes.csv")]
    assert not any("peak" in text for text in (str(found["cells"]), *written))


def test_voids_are_listed_with_their_reasons_apart_from_abandoned_trials(ami, tmp_path):
    log, trial = Log.open(write_log(tmp_path)), Trial(policy=0, condition=1, seed=12)
    for begun in [*log.results, trial, trial]:
        log.append(Result(trial=begun, ending="begun"))
    log.append(Result(trial=trial, ending="void", note="the cloth slipped"))
    (void,) = ami("trials", "report", tmp_path, tmp_path, "--json").json()["voids"]
    assert (void["condition"], void["seed"], void["note"]) == ("b", 12, "the cloth slipped")
    page = (tmp_path / "report.html").read_text()
    assert (
        "the cloth slipped" in page and "voided 1 trial" in page and f"1 trial(s) in {tmp_path.name} were begun" in page
    )


def joined(ami, *folders):
    """The number of scenes in every cell and comparison."""
    found = ami("trials", "report", *folders, "--json").json()
    (scenes,) = {cell["episodes"] for cell in found["cells"]} | {each["scenes"] for each in found["comparisons"]}
    return scenes


def test_on_a_robot_a_second_folder_has_new_scenes_and_a_copy_has_none(ami, tmp_path):
    first, second = write_log(tmp_path / "a"), write_log(tmp_path / "b")
    results = shutil.copytree(second, tmp_path / "copy") / "results.jsonl"
    results.write_text("".join(results.read_text().replace("dropped", "missed").splitlines(keepends=True)[:30]))
    assert joined(ami, first, results.parent, second, first) == 24
    assert "48 trial(s) in a are copies" in (first / "report.md").read_text()


def test_in_simulation_a_seed_counts_once_and_the_report_says_how_to_continue(ami, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [write_log(Path(name), seed, live=False, simulated=True) for name, seed in (("a", 0), ("b c", 8))]
    assert joined(ami, *folders) == 20
    assert "count once. For new scenes, run it again with --episodes 24 --out 'b c'" in Path("a/report.md").read_text()
    unclear = ami("trials", "report", *folders, "--json").json()["comparisons"][1]
    assert unclear["continue_with"] == [
        f"--episodes {12 + round(float(format(unclear['more_needed'], '.2g')))} --out 'b c'"
    ]


def test_a_name_stands_for_one_policy(ami, tmp_path):
    first = write_log(tmp_path / "a")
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
