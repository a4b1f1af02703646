"""`learn`: check the data, train, distil, export, and assess the result."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ami_core.common.errors import AmiError, warn
from ami_core.common.outputs import is_occupied, publishing_folder
from ami_core.policy.bundle import Bundle
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_tools.common.progress import say, track
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.inspection.check import Checker, Problem
from ami_tools.data.samples.selection import why_excluded
from ami_tools.learn.assessment import assess
from ami_tools.learn.page import write_page
from ami_tools.learn.saliency import find_saliency
from ami_tools.learn.variation import Survey
from ami_tools.training.commands import AnyPath, open_training_data
from ami_tools.training.settings import Settings
from ami_tools.training.settings.presets import Overrides, by_name, resolve

PAGE = "report.html"
HELD_OUT_SHARE = 0.1
MAX_MINUTES = 100_000


class LearningResult(NamedTuple):
    bundle: Path
    page: Path
    checkpoint: Path
    """The undistilled run, for `train`'s `fine_tune_from`."""
    kept: tuple[str, ...]
    """The stage that the policy is from, and then "distilled" if it is."""
    errors: dict[str, Any]
    """On the held-out episodes, as `ami replay` gives them."""
    more_data_helps: bool
    never_varied: tuple[str, ...]
    has_judge: bool


def learn(
    datasets: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    minutes: float | None = None,
    settings: Overrides | None = None,
    depth: str | None = None,
    map_file: AnyPath | None = None,
) -> LearningResult:
    """Turn demonstrations into a bundle with the default recipe, as `ami learn` does. Call it again to resume.

    Args:
        datasets: One dataset or several, in any format that `ami data` reads.
        out: A new or empty folder for the bundle and its page. The checkpoints go beside it, in `OUT_training`.
        minutes: Shorten the training so that all of it takes about this long. By default it is not shortened.
        settings: Changes to the settings, by the names of `--set`.
        depth: Adds a depth channel: `sensor`, a depth bundle, or a Depth Anything hub name or folder.
        map_file: A YAML file that says what a foreign dataset's streams are.

    Raises:
        AmiError: An argument, a dataset or the folder cannot be used. The message names the fix.
    """
    if minutes is not None and not 0 < minutes <= MAX_MINUTES:
        raise AmiError(f"minutes is {minutes}. Give a number over 0 and up to {MAX_MINUTES}.")
    deadline, out = minutes and time.monotonic() + 60 * minutes, Path(out)
    changes, opened = (
        {"validation_share": HELD_OUT_SHARE} | by_name(settings or ()),
        open_training_data(datasets, map_file),
    )
    distilling = {name: changes.pop(name) for name in ["distill_steps"] if name in changes}
    resolved = resolve("cpu", "ami-soft", changes, rate=opened[0].policy_rate).replace(**distilling)
    if not resolved.experiments.freeze_encoders:
        raise AmiError("ami learn compares stages that share an encoder. For freeze_encoders=false, use 'ami train'.")
    work = out.absolute().with_name(f"{out.absolute().name}_training")
    from ami_tools.training.export.bundles import export_bundle
    from ami_tools.training.learning import TEACHER, train_best

    if is_occupied(work) and not (work / TEACHER).is_dir():
        raise AmiError(f"{work}, where the checkpoints would go, holds something else. Choose another --out.")
    with publishing_folder(out) as folder:
        problems, survey = _inspect(opened, resolved)
        learnt = train_best(opened, resolved, work, depth, deadline, changes)
        say("Exporting and assessing the policy.")
        export_bundle(learnt.checkpoint, work / "bundle", overwrite=True)
        shutil.copytree(work / "bundle", folder, dirs_exist_ok=True)
        shutil.rmtree(work / "bundle")
        policy = OnnxPolicy(Bundle.open(folder), "cpu")
        assessment, variation = assess(policy, learnt.samples), survey.findings()
        saliency = find_saliency(policy, learnt.samples, assessment.held_out_rows)
        write_page(folder / PAGE, policy.bundle, learnt.errors, learnt.kept, assessment, variation, saliency, problems)
    return LearningResult(
        out,
        out / PAGE,
        work / TEACHER,
        learnt.kept,
        assessment.held_out.summary(),
        assessment.more_data_helps,
        tuple(spread.name for spread in variation.spreads if spread.never_varied),
        bool(policy.spec.judge),
    )


def _inspect(datasets: Sequence[Dataset], settings: Settings) -> tuple[list[Problem], Survey]:
    checker, survey, unread = Checker(settings.data.spaces), Survey(settings.data.cameras), list[str]()
    episodes = (episode for dataset in datasets for episode in dataset.episodes(unread))
    for episode in track(episodes, "Checking the data", sum(map(len, datasets))):
        checker.add(episode)
        if not why_excluded(episode, settings.data.failures):
            survey.add(episode)
    problems = [problem for problem in checker.problems(unread, datasets) if problem.kind != "idle"]
    if problems:
        warn(f"the data have {len(problems)} problems, which 'ami data check' lists. The first: {problems[0].detail}")
    return problems, survey
