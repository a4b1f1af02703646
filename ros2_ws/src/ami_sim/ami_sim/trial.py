"""One trial of a policy in the simulated cell, judged by the physics, and its frames afterwards."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ami_core.episodes.environment import run_attempt, run_episode
from ami_core.episodes.judge import PhysicsJudge, PolicyJudge, Verdict
from ami_core.episodes.runner import EpisodeResult
from ami_core.episodes.trials.clips import side_by_side
from ami_core.episodes.trials.study import OwnVerdict
from ami_core.policy.interface import Policy
from ami_core.policy.outcome import OutcomeMonitor
from ami_sim.cell import Cell
from ami_sim.environment import CellEnvironment
from ami_sim.perturbations import Perturbation
from ami_sim.rendering.offscreen import OffscreenRenderer
from ami_sim.snapshot import show_snapshot, take_snapshot
from ami_sim.world import room

CONTACT_CHECK_RATE = 20
OVERVIEW_SIZE = (512, 384)

Trace = dict[str, np.ndarray]
"""The few numbers from which an episode can be rendered afterwards."""


class TrialRecord(NamedTuple):
    """What a trial log keeps of one trial. `Result` and `CellEnvironment` describe the fields."""

    ending: str
    seconds: float
    note: str
    first_image: np.ndarray | None
    trace: Trace
    """Empty after a success."""
    flagged_at: float | None = None
    novelty: float | None = None
    jumps: tuple[float, ...] = ()
    score: float | None = None
    peak_force: float | None = None
    verdict: OwnVerdict | None = None
    warned_before: float | None = None
    attempts: int = 1
    rested_after: float | None = None


class GraspJudge(PhysicsJudge):
    """Judges one episode, and tells from the fingers' contacts whether a time-out was a miss or a drop."""

    def __init__(self, cell: Cell) -> None:
        super().__init__(cell)
        self._cell, self._most_fingers = cell, 0

    def judge(self, interruption: Verdict | None) -> Verdict | None:
        cell, scene = self._cell, self._cell.scene
        if cell.due(CONTACT_CHECK_RATE):
            self._most_fingers = max(self._most_fingers, scene.fingers_on_target(cell.model, cell.data))
        if (verdict := super().judge(interruption)) != Verdict("timed out"):
            return verdict
        if self._most_fingers < 1 + scene.carried:
            return Verdict("missed")
        return Verdict("dropped") if scene.carried and scene.fingers_on_target(cell.model, cell.data) < 2 else verdict


class RehearsalJudge(PolicyJudge):
    """Lets the policy end its own attempt, as on a robot, while `physics` watches what really happens."""

    def __init__(self, monitor: OutcomeMonitor, cell: Cell) -> None:
        super().__init__(monitor)
        self.physics = GraspJudge(cell)

    def judge(self, interruption: Verdict | None) -> Verdict | None:
        self.physics.judge(None)
        return super().judge(interruption)


def run_trial(
    policy: Policy,
    environment: CellEnvironment,
    seed: int,
    time_limit: float,
    perturbation: Perturbation | None = None,
    retries: int = 0,
) -> TrialRecord:
    """A policy with a judge stops on its own verdict, and tries again after a failure. The physics gives the ending."""
    if not policy.spec.judge:
        result = run_episode(policy, environment, seed, time_limit, perturbation, GraspJudge(environment.cell))
        return _record(result, environment)
    environment.reset(seed, perturbation)
    policy.reset(seed)
    attempts, seconds = 0, 0.0
    while attempts == 0 or environment.retry():
        monitor = environment.outcome_monitor
        judge = RehearsalJudge(monitor, environment.cell)
        own = run_attempt(policy, environment, time_limit, judge)
        attempts, seconds = attempts + 1, seconds + own.seconds
        warned_before = None if monitor.warned_at is None else round(environment.time - monitor.warned_at, 2)
        rested_after = round(environment.come_to_rest(), 2)
        if monitor.outcome in ("success", "unsure") or attempts > retries:
            break
    # A blow that trips the force limit may still open a lid. It is no success.
    truth = Verdict("safety stop") if own.ending == "safety stop" else judge.physics.judge(Verdict("timed out"))
    assert truth is not None
    cause = "" if own.ending == truth.ending == "success" else own.cause
    return _record(EpisodeResult(truth.ending, cause, seconds), environment)._replace(
        verdict="success" if own.ending == "success" else "failure",
        warned_before=warned_before,
        attempts=attempts,
        rested_after=rested_after if truth.ending == "success" else None,
    )


def _record(result: EpisodeResult, environment: CellEnvironment) -> TrialRecord:
    snapshots = np.array([*environment.snapshots, take_snapshot(environment.cell)])
    return TrialRecord(
        result.ending,
        round(result.seconds, 2),
        result.cause,
        environment.first_image,
        {} if result.ending == "success" else {"snapshots": snapshots},
        environment.flagged_at,
        max(environment.early_scores, default=None),
        tuple(environment.jumps),
        peak_force=environment.peak_force and round(environment.peak_force, 1),
    )


def render_trace(cell: Cell, trace: Trace, cameras: Sequence[str]) -> Iterator[np.ndarray]:
    """The cell from outside, with these cameras' images to the right, at `CLIP_RATE`. They show no motion blur.

    The cell must have the trial's robot, task and perturbation.
    """
    with closing(OffscreenRenderer(cell.model, *OVERVIEW_SIZE)) as overview:
        for snapshot in trace["snapshots"]:
            if show_snapshot(cell, snapshot):
                overview.upload_assets()
            yield side_by_side([overview.draw(cell.data, room.OVERVIEW), *map(cell.render, cameras)])
