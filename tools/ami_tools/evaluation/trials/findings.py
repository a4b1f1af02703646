"""One or more logs as cells, and the comparisons between the policies in them."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, count
from pathlib import Path
from statistics import median
from typing import Any

from ami_core.common.errors import AmiError
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import MAX_EPISODES, MAX_PLACEMENTS, Condition, Result, StudiedPolicy
from ami_tools.evaluation.trials.scenes import Scene, copied_seeds
from ami_tools.evaluation.trials.statistics import (
    ALPHA,
    Duel,
    holm,
    mean_score,
    paired_difference,
    paired_margins,
    wilson,
)

TOGETHER = "the single factors together"
USEFUL_WARNING = 0.3
"""Seconds before the end of a failed episode by which a warning must have come to count."""


@dataclass
class ConditionResult:
    results: dict[Scene, Result] = field(default_factory=dict)
    clips: dict[str, tuple[Result, Path]] = field(default_factory=dict)
    """By ending."""
    sources: Counter[Log] = field(default_factory=Counter)
    """How many of this cell's trials each log holds, repeated ones included."""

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
    def forces(self) -> dict[str, float]:
        """The median and the highest of the episodes' peak forces, in newtons. It is empty if none was measured."""
        peaks = [result.peak_force for result in self.results.values() if result.peak_force is not None]
        return {"peak_force_median": round(median(peaks), 1), "peak_force_max": max(peaks)} if peaks else {}

    @property
    def rests(self) -> dict[str, float]:
        """The seconds from success to rest. It is empty unless the policy stopped by its own verdict."""
        times = [result.rested_after for result in self.results.values() if result.rested_after is not None]
        return {"rested_after_median": round(median(times), 2), "rested_after_max": max(times)} if times else {}

    @property
    def verdicts(self) -> dict[str, int]:
        """The policy's own verdicts, against the physics or the operator. All are 0 for a policy without a judge."""
        counts = dict.fromkeys(("true_success", "false_success", "true_failure", "false_failure"), 0)
        for result in (result for result in self.results.values() if result.verdict):
            is_true = result.verdict == ("success" if result.succeeded else "failure")
            counts[f"{'true' if is_true else 'false'}_{'failure' if result.verdict == 'failure' else 'success'}"] += 1
        return counts

    @property
    def alarms(self) -> dict[str, int]:
        """The failures that the policy warned of in time, and the successes in which it warned at all."""
        warned = [(r.succeeded, r.warned_before) for r in self.results.values() if r.warned_before is not None]
        return {
            "on_failures": sum(not succeeded and lead >= USEFUL_WARNING for succeeded, lead in warned),
            "on_successes": sum(succeeded for succeeded, _ in warned),
        }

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
    voids: list[tuple[Condition, str, Result]] = field(default_factory=list)
    """Each with its condition and policy."""
    scenes: dict[Log, dict[int, Scene]] = field(default_factory=dict)
    """For each log that was added, the scene of each of its seeds."""

    def add(self, log: Log) -> None:
        """Join a log's trials to the table. A policy counts once on each scene, with its first result."""
        study = log.study
        for policy in study.policies:
            if self.policies.setdefault(policy.name, policy) != policy:
                raise AmiError(f"'{policy.name}' is another policy in {log.folder} than before. Report them apart.")
        for number, condition in enumerate(study.conditions):
            self.images.setdefault(condition, log.image_path("condition", number))
        scenes, repeats = self._scenes_of(log), 0
        for trial, result in log.results.items():
            cell = self.cells.setdefault(_key(log, result), ConditionResult())
            cell.sources[log] += 1
            if scenes[trial.seed] in cell.results:
                repeats += 1
                continue
            cell.results[scenes[trial.seed]] = result
            if not result.succeeded and result.ending not in cell.clips and (clip := log.find_clip(result)):
                cell.clips[result.ending] = result, clip
        self.scenes[log] = scenes
        self.voids += [void for result in log.voids if (void := (*_key(log, result), result)) not in self.voids]
        if repeats:
            self.caveats.append(self._repeats_caveat(log, repeats))
        self.caveats += [caveat for caveat in _caveats(log) if caveat not in self.caveats]

    @property
    def is_live(self) -> bool:
        return any(log.study.live for log in self.scenes)

    def single_factors(self) -> list[Condition]:
        """Those that make up the benchmark's mean: each factor once, at one level."""
        single = [condition for condition in self.images if condition.factors == (condition.name,)]
        return single if len(single) > 1 and len({condition.level for condition in single}) == 1 else []

    def mean(self, policy: str) -> float | None:
        cells = [self.cells.get((condition, policy)) for condition in self.single_factors()]
        return sum(cell.rate for cell in cells if cell) / len(cells) if cells and all(cells) else None

    def total(self, policy: str) -> ConditionResult:
        """A policy's results in all conditions."""
        found = [result for (_, name), cell in self.cells.items() if name == policy for result in cell.results.values()]
        return ConditionResult({(result.trial.seed, index): result for index, result in enumerate(found)})

    def pairings(self) -> Iterator["Pairing"]:
        """Episodes of one scene share a placement, so across conditions a scene counts once."""
        groups = [(condition.label, [condition]) for condition in self.images]
        for label, conditions in groups + [(TOGETHER, single) for single in [self.single_factors()] if single]:
            for one, other in combinations(self.policies, 2):
                if margins := paired_margins(self._scores(conditions, one), self._scores(conditions, other)):
                    yield Pairing(self, label, conditions, one, other, margins)

    def rows(self) -> Iterator[dict[str, Any]]:
        for condition in self.images:
            for policy in self.policies:
                if cell := self.cells.get((condition, policy)):
                    low, high = cell.interval
                    names = {"task": self.task, "policy": policy, "factor": condition.name, "level": condition.level}
                    counts: dict[str, Any] = {"episodes": len(cell.results), "successes": cell.successes}
                    counts |= {"low": round(low, 4), "high": round(high, 4), "endings": cell.endings}
                    counts |= {"verdicts": cell.verdicts, "alarms": cell.alarms}
                    yield names | counts | cell.score | cell.forces | cell.rests

    def _scores(self, conditions: list[Condition], policy: str) -> dict[Scene, int]:
        found = [self.cells.get((condition, policy), ConditionResult()).results for condition in conditions]
        shared = set(found[0]).intersection(*found)
        return {scene: sum(results[scene].succeeded for results in found) for scene in shared}

    def _repeats_caveat(self, log: Log, repeats: int) -> str:
        repeated = f"{repeats} trial(s) in {log.folder.name}"
        if not log.study.simulated:
            return f"{repeated} are copies of those in a folder before it, and count once."
        episodes = max(other.study.seeds.stop for other in self.scenes) - log.study.seed + log.study.episodes
        return (
            f"{repeated} have the seeds of a folder before it. In simulation a seed is one scene, so they count once. "
            f"For new scenes, run it again with {_extension(log, episodes)}"
        )

    def _scenes_of(self, log: Log) -> dict[int, Scene]:
        """A real robot's placement is a new scene if its seed is taken, unless it was copied from an earlier log."""
        if log.study.simulated:
            return {trial.seed: (trial.seed, 0) for trial in log.results}
        taken = {
            scene
            for key in {_key(log, result) for result in log.results.values()}
            for scene in self.cells.get(key, ConditionResult()).results
        }
        new = {trial.seed: next(s for n in count() if (s := (trial.seed, n)) not in taken) for trial in log.results}
        return new | {seed: known[seed] for other, known in self.scenes.items() for seed in copied_seeds(log, other)}


