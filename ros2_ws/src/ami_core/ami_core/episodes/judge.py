"""`OutcomeJudge`, which decides whether an episode is still running, has succeeded or has failed, and its judges."""

from typing import Literal, NamedTuple, Protocol

from ami_core.control.executor import STARTED, State
from ami_core.policy.outcome import OutcomeMonitor

Ending = Literal["success", "missed", "dropped", "timed out", "safety stop"]
"""The endings that a trial log stores."""


class Verdict(NamedTuple):
    ending: Literal[Ending, "stopped"]
    """An episode is "stopped" if something outside it, such as an operator, ended it early."""
    cause: str = ""


class OutcomeJudge(Protocol):
    def judge(self, interruption: Verdict | None) -> Verdict | None:
        """The episode's verdict, or None while there is none yet. It is asked at every step.

        `interruption` is None while the policy is in control, and afterwards says what ended that: the time limit, a
        safety stop or a stop. A judge may return it, return a better verdict, or return None to decide later.
        """


class KnowsSuccess(Protocol):
    succeeded: bool


class PhysicsJudge:
    """Trusts a simulator's own test of success."""

    def __init__(self, simulator: KnowsSuccess) -> None:
        self._simulator = simulator

    def judge(self, interruption: Verdict | None) -> Verdict | None:
        return Verdict("success") if self._simulator.succeeded else interruption


class PolicyJudge:
    """Trusts the policy's own verdict. An arm that is stuck, or a policy that is unsure, counts as timed out."""

    def __init__(self, monitor: OutcomeMonitor) -> None:
        self._monitor = monitor

    def judge(self, interruption: Verdict | None) -> Verdict | None:
        if interruption or (outcome := self._monitor.outcome) is None:
            return interruption
        return Verdict("timed out" if outcome == "stuck" or outcome == "unsure" else outcome, self._monitor.cause)


class OperatorJudge:
    """Waits for a person to set `verdict`, during the motion or after it. A verdict is used once."""

    verdict: Verdict | None = None

    def judge(self, interruption: Verdict | None) -> Verdict | None:
        verdict, self.verdict = self.verdict, None
        return verdict


def interruption_of(state: State | None, detail: str) -> Verdict | None:
    """Why an executor is not following a policy, or None if it is. The state of a silent executor is None."""
    if state in STARTED:
        return None
    return Verdict("safety stop", detail) if state is State.FAULTED else Verdict("stopped")
