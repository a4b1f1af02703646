"""One trial of a policy in the simulated cell, judged by the physics, and its frames afterwards."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ami_core.episodes.environment import run_episode
from ami_core.episodes.judge import PhysicsJudge, Verdict
from ami_core.episodes.trials.clips import side_by_side
from ami_core.policy.interface import Policy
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


def run_trial(
    policy: Policy, environment: CellEnvironment, seed: int, time_limit: float, perturbation: Perturbation | None = None
) -> TrialRecord:
    result = run_episode(policy, environment, seed, time_limit, perturbation, GraspJudge(environment.cell))
    snapshots = np.array([*environment.snapshots, take_snapshot(environment.cell)])
    return TrialRecord(
        result.ending,
        round(result.seconds, 2),
        result.cause,
        environment.first_image,
        {} if environment.succeeded else {"snapshots": snapshots},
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
