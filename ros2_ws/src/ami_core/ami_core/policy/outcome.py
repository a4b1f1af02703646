"""The policy's own verdict on its episode, from the judgements that its graph gives with each chunk."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ami_core.common.settings_files import Strict
from ami_core.policy.stages import StageTracker

Outcome = Literal["success", "missed", "dropped", "stuck", "unsure"]

WINDOW = 3
"""Judgements are filtered by the median of this many, so that no single image decides anything."""
DONE_SECONDS = 0.8
"""How long the task must look done. The judge says so before the motion ends, and sooner in a new scene."""
LEAST_ADVANCE = 0.03
"""Progress has stalled while it has not risen this far above its best."""
STALL_FACTOR, STALL_MARGIN = 2.0, 1.5
"""A stall is a failure after this many times the longest held-out one, and this many seconds more."""
WARNING_MARGIN = 0.3
"""A stall warns once it lasts this many seconds longer than the usual one."""
MOST_DOUBT, SURE_FROM = 0.05, 0.35
"""From afar some doubt is usual. Past this progress, more than this means that the policy may take the wrong thing."""
MOST_RISK = 1.2
"""Successes in changed scenes often reach a little further than the held-out episodes do."""
LAST_STAGES_FROM = 0.9
"""A judge that follows stages calls nothing done before this progress."""
VALUES = 4
"""The numbers that a graph's judgement holds before any stages."""

CAUSES = DONE, STALLED = "the policy judges the task done", "the task has not advanced"
"""How each `OutcomeMonitor.cause` begins."""
_FAILURES: dict[Outcome, str] = {
    "missed": "the gripper has held nothing",
    "dropped": "the gripper has lost what it held",
    "stuck": "the arm does not get further",
}


class Judgement(NamedTuple):
    """What the graph says of one observation."""

    progress: float
    """From 0 at the start of a demonstration to 1 at its end."""
    done: float
    """The probability that the task is done."""
    risk: float
    """How far the policy's latent is from the demonstrations'. Over 1 is further than in any held-out episode."""
    doubt: float = 0.0
    """For a policy with landmarks, until it closes its fingers: the probability that it heads for the wrong place."""
    stages: tuple[float, ...] = ()
    """For a judge that follows stages: the chance of each. Its progress and done then need the episode's past."""

    @classmethod
    def of(cls, row: Sequence[float]) -> "Judgement":
        return cls._make([*row[:VALUES], tuple(row[VALUES:])])


class JudgeCalibration(Strict):
    """What training measured on the demonstrations that the judge did not learn from."""

    episodes: Annotated[int, Field(ge=1)]
    """How many those were. An episode like them crosses a threshold in at most 1 of (episodes + 1) runs."""
    longest_stall: Annotated[float, Field(ge=0)]
    """Seconds for which their progress stood still, at most."""
    usual_stall: Annotated[float, Field(ge=0)] | None = None
    """The same without the worst fifth of them, in which the operator may have failed at first."""
    ends_holding: bool
    """Whether demonstrations end with something in the gripper. An empty one is then never done."""
    stage_seconds: Annotated[float, Field(gt=0)] | None = None
    """How long a stage lasts, if the judge follows stages."""


class OutcomeMonitor:
    """Follows one episode. With no calibration, as for a bundle that has no judge, it never says anything.

    `outcome` and `warning` stay once they are set. `speed` below 1 stretches every duration.
    """

    def __init__(self, calibration: JudgeCalibration | None, speed: float = 1.0) -> None:
        self._calibration, self._speed = calibration, speed
        self._recent = deque[tuple[float, ...]](maxlen=WINDOW)
        self._tracker = StageTracker(calibration.stage_seconds) if calibration and calibration.stage_seconds else None
        self._best, self._advanced_at, self._has_held = -1.0, 0.0, False
        self._done_since, self._has_doubted = math.inf, False
        self.progress: float | None = None
        self.outcome: Outcome | None = None
        self.cause = self.warning = ""
        self.warned_at: float | None = None
        self.longest_stall = 0.0

    def add(self, time: float, judgement: Judgement, holding: bool | None = None) -> None:
        """`holding` says whether the gripper holds something, and is None where that is unknown."""
        if self._tracker:
            progress = self._tracker.add(time * self._speed, judgement.stages)
            judgement = judgement._replace(progress=progress, done=judgement.done * (progress > LAST_STAGES_FROM))
        self._recent.append((judgement.progress, judgement.done, judgement.risk, judgement.doubt))
        self._has_held |= bool(holding)
        if (calibration := self._calibration) is None or len(self._recent) < WINDOW:
            return
        self.progress, done, risk, doubt = (float(median(values)) for values in zip(*self._recent, strict=True))
        if self.outcome:
            return
        if self.progress > self._best + LEAST_ADVANCE:
            self._best, self._advanced_at = self.progress, time
        stall = (time - self._advanced_at) * self._speed
        self.longest_stall = max(self.longest_stall, stall)
        looks_done = done > 0.5 and not (calibration.ends_holding and holding is False)
        self._done_since = min(self._done_since, time) if looks_done else math.inf
        self._has_doubted |= doubt > MOST_DOUBT and self.progress > SURE_FROM
        usual_stall = calibration.longest_stall if calibration.usual_stall is None else calibration.usual_stall
        if (time - self._done_since) * self._speed > DONE_SECONDS - 0.01:
            self.outcome = "unsure" if self._has_doubted else "success"
            self.cause = DONE + ", but it may have taken the wrong object" * self._has_doubted
        elif stall > STALL_FACTOR * calibration.longest_stall + STALL_MARGIN:
            self.outcome = "stuck" if holding is not False else "dropped" if self._has_held else "missed"
            self.cause = f"{STALLED} for {stall / self._speed:.1f} s, and {_FAILURES[self.outcome]}"
        elif self._has_doubted:
            self._warn(time, "the policy is unsure which object to take, and may fail")
        elif risk > MOST_RISK:
            self._warn(time, "the policy is in a situation that no demonstration shows, and may fail")
        elif stall > usual_stall + WARNING_MARGIN:
            self._warn(time, "the task has stopped advancing, and may fail")

    def restart_stall(self) -> None:
        """Measure progress afresh, as after an operator has moved the arm."""
        self._best = -1.0

    def _warn(self, time: float, warning: str) -> None:
        if not self.warning:
            self.warning, self.warned_at = warning, time
