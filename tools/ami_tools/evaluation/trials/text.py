"""Findings as grids of text, and grids as columns, Markdown, CSV and HTML. A user's words stay words in each."""

import csv
import html
import io
import re
from collections.abc import Sequence
from typing import Any, get_args

from ami_core.episodes.judge import Ending
from ami_core.episodes.trials.study import Result
from ami_tools.evaluation.trials.findings import Comparison, ConditionResult, ResultTable
from ami_tools.evaluation.trials.statistics import ranks_above

FAILURES = tuple(ending for ending in get_args(Ending) if ending != "success")
FORCES = ("peak_force_median", "peak_force_max")
LONG_TEXT = 40
"""A cell of more characters may wrap between its words."""

Grid = list[list[Any]]
"""The first row is the heading."""


def rates(table: ResultTable) -> Grid:
    def entry(cell: Any) -> str:
        if not cell:
            return ""
        rate = "{:.0f} ({:.0f}–{:.0f})".format(*(100 * x for x in (cell.rate, *cell.interval)))
        return rate + (", score {score:.3f} ± {standard_error:.3f}".format(**cell.score) if cell.score else "")

    grid: Grid = [["success in % (95% interval)", "episodes", *table.policies]]
    for condition in table.images:
        cells = [table.cells.get((condition, policy)) for policy in table.policies]
        if counts := sorted({len(cell.results) for cell in cells if cell}):
            grid.append(
                [condition.label, "–".join(map(str, dict.fromkeys([counts[0], counts[-1]]))), *map(entry, cells)]
            )
    if single := table.single_factors():
        means = [table.mean(policy) for policy in table.policies]
        grid.append([f"mean of {len(single)} factors", "", *("" if m is None else f"{100 * m:.1f}" for m in means)])
    return grid


def endings(table: ResultTable) -> Grid:
    """For each condition and policy, and then for each policy in all, with the peak forces if any were measured."""
    rows = [(c.label, p, cell) for c in table.images for p in table.policies if (cell := table.cells.get((c, p)))]
    if len(table.images) > 1:
        rows += [("in total", policy, table.total(policy)) for policy in table.policies]
    forces = FORCES * any(cell.forces for *_, cell in rows)
    grid: Grid = [["condition", "policy", "success", *FAILURES]]
    grid[0] += ["median peak force, N", "highest peak force, N"] * bool(forces)
    for label, policy, cell in rows:
        counts, peaks = cell.endings, cell.forces
        grid.append([label, policy, *(counts[e] for e in ("success", *FAILURES)), *(peaks.get(f, "") for f in forces)])
    return grid


def own_verdicts(table: ResultTable) -> Grid:
    """How often each policy judged its own episodes rightly. Empty if none has a judge."""
    grid: Grid = [["own verdict of", "agrees", "failures called a success", "failures foretold", "false alarms"]]
    for policy in table.policies:
        cell = table.total(policy)
        if judged := sum((counts := cell.verdicts).values()):
            agrees, failures = counts["true_success"] + counts["true_failure"], len(cell.results) - cell.successes
            called = sum(not r.succeeded and r.verdict not in (None, "failure") for r in cell.results.values())
            shares = zip(
                (agrees, called, *cell.alarms.values()), (judged, failures, failures, cell.successes), strict=True
            )
            grid.append([policy, *(f"{count} of {total}" for count, total in shares)])
    return grid if len(grid) > 1 else []


def voids(table: ResultTable) -> Grid:
    rows = [[c.label, policy, r.trial.seed, r.note or "none was given"] for c, policy, r in table.voids]
    return [["voided in", "policy", "seed", "reason"], *rows] if rows else []


def notes(table: ResultTable) -> Grid:
    heading, *rows = (row[1:7] for row in episodes([table]))
    return [heading, *noted] if (noted := [row for row in rows if row[-1]]) else []