@dataclass(frozen=True)
class Pairing:
    """Two policies on the scenes that both met, in one condition or in several together."""

    table: ResultTable
    condition: str
    """The label of `conditions`."""
    conditions: list[Condition]
    one: str
    other: str
    margins: list[int]

    @property
    def duel(self) -> Duel:
        return Duel.of(self.margins)

    @property
    def difference(self) -> tuple[float, float, float]:
        return paired_difference(self.margins, len(self.conditions))


@dataclass(frozen=True)
class Comparison(Pairing):
    adjusted_p: float
    family: int
    """How many comparisons the adjustment covers."""

    @cached_property
    def more_needed(self) -> int | None:
        return None if self.winner else self.duel.more_needed(self.family)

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
        return f"not established: about {self._batch:,} more trials each would settle it"

    @property
    def continue_with(self) -> list[str]:
        """What to type for those further trials: an entry for each folder that must grow."""
        if self.more_needed is None:
            return []
        cells = [
            self.table.cells[condition, policy] for condition in self.conditions for policy in (self.one, self.other)
        ]
        latest = [max(cell.sources.items(), key=lambda source: source[0].study.seeds.stop) for cell in cells]
        return [_extension(log, done + self._batch) for log, done in dict(sorted(latest, key=lambda s: -s[1])).items()]

    @property
    def _batch(self) -> int:
        """`more_needed` is a rough estimate, so it is shown with two digits."""
        return int(float(f"{self.more_needed:.2g}"))


def _key(log: Log, result: Result) -> tuple[Condition, str]:
    return log.study.conditions[result.trial.condition], log.study.policies[result.trial.policy].name


def _extension(log: Log, episodes: int) -> str:
    """The arguments that continue a log's study to so many episodes."""
    study, folder = log.study, shlex.quote(str(log.folder))
    if (episodes := max(episodes, study.episodes)) > (limit := MAX_PLACEMENTS if study.live else MAX_EPISODES):
        return f"(over a folder's limit of {limit:,})"
    return f"placements: {episodes} and out:={folder}" if study.live else f"--episodes {episodes} --out {folder}"


def _caveats(log: Log) -> Iterator[str]:
    study, name = log.study, log.folder.name
    if len(log.results) < study.size:
        yield f"{name} is unfinished: {len(log.results)} of {study.size} trials."
    if retried := sum(result.attempts > 1 for result in log.results.values()):
        yield f"{retried} trial(s) in {name} were retried, and count by their last attempt."
    if log.voids:
        yield f"The operator voided {len(log.voids)} trial(s) in {name}. They do not count."
    if (abandoned := log.begun - len(log.results) - len(log.voids)) > 0:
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
    pairings = [pairing for table in tables for pairing in table.pairings()]
    adjusted = holm([pairing.duel.p for pairing in pairings]) if pairings else []
    return [
        Comparison(**vars(pairing), adjusted_p=p, family=len(pairings))
        for pairing, p in zip(pairings, adjusted, strict=True)
    ]
