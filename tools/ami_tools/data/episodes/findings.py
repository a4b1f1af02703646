"""What is wrong with a dataset, and how that is said: each thing once, and many of a kind in a few lines."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ami_tools.common.progress import say

MAX_ALIKE = 3
MAX_LISTED = 8


class Finding(NamedTuple):
    kind: str
    """One of those that docs/datasets.md lists."""
    detail: str


class Warnings:
    """Prints findings while the datasets of one command are read."""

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
    more = f" and {len(items) - MAX_LISTED} more" * (len(items) > MAX_LISTED)
    return ", ".join(map(str, items[:MAX_LISTED])) + more


def condensed(lines: Sequence[str]) -> list[str]:
    """Of lines that differ only in their numbers, the first few and the count of the rest."""
    alike: dict[str, list[str]] = {}
    for line in dict.fromkeys(lines):
        alike.setdefault(re.sub(r"\d+", "", line), []).append(line)
    shown = []
    for group in alike.values():
        shown += group[:MAX_ALIKE]
        shown[-1] += f" ({len(group) - MAX_ALIKE} more are like this.)" * (len(group) > MAX_ALIKE)
    return shown
