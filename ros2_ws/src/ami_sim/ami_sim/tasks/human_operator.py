"""A script that drives as a person does: late, unsteadily, by a detour, with pauses, and sometimes in two tries."""

from dataclasses import dataclass, replace

import numpy as np

from ami_sim.tasks.expert import PERIOD, Expert, Intent, Setpoint
from ami_sim.tasks.operators import LOOKAHEAD, Operator

REACTION_SECONDS = (0.15, 0.3)
UNANTICIPATED = 0.3
"""The share of the reaction time that it does not allow for when it steers, which makes it overshoot a little."""
GAIN_PER_SPEED = 15.0
"""In 1/m, so that a slow episode is also slow near its goals."""
TREMOR = 0.001
"""The root mean square of the hand's displacement, in metres."""
TREMOR_HERTZ = (0.7, 3.0)
PAUSE_STARTS, PAUSE_SECONDS = (0.8, 5.0), (0.4, 1.0)
DETOUR_RADII, DETOUR_HEIGHTS, DETOUR_LEAN = (0.04, 0.1), (0.12, 0.16), np.radians([7, 7, 15])
WAYPOINT_REACH, WAYPOINT_TOLERANCE = 0.2, 0.035
"""In metres: how far a waypoint may lie from the centre of the working area, and how near it the hand turns off."""
MISS_CHANCE = 0.1
STEPS_TO_NOTICE = 14
"""From arriving at the wrong place until it starts again."""


@dataclass(frozen=True)
class Progress:
    """All that changes during an episode, so that planning ahead leaves no trace."""

    waypoint: np.ndarray | None
    """The offset from the goal of a point that the hand has yet to pass."""
    aim_offset: np.ndarray
    """It is not zero during a try that will miss."""
    step: int = 0
    missed_at: int | None = None
    intents: tuple[Intent, ...] = ()
    """The latest decisions, newest first."""


class HumanOperator(Operator):
    """None of its flaws is marked in the recording, since a person's would not be."""

    speeds = (0.11, 0.22)

    def __init__(self, expert: type[Expert], start: np.ndarray, stroke: float, rng: np.random.Generator) -> None:
        super().__init__(expert, start, stroke, rng)
        self.reaction = rng.uniform(*REACTION_SECONDS)
        self.misses = bool(rng.random() < MISS_CHANCE)
        self._hertz, self._phases = rng.uniform(*TREMOR_HERTZ, (4, 3)), rng.random((4, 3))
        count = rng.integers(1, 3)
        self._pauses = list(zip(rng.uniform(*PAUSE_STARTS, count), rng.uniform(*PAUSE_SECONDS, count), strict=True))
        bearing, radius = rng.uniform(0, 2 * np.pi), rng.uniform(*DETOUR_RADII)
        waypoint = np.array([radius * np.cos(bearing), radius * np.sin(bearing), rng.uniform(*DETOUR_HEIGHTS)])
        self._detour_lean = rng.uniform(-DETOUR_LEAN, DETOUR_LEAN)
        self._second_waypoint = np.append(rng.uniform(-0.02, 0.02, 2), expert.miss_height + 0.05)
        self._progress = Progress(waypoint, self.misses * np.append(rng.uniform(-0.01, 0.01, 2), expert.miss_height))

    def _plan(self, at: Setpoint) -> list[Setpoint]:
        steps = [(at, self._progress)]
        for _ in range(LOOKAHEAD):
            steps.append(self._step(*steps[-1]))
        self._progress = steps[1][1]
        return [setpoint for setpoint, _ in steps[1:]]

    def _step(self, at: Setpoint, progress: Progress) -> tuple[Setpoint, Progress]:
        intent, progress = self._decide(at, progress)
        # Before its first decision takes effect, the hand stays where it is.
        earlier = progress.intents or (replace(intent, goal=at.position, above=0.0, lean=at.lean, width=at.width),) * 4
        intents, time = (intent, *earlier[:3]), progress.step * PERIOD
        late = self._delayed(intents, at)
        if any(0 <= time - start < seconds for start, seconds in self._pauses):
            late = replace(late, goal=at.position, above=0.0, lean=at.lean, width=at.width)
        moved = self._follow(at, late, GAIN_PER_SPEED * self._speed)
        waves = np.sin(2 * np.pi * (self._hertz * time + self._phases))
        tremor = TREMOR * np.sqrt(2 / waves.size) * waves.sum(axis=0) * min(time / 0.3, 1)
        following = replace(progress, step=progress.step + 1, intents=intents)
        return replace(moved, phase=intent.phase, tremor=tremor), following

    def _decide(self, at: Setpoint, progress: Progress) -> tuple[Intent, Progress]:
        """The expert's intent, changed by the detour and by a miss."""
        if progress.missed_at is not None and progress.step >= progress.missed_at + STEPS_TO_NOTICE:
            at = replace(at, phase="reach")
            progress = replace(progress, waypoint=self._second_waypoint, aim_offset=np.zeros(3), missed_at=None)
        intent = self._expert.decide(replace(at, position=at.position - progress.aim_offset))
        if progress.waypoint is not None:
            centre, scale = self._expert.centre[:2], self._expert.scale
            waypoint = intent.goal + scale * progress.waypoint
            waypoint[:2] = np.clip(waypoint[:2], centre - scale * WAYPOINT_REACH, centre + scale * WAYPOINT_REACH)
            if np.linalg.norm(waypoint - at.position) > scale * WAYPOINT_TOLERANCE:
                lean = intent.lean + self._detour_lean
                return replace(intent, goal=waypoint, above=0.0, lean=lean, speed=np.inf), progress
            progress = replace(progress, waypoint=None)
        intent = replace(intent, goal=intent.goal + progress.aim_offset)
        arrived = intent.phase != "reach" or np.linalg.norm(intent.goal - at.position) < 0.01
        if progress.aim_offset.any() and progress.missed_at is None and arrived:
            progress = replace(progress, missed_at=progress.step)
        return intent, progress

    def _delayed(self, intents: tuple[Intent, ...], at: Setpoint) -> Intent:
        """The intent of one reaction time ago, with its position interpolated between two periods."""
        steps = self.reaction / PERIOD
        newer, older = intents[int(steps)], intents[int(steps) + 1]
        position = newer.position + steps % 1 * (older.position - newer.position)
        overshoot = UNANTICIPATED * self.reaction * at.velocity
        return replace(intents[round(steps)], goal=position + overshoot, above=0.0)
