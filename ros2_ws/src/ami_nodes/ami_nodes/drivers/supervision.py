"""The executor node's watch over an episode: its time limit, the policy's own verdict, and the policy's failures."""

import math
from contextlib import suppress

from pydantic import ValidationError
from std_msgs.msg import String

from ami_core.common import topics
from ami_core.control.executor import STARTED, Executor
from ami_core.episodes.judge import PolicyJudge, interruption_of
from ami_core.episodes.runner import EpisodeRunner
from ami_core.episodes.turn import Turn
from ami_core.policy.bundle import Bundle
from ami_core.policy.outcome import OutcomeMonitor
from ami_nodes.common.node import AmiNode
from ami_nodes.common.states import PolicyReport


class Supervision:
    """`bundles` is empty if no policy runs. In blind trials the verdict is kept, and does not stop the arm."""

    def __init__(self, node: AmiNode, executor: Executor, bundles: list[Bundle]) -> None:
        self._node, self._executor, self._bundles = node, executor, bundles
        self._turn, self._started_at = Turn(number=0), math.inf
        self._episode, self.monitor = EpisodeRunner(math.inf), OutcomeMonitor(None)
        self._reports: list[String] = []
        if bundles:
            node.inbox.subscribe(String, topics.POLICY_REPORT, self._reports.extend, 10)
            node.follow_turns(self._on_turn)

    @property
    def candidates(self) -> list[Bundle]:
        """The bundles that a start must suit. In blind trials a refusal must not show which of them is next."""
        return self._bundles if self._node.arguments.plan else self._bundles[self._turn.policy :][:1]

    def start(self, now: float) -> None:
        if not self._bundles:
            return
        deployment, turn = self._node.deployment, self._turn
        self.monitor = OutcomeMonitor(self._bundles[turn.policy].contract.judge, deployment.speed_in(turn))
        time_limit = math.inf if deployment.judge == "physics" else deployment.time_limit_in(turn)
        judge = PolicyJudge(self.monitor) if deployment.judge == "policy" and not deployment.plan else None
        self._episode, self._started_at = EpisodeRunner(time_limit, judge, self._stop), now
        self._episode.start(now)

    def operator_steers(self, now: float) -> None:
        self._episode.renew_time_limit(now)
        self.monitor.restart_stall()

    def update(self, now: float) -> None:
        executor = self._executor
        while self._reports:
            with suppress(ValidationError):
                self._take(PolicyReport.model_validate_json(self._reports.pop(0).data), now)
        self._episode.update(now, interruption_of(executor.state, executor.detail))

    def _take(self, report: PolicyReport, now: float) -> None:
        executor = self._executor
        if executor.state not in STARTED or executor.operator_has_control or report.stamp < self._started_at:
            return
        if report.failure:
            executor.fault(f"{Executor.NO_CHUNK}: {report.failure}")
        elif report.judgement:
            self.monitor.add(report.stamp, report.judgement, executor.holds(now))

    def _stop(self) -> None:
        self._executor.stop(Executor.TIME_IS_UP if self._episode.interruption else self.monitor.cause)

    def _on_turn(self, turn: Turn) -> None:
        if self._executor.state in STARTED:
            self._executor.stop("another policy was chosen")
        self._turn, self._executor.home_joints = turn, self._node.deployment.homes[turn.policy]
