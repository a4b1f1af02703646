"""One or more logs as cells, and the comparisons between the policies in them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

from ami_core.common.errors import AmiError
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, Result, StudiedPolicy
from ami_tools.evaluation.trials.statistics import ALPHA, Duel, holm, mean_score, paired_difference, wilson

TOGETHER = "the single factors together"


@dataclass
class ConditionResult:
    results: dict[int, Result] = field(default_factory=dict)
    """By seed."""
    clips: dict[str, tuple[Result, Path]] = field(default_factory=dict)
    """By ending."""

    @property
    def successes(self) -> int:
        return sum(result.succeeded for result in self.results.values())

    @property
    def rate(self) -> float:
        return self.successes / len(self.results)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.successes, len(self.results))

    @property
    def watched(self) -> list[Result]:
        """Those with a scene monitor's score."""
        return [result for result in self.results.values() if result.novelty is not None]

    @property
    def score(self) -> dict[str, float]:
        """The mean `score` and its `standard_error`. It is empty if the task has no score."""
        scores = [result.score for result in self.results.values() if result.score is not None]
        return mean_score(scores) if scores else {}

    @property
    def endings(self) -> Counter[str]:
        return Counter(result.ending for result in self.results.values())


@dataclass
class ResultTable:
    """One task, on one robot."""

    title: str
    task: str
    policies: dict[str, StudiedPolicy] = field(default_factory=dict)
    images: dict[Condition, Path] = field(default_factory=dict)
    """Its keys are the conditions, in order."""
    cells: dict[tuple[Condition, str], ConditionResult] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)

    def add(self, log: Log) -> None:
        study = log.study
        for policy in study.policies:
            if self.policies.setdefault(policy.name, policy) != policy:
                raise AmiError(f"'{policy.name}' is another policy in {log.folder} than before. Report them apart.")
        for number, condition in enumerate(study.conditions):
            self.images.setdefault(condition, log.image_path("condition", number))
        for trial, result in log.results.items():
            key = study.conditions[trial.condition], study.policies[trial.policy].name
            cell = self.cells.setdefault(key, ConditionResult())
            if cell.results.setdefault(trial.seed, result) is not result:
                raise AmiError(f"{log.folder} repeats seed {trial.seed}, which would count twice. Report it apart.")
            if not result.succeeded and result.ending not in cell.clips and log.clip_path(result).is_file():
                cell.clips[result.ending] = result, log.clip_path(result)
        self.caveats += _caveats(log)

    def single_factors(self) -> list[Condition]:
        """Those that make up the benchmark's mean: each factor once, at one level."""
        single = [condition for condition in self.images if condition.factors == (condition.name,)]
        return single if len(single) > 1 and len({condition.level for condition in single}) == 1 else []

    def mean(self, policy: str) -> float | None:
        cells = [self.cells.get((condition, policy)) for condition in self.single_factors()]
        return sum(cell.rate for cell in cells if cell) / len(cells) if cells and all(cells) else None

    def duels(self) -> Iterator[tuple[str, str, str, Duel, tuple[float, float, float]]]:
        """Episodes of one seed share a placement, so across conditions a seed counts once."""
        groups = [(condition.label, [condition]) for condition in self.images]
        for label, conditions in groups + [(TOGETHER, single) for single in [self.single_factors()] if single]:
            for one, other in combinations(self.policies, 2):
                scores = self._scores(conditions, one), self._scores(conditions, other)
                if (duel := Duel.of(*scores)).scenes:
                    yield label, one, other, duel, paired_difference(*scores, len(conditions))

    def rows(self) -> Iterator[dict[str, Any]]:
        for condition in self.images:
            for policy in self.policies:
                if cell := self.cells.get((condition, policy)):
                    low, high = cell.interval
                    names = {"task": self.task, "policy": policy, "factor": condition.name, "level": condition.level}
                    counts: dict[str, Any] = {"episodes": len(cell.results), "successes": cell.successes}
                    counts |= {"low": round(low, 4), "high": round(high, 4), "endings": cell.endings}
                    yield names | counts | cell.score

    def _scores(self, conditions: list[Condition], policy: str) -> dict[int, int]:
        found = [self.cells.get((condition, policy), ConditionResult()).results for condition in conditions]
        return {seed: sum(by_seed[seed].succeeded for by_seed in found) for seed in set(found[0]).intersection(*found)}


@dataclass(frozen=True)
class Comparison:
    table: ResultTable
    condition: str
    one: str
    other: str
    duel: Duel
    difference: tuple[float, float, float]
    adjusted_p: float
    more_needed: int | None

    @property
    def winner(self) -> str | None:
        if self.adjusted_p > ALPHA:
            return None
        return self.one if self.duel.wins > self.duel.losses else self.other

    @property
    def verdict(self) -> str:
        if self.winner:
            return f"{self.winner} is better"
        if self.more_needed is None:
            return "not established: no difference was seen"
        return f"not established: about {float(f'{self.more_needed:.2g}'):,.0f} more trials each would settle it"


def _caveats(log: Log) -> Iterator[str]:
    study, name = log.study, log.folder.name
    if len(log.results) < study.size:
        yield f"{name} is unfinished: {len(log.results)} of {study.size} trials."
    if (abandoned := log.begun - len(log.results)) > 0:
        yield f"{abandoned} trial(s) in {name} were begun and never judged."
    if study.simulated and study.seed < FIRST_REPORTING_SEED:
        yield f"{name} uses seeds below {FIRST_REPORTING_SEED}, which training and tuning may have seen."
    if tuned := [policy.name for policy in study.policies if policy.tuned_steps]:
        yield f"Few-shot training may have shown these conditions to: {', '.join(tuned)}."


def tabulate(logs: Sequence[Log]) -> list[ResultTable]:
    tables: dict[tuple[Any, ...], ResultTable] = {}
    for log in logs:
        study = log.study
        where = "in simulation" if study.simulated else "on a real robot"
        title = f"{study.task}, {where}" + (", judged by the operator" if study.live else "")
        tables.setdefault((title, study.cell), ResultTable(title, study.task)).add(log)
    return list(tables.values())


def compare(tables: Sequence[ResultTable]) -> list[Comparison]:
    """Every pair of policies in every condition, corrected as one family."""
    duels = [(table, *duel) for table in tables for duel in table.duels()]
    adjusted = holm([duel.p for *_, duel, _ in duels]) if duels else []
    return [
        Comparison(table, label, one, other, duel, gap, p, None if p <= ALPHA else duel.more_needed(len(duels)))
        for (table, label, one, other, duel, gap), p in zip(duels, adjusted, strict=True)
    ]