def warnings(table: ResultTable) -> Grid:
    """What the scene monitors said. Empty if no policy has one."""
    by_policy = {
        policy: [table.cells.get((c, policy), ConditionResult()).watched for c in table.images]
        for policy in table.policies
    }
    watched = {policy: cells for policy, cells in by_policy.items() if any(cells)}

    def flagged(results: list[Result]) -> str:
        times = [result.flagged_at for result in results if result.flagged_at is not None]
        return f"{sum(time <= 1 for time in times)} / {len(times)} / {len(results)}"

    def foresight(cells: list[list[Result]]) -> str:
        failed, fine = ([r.novelty or 0 for cell in cells for r in cell if r.succeeded == won] for won in (False, True))
        return f"{ranks_above(failed, fine):.2f}" if failed and fine else ""

    grid: Grid = [["scene warnings in 1 s / ever / episodes", *watched]]
    grid += [[c.label, *(flagged(cells[i]) for cells in watched.values())] for i, c in enumerate(table.images)]
    return [*grid, ["how the score ranks failures (AUC)", *map(foresight, watched.values())]] if watched else []


def verdicts(comparisons: Sequence[Comparison]) -> Grid:
    heading = ["condition", "A", "B", "only A won", "only B won", "of", "A − B, points", "corrected p", "finding"]
    grid: Grid = [heading]
    for c in comparisons:
        points = "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in c.difference))
        grid.append([c.condition, c.one, c.other, *c.duel, points, f"{c.adjusted_p:.2g}", c.verdict])
    return grid


def further_trials(comparisons: Sequence[Comparison]) -> Grid:
    rows = [[c.condition, c.one, c.other, "; ".join(typed)] for c in comparisons if (typed := c.continue_with)]
    return [["to settle", "A", "B", "continue with"], *rows] if rows else []


def cells(tables: Sequence[ResultTable]) -> Grid:
    columns = ["task", "policy", "factor", "level", "episodes", "successes", "low", "high"]
    rows = [row for table in tables for row in table.rows()]
    measured = [name for name in ("score", "standard_error", *FORCES) if any(name in row for row in rows)]
    return [
        [*columns, *FAILURES, *measured],
        *([*map(row.get, columns), *(row["endings"][e] for e in FAILURES), *map(row.get, measured)] for row in rows),
    ]


def episodes(tables: Sequence[ResultTable]) -> Grid:
    grid: Grid = [["task", "policy", "condition", "seed", "ending", "seconds", "note"]]
    grid[0] += ["brightness", "red to green", "blue to green", "roll-out"]
    has_forces = any(cell.forces for table in tables for cell in table.cells.values())
    grid[0] += ["peak force"] * has_forces
    for table in tables:
        for (condition, policy), cell in table.cells.items():
            for (seed, _), result in cell.results.items():
                light = result.light or ("", "", "")
                grid.append([table.task, policy, condition.label, seed, result.ending, result.seconds, result.note])
                grid[-1] += [*light, result.rollout or "", *[result.peak_force] * has_forces]
    return grid


def to_columns(grid: Grid) -> str:
    words = [[_printable(value) for value in row] for row in grid]
    widths = [max(map(len, column)) for column in zip(*words, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in words)


def to_markdown(grid: Grid) -> str:
    lines = ["| " + " | ".join(map(plain_markdown, row)) + " |" for row in grid]
    return "\n".join([lines[0], "|" + "---|" * len(grid[0]), *lines[1:]])


def plain_markdown(value: Any) -> str:
    return re.sub(r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", html.escape(_printable(value), quote=False))


def to_csv(grid: Grid) -> str:
    """A spreadsheet would run text that begins like a formula, so such text gets an apostrophe."""
    file = io.StringIO()
    guarded = [
        [f"'{v}" if isinstance(v, str) and re.match(r"[\t\r]|\s*[=+\-@]", v) else v for v in row] for row in grid
    ]
    csv.writer(file).writerows(guarded)
    return file.getvalue()


def to_html(grid: Grid) -> str:
    """A table that scrolls sideways where it does not fit. A line breaks only at a space, in headings and long text."""

    def words(text: str) -> str:
        return re.sub(r"\S+", r"<span>\g<0></span>", html.escape(text))

    def cell(text: str) -> str:
        return f"<td class=long>{words(text)}</td>" if len(text) > LONG_TEXT else f"<td>{html.escape(text)}</td>"

    rows = ["".join(f"<th>{words(str(value))}</th>" for value in grid[0])]
    rows += ["".join(cell(str(value)) for value in row) for row in grid[1:]]
    return "<div class=table><table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"


def _printable(value: Any) -> str:
    return "".join(character if character.isprintable() else " " for character in str(value))
