"""`ami trials report`: one page that needs no other file, with its tables as CSV and Markdown."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.episodes.trials.clips import poster_path
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, Result
from ami_tools.evaluation.trials import charts, text
from ami_tools.evaluation.trials.findings import Comparison, ResultTable, compare, tabulate

MAX_NOTES, MAX_IMAGE_BYTES, MAX_CLIP_BYTES = 200, 4 << 20, 100 << 20
"""The last is for all clips of a page, in equal shares for its policies."""
METHOD = (
    "Intervals are Wilson's, at 95%. Policies are compared on the same scenes with an exact two-sided sign test, "
    "which is McNemar's within one condition, and Holm's correction covers all {} comparisons of this report. "
    "A difference has Tango's score interval with a continuity correction, at 95% and not adjusted. "
    "A difference that is not established may still be real. The further trials are those that give an 80% chance "
    "to establish a difference of the size seen."
)
HOW_TO_CONTINUE = {
    False: "For the further trials, repeat your 'ami trials run' command with these options at its end.",
    True: "For the further trials, set 'placements' in your plan file as below, and launch it again with that 'out'.",
}
"""By whether an operator ran them."""
CAUSES = {
    "missed": "Time ran out before the fingers had touched the target, or held an object that must be carried.",
    "dropped": "The fingers held the object and lost it, and time ran out.",
    "timed out": "Time ran out.",
}
"""Of the failures that a simulator judges without a note."""


def write_report(logs: Sequence[Log], page: Path) -> dict[str, Any]:
    tables = [table for table in tabulate(logs) if table.cells]
    if not tables:
        raise AmiError(f"{logs[0].folder} holds no results yet. Run some trials first.")
    comparisons = compare(tables)
    method = METHOD.format(len(comparisons))
    sections = [(table, [c for c in comparisons if c.table is table]) for table in tables]
    clip_bytes = MAX_CLIP_BYTES // sum(len(table.policies) for table in tables)
    body = "\n".join(part for section in sections for part in _page(*section, clip_bytes))
    documents = {
        page: framed("Perturbation trials", f"<p>{escape(method)}</p>{body}"),
        page.with_suffix(".md"): "\n\n".join(["# Trials", method, *(p for s in sections for p in _markdown(*s))])
        + "\n",
        page.with_suffix(".csv"): text.to_csv(text.cells(tables)),
        page.with_name(f"{page.stem}_episodes.csv"): text.to_csv(text.episodes(tables)),
    }
    for path in documents:
        _require_replaceable(path, documents[path])
    with ExitStack() as stack:  # None is replaced until all are written.
        for path, document in documents.items():
            stack.enter_context(replacing(path)).write_bytes(document.encode("utf-8", "replace"))
    return {
        "report": str(page),
        "cells": [row for table in tables for row in table.rows()],
        "comparisons": [
            {"task": c.table.task, "condition": c.condition, "policies": [c.one, c.other], **c.duel._asdict()}
            | {"difference": c.difference, "continue_with": c.continue_with}
            | {"p": c.duel.p, "adjusted_p": c.adjusted_p, "winner": c.winner, "more_needed": c.more_needed}
            for c in comparisons
        ],
        "voids": [
            {"task": table.task, "policy": policy, "condition": condition.label, "seed": r.trial.seed, "note": r.note}
            for table in tables
            for condition, policy, r in table.voids
        ],
    }


def framed(title: str, body: str) -> str:
    """A whole page in the reports' style, which may load nothing from elsewhere. Both arguments are HTML."""
    template = files("ami_tools.evaluation.trials").joinpath("report.html").read_text("utf-8")
    return Template(template).substitute(title=title, body=body)


def _markdown(table: ResultTable, comparisons: list[Comparison]) -> Iterator[str]:
    yield f"## {text.plain_markdown(table.title)}"
    yield from map(text.plain_markdown, table.caveats)
    yield text.to_markdown(text.rates(table))
    if comparisons:
        yield text.to_markdown(text.verdicts(comparisons))
    if further := text.further_trials(comparisons):
        yield from (HOW_TO_CONTINUE[table.is_live], text.to_markdown(further))
    grids = (text.endings(table), text.own_verdicts(table), text.voids(table), text.warnings(table))
    yield from map(text.to_markdown, filter(None, grids))


def _require_replaceable(path: Path, document: str) -> None:
    """An earlier report is replaced, and nothing else: `--out README.html` must not cost a README.md."""
    if not path.is_file():
        return
    mark = ",".join(document.split(",")[:3]) if path.suffix == ".csv" else METHOD.partition("'")[0]
    with path.open("rb") as file:
        if (start := file.read(1 << 16)) and mark.encode() not in start:
            raise AmiError(f"{path} exists and is not part of a report of trials. Choose another --out.")


