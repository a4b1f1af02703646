"""The report's plots."""

import io
import warnings

import numpy as np
from matplotlib.figure import Figure

from ami_tools.evaluation.trials.findings import ConditionResult, ResultTable


def rates(table: ResultTable) -> Figure:
    height = 1.2 + len(table.images) * (0.2 + 0.11 * len(table.policies))
    figure = Figure(figsize=(8, min(height, 40)), layout="constrained")
    axes = figure.subplots()
    for rank, policy in enumerate(table.policies):
        offset = 0.7 * ((rank + 0.5) / len(table.policies) - 0.5)
        found = {row + offset: table.cells.get((condition, policy)) for row, condition in enumerate(table.images)}
        if cells := {row: cell for row, cell in found.items() if cell}:
            rate, error = _with_errors(list(cells.values()))
            axes.errorbar(rate, list(cells), xerr=error, fmt="o", markersize=4, label=_literal(policy))
    axes.set_yticks(range(len(table.images)), [_literal(condition.label) for condition in table.images])
    axes.set(xlim=(-2, 102), ylim=(len(table.images) - 0.5, -0.5), xlabel="success in %, with 95% intervals")
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside right upper")
    return figure


def few_shot(table: ResultTable) -> Figure | None:
    """Success over the snapshots of one `ami train --from`, if that is what the policies are."""
    tuned = {policy.tuned_steps: name for name, policy in table.policies.items() if policy.tuned_steps is not None}
    if len(tuned) < 2 or len(tuned) != sum(policy.tuned_steps is not None for policy in table.policies.values()):
        return None
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for condition in table.images:
        found = {steps: table.cells.get((condition, tuned[steps])) for steps in sorted(tuned)}
        if cells := {steps: cell for steps, cell in found.items() if cell}:
            rate, error = _with_errors(list(cells.values()))
            axes.errorbar(list(cells), rate, error, fmt="o-", capsize=3, label=_literal(condition.label))
    axes.set(ylim=(-2, 102), xlabel="steps of few-shot training", ylabel="success in %, with 95% intervals")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return figure


def to_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of letters that the font lacks. The tables hold every name in full.
        figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def _with_errors(cells: list[ConditionResult]) -> tuple[np.ndarray, np.ndarray]:
    rate, bounds = 100 * np.array([cell.rate for cell in cells]), 100 * np.array([cell.interval for cell in cells])
    return rate, np.abs(bounds.T - rate)


def _literal(name: str) -> str:
    """matplotlib reads dollars as mathematics, and hides a label that begins with an underscore."""
    return " " + (name if len(name) <= 40 else name[:39] + "…").replace("$", r"\$")
