"""`ami trials report`: one page that needs no other file, with its tables as CSV and Markdown."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.episodes.trials.log import Log
from ami_tools.evaluation.trials import charts, text
from ami_tools.evaluation.trials.findings import Comparison, ResultTable, compare, tabulate

MAX_CLIPS, MAX_NOTES, MAX_EMBEDDED_BYTES = 120, 200, 4 << 20
METHOD = (
    "Intervals are Wilson's, at 95%. Policies are compared on the same scenes with an exact two-sided sign test, "
    "which is McNemar's within one condition, and Holm's correction covers all {} comparisons of this report. "
    "A difference that is not established may still be real. The further trials are those that give an 80% chance "
    "to establish a difference of the size seen."
)


def write_report(logs: Sequence[Log], page: Path) -> dict[str, Any]:
    tables = [table for table in tabulate(logs) if table.cells]
    if not tables:
        raise AmiError(f"{logs[0].folder} holds no results yet. Run some trials first.")
    comparisons = compare(tables)
    method = METHOD.format(len(comparisons))
    sections = [(table, [c for c in comparisons if c.table is table]) for table in tables]
    head, tail = (
        files("ami_tools.evaluation.trials").joinpath("report.html").read_text("utf-8").split("<!-- trials -->")
    )
    body = "\n".join(part for section in sections for part in _page(*section))
    documents = {
        page: f"{head}<p>{escape(method)}</p>{body}{tail}",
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
            | {"difference": c.difference}
            | {"p": c.duel.p, "adjusted_p": c.adjusted_p, "winner": c.winner, "more_needed": c.more_needed}
            for c in comparisons
        ],
    }


def _markdown(table: ResultTable, comparisons: list[Comparison]) -> Iterator[str]:
    yield f"## {text.plain_markdown(table.title)}"
    yield from map(text.plain_markdown, table.caveats)
    yield text.to_markdown(text.rates(table))
    if comparisons:
        yield text.to_markdown(text.verdicts(comparisons))
    yield text.to_markdown(text.endings(table))
    if warnings := text.warnings(table):
        yield text.to_markdown(warnings)


def _require_replaceable(path: Path, document: str) -> None:
    """An earlier report is replaced, and nothing else: `--out README.html` must not cost a README.md."""
    if not path.is_file():
        return
    mark = ",".join(document.split(",")[:3]) if path.suffix == ".csv" else METHOD.partition("'")[0]
    with path.open("rb") as file:
        if (start := file.read(1 << 16)) and mark.encode() not in start:
            raise AmiError(f"{path} exists and is not part of a report of trials. Choose another --out.")


def _page(table: ResultTable, comparisons: list[Comparison]) -> Iterator[str]:
    yield f"<h2>{escape(table.title)}</h2>"
    yield from (f"<p class=caveat>{escape(caveat)}</p>" for caveat in table.caveats)
    yield text.to_html(text.rates(table))
    for figure in filter(None, (charts.rates(table), charts.few_shot(table))):
        yield f'<img class=plot alt="The table as a plot" src="{_address(charts.to_png(figure), "png")}">'
    yield "<h3>The conditions</h3><div class=row>"
    yield from (_figure(path, "jpeg", " · ".join([c.label, *c.setup])) for c, path in table.images.items())
    yield "</div>"
    if comparisons:
        won, undecided = [c for c in comparisons if c.winner], [c for c in comparisons if not c.winner]
        yield "<h3>Which policy is better?</h3>"
        yield text.to_html(text.verdicts(won)) if won else "<p>No difference is established.</p>"
        if undecided:
            yield f"<details{' open' * (len(undecided) <= 12)}><summary>{len(undecided)} not established</summary>"
            yield f"{text.to_html(text.verdicts(undecided))}</details>"
    yield f"<h3>How the episodes ended</h3>{text.to_html(text.endings(table))}"
    yield from _clips(table)
    if warnings := text.warnings(table):
        yield f"<h3>The scene monitor</h3>{text.to_html(warnings)}"
    heading, *rows = (row[1:7] for row in text.episodes([table]))
    if noted := [row for row in rows if row[-1]][:MAX_NOTES]:
        yield f"<details><summary>Notes</summary>{text.to_html([heading, *noted])}</details>"


def _clips(table: ResultTable) -> Iterator[str]:
    for policy in table.policies:
        clips = [
            (c, *clip) for (c, name), cell in table.cells.items() if name == policy for clip in cell.clips.values()
        ]
        if clips:
            yield f"<h4>{escape(policy)}: its first failure of each kind, at twice the speed</h4><div class=row>"
            for condition, result, path in clips[: MAX_CLIPS // len(table.policies)]:
                yield _figure(path, "webp", f"{result.ending} · {condition.label} · seed {result.trial.seed}")
            yield "</div>"


def _figure(path: Path, kind: str, caption: str) -> str:
    if not path.is_file() or path.is_symlink() or path.stat().st_size > MAX_EMBEDDED_BYTES:
        return ""
    address = _address(path.read_bytes(), kind)
    return f'<figure><img alt="" src="{address}"><figcaption>{escape(caption)}</figcaption></figure>'


def _address(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