def _page(table: ResultTable, comparisons: list[Comparison], clip_bytes: int) -> Iterator[str]:
    yield f"<h2>{escape(table.title)}</h2>"
    yield from (f"<p class=caveat>{escape(caveat)}</p>" for caveat in table.caveats)
    yield text.to_html(text.rates(table))
    for figure in filter(None, (charts.rates(table), charts.few_shot(table))):
        yield f'<img class=plot alt="The table as a plot" src="{_address(charts.to_png(figure), "image/png")}">'
    yield "<h3>The conditions</h3><div class=row>"
    yield from (_figure(path, " · ".join([c.label, *c.setup])) for c, path in table.images.items())
    yield "</div>"
    if comparisons:
        won, undecided = [c for c in comparisons if c.winner], [c for c in comparisons if not c.winner]
        yield "<h3>Which policy is better?</h3>"
        yield text.to_html(text.verdicts(won)) if won else "<p>No difference is established.</p>"
        if undecided:
            yield f"<details{' open' * (len(undecided) <= 12)}><summary>{len(undecided)} not established</summary>"
            yield text.to_html(text.verdicts(undecided))
            if further := text.further_trials(undecided):
                yield f"<p>{escape(HOW_TO_CONTINUE[table.is_live])}</p>{text.to_html(further)}"
            yield "</details>"
    yield f"<h3>How the episodes ended</h3>{text.to_html(text.endings(table))}"
    if own := text.own_verdicts(table):
        yield f"<h3>The policies' own verdicts</h3>{text.to_html(own)}"
    if voids := text.voids(table):
        yield f"<h3>Voided trials</h3>{text.to_html(voids)}"
    for policy in table.policies:
        yield from _clips(table, policy, clip_bytes)
    if warnings := text.warnings(table):
        yield f"<h3>The scene monitor</h3>{text.to_html(warnings)}"
    if notes := text.notes(table):
        yield f"<details><summary>Notes</summary>{text.to_html(notes[: 1 + MAX_NOTES])}</details>"


def _clips(table: ResultTable, policy: str, room: int) -> Iterator[str]:
    """A clip that does not fit in the `room` of bytes is named instead."""
    cells = [(condition, cell) for condition in table.images if (cell := table.cells.get((condition, policy)))]
    if any(cell.clips for _, cell in cells):
        yield f"<h3>{escape(policy)}: its first failure of each kind</h3>"
    for condition, cell in cells:
        for result, path in cell.clips.values():
            if _fits(path, room):
                player, room = _player(path), room - path.stat().st_size
            else:
                player = f"<p>The page has no room for this clip: {escape(str(path))}</p>"
            share = f"{cell.endings[result.ending]} of {len(cell.results)} episodes ended this way"
            caption = _caption(condition, result, table.is_live, share + ", shown at twice the speed" * _is_old(path))
            yield f"<figure class=clip>{player}<figcaption>{caption}</figcaption></figure>"


def _player(clip: Path) -> str:
    if _is_old(clip):
        return f'<img alt="" src="{_address(clip.read_bytes(), "image/webp")}">'
    still = poster_path(clip)
    poster = f'poster="{_address(still.read_bytes(), "image/jpeg")}"' if _fits(still, MAX_IMAGE_BYTES) else ""
    source = _address(clip.read_bytes(), "video/webm")
    return f'<video controls muted playsinline preload=metadata {poster} src="{source}"></video>'


def _is_old(clip: Path) -> bool:
    return clip.suffix == ".webp"


def _caption(condition: Condition, result: Result, is_live: bool, remark: str) -> str:
    cause = result.note or ("The operator gave no note." if is_live else CAUSES.get(result.ending, ""))
    force = "" if result.peak_force is None else f"peak force {result.peak_force:g} N"
    lines = (cause, f"seed {result.trial.seed}, after {result.seconds:g} s", force, remark, result.rollout)
    title = f"<b>{result.ending}</b> in {escape(condition.label)}"
    return "".join(f"<p>{line}</p>" for line in (title, *(escape(line) for line in lines if line)))


def _figure(path: Path, caption: str) -> str:
    if not _fits(path, MAX_IMAGE_BYTES):
        return ""
    address = _address(path.read_bytes(), "image/jpeg")
    return f'<figure><img alt="" src="{address}"><figcaption>{escape(caption)}</figcaption></figure>'


def _fits(path: Path, limit: int) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size <= limit


def _address(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
