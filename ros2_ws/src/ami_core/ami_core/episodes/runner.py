"""`EpisodeRunner`, the one state machine of an episode. It takes the time as an argument, live and in lockstep."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Literal, NamedTuple

from ami_core.episodes.judge import Ending, OutcomeJudge, Verdict

START_SECONDS = 3.0
"""How long after `start` an executor in another process may still be reported as idle."""


class Phase(Enum):
    PREPARING = auto()
    STARTING = auto()
    """The start has been requested, and may still be refused."""
    RUNNING = auto()
    STOPPING = auto()
    """The time is up, and `stop` is called at each update until it has worked."""
    JUDGING = auto()
    """The policy is no longer in control, and the judge has not decided."""
    FINISHED = auto()


class EpisodeResult(NamedTuple):
    ending: Literal[Ending, "stopped"]
    cause: str
    seconds: float
    """How long the policy was in control."""


class EpisodeRunner:
    """Takes one episode after another through its phases: prepare, run, judge, stop and record.

    Args:
        time_limit: Seconds, on the clock that `start` and `update` are given.
        judge: Decides the outcome. Without one, it is whatever interrupted the episode.
        stop: Asks the arm to brake. It is called when the time is up, or at a verdict while the policy is in control.
        record: Stores a result, after `stop`. If it raises, the episode stays open.
    """

    def __init__(
        self,
        time_limit: float,
        judge: OutcomeJudge | None = None,
        stop: Callable[[], object] = lambda: None,
        record: Callable[[EpisodeResult], object] = lambda _: None,
    ) -> None:
        self._time_limit, self._judge, self._stop, self._record = time_limit, judge, stop, record
        self.prepare()

    @property
    def is_open(self) -> bool:
        """Whether an episode has started and has no verdict yet."""
        return self.phase in (Phase.RUNNING, Phase.STOPPING, Phase.JUDGING)

    def prepare(self) -> None:
        """Drop the present episode, if there is one, and wait while the scene is set up."""
        self.phase, self.seconds, self._seen_running = Phase.PREPARING, 0.0, False
        self.interruption: Verdict | None = None

    def request_start(self) -> None:
        """Follow it with `start`, or with `prepare` if the request is refused."""
        self.phase = Phase.STARTING

    def start(self, now: float) -> None:
        self.prepare()
        self.phase, self._started_at = Phase.RUNNING, now
        self.renew_time_limit(now)

    def renew_time_limit(self, now: float) -> None:
        """Count the time limit from now, as when an operator has taken over."""
        self._limit_from = now

    def update(self, now: float, interruption: Verdict | None = None) -> EpisodeResult | None:
        """Advance, and return the result if this ends the episode. `interruption` is None while the policy runs."""
        if not self.is_open:
            return None
        if self.phase is not Phase.JUDGING:
            self._follow(now, interruption)
        verdict = self._judge.judge(self.interruption) if self._judge else self.interruption
        if self.phase is Phase.STOPPING or (verdict and self.phase is Phase.RUNNING):
            self._stop()
        if verdict is None:
            return None
        self._record(result := EpisodeResult(*verdict, self.seconds))
        self.phase = Phase.FINISHED
        return result

    def _follow(self, now: float, interruption: Verdict | None) -> None:
        self.seconds = now - self._started_at
        if interruption is None:
            self._seen_running = True
            if now - self._limit_from >= self._time_limit:
                self.phase, self.interruption = Phase.STOPPING, Verdict("timed out")
        elif interruption.ending != "stopped":
            self.phase, self.interruption = Phase.JUDGING, interruption
        elif self._seen_running or self.seconds > START_SECONDS:
            self.phase, self.interruption = Phase.JUDGING, self.interruption or interruption
