"""Findings, the faults found in a dataset, and how they are printed without flooding the terminal."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ami_tools.common.progress import say

MAX_ALIKE = 3
MAX_LISTED = 8


class Finding(NamedTuple):
    kind: str
    """A category such as "hole" or "stamps". docs/datasets.md lists them."""
    detail: str


class Warnings:
    """Prints each finding once while datasets are read, and only the first `MAX_ALIKE` episodes' of each kind."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet, self._said, self._kinds = quiet, set[tuple[str, Finding]](), Counter[str]()

    def add(self, source: str, finding: Finding) -> None:
        if self._quiet or (source, finding) in self._said:
            return
        self._said.add((source, finding))
        self._kinds[finding.kind] += bool(source)
        if not source or self._kinds[finding.kind] <= MAX_ALIKE:
            say(f"warning: {source}{': ' * bool(source)}{finding.detail}")
        elif self._kinds[finding.kind] == MAX_ALIKE + 1:
            say(f"warning: more episodes have a problem of the kind '{finding.kind}'. 'ami data check' lists them.")


def listed(items: Sequence[object]) -> str:
    """The first `MAX_LISTED` items, separated by commas, and the count of the rest."""
    more = f" and {len(items) - MAX_LISTED} more" * (len(items) > MAX_LISTED)
    return ", ".join(map(str, items[:MAX_LISTED])) + more


def condensed(lines: Sequence[str]) -> list[str]:
    """Shorten each group of lines that differ only in their numbers to its first few and a count of the rest."""
    alike: dict[str, list[str]] = {}
    for line in dict.fromkeys(lines):
        alike.setdefault(re.sub(r"\d+", "", line), []).append(line)
    shown = []
    for group in alike.values():
        shown += group[:MAX_ALIKE]
        shown[-1] += f" ({len(group) - MAX_ALIKE} more are like this.)" * (len(group) > MAX_ALIKE)
    return shown


def report_left_out(reasons: Sequence[str]) -> None:
    for reason in condensed(reasons):
        say(f"Left out: {reason}")
