"""The course of one goal: choose the skill, start the arm, wait for the verdict, and perhaps try again.

It acts only through the executor's services, and imports no ROS.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple, Protocol

from ami_core.control.executor import STARTED, Executor, State
from ami_core.control.teleop.stop_first import OnAnswer
from ami_core.episodes.turn import Turn
from ami_nodes.common.graph_state import NEW_SCENE, NO_JOINT_STATES, GraphState
from ami_nodes.common.states import ExecutorState, Level, NodeState
from ami_nodes.deployment import Deployment

READY_SECONDS, ANSWER_SECONDS, REST_SECONDS, SETTLE_SECONDS = 15.0, 5.0, 15.0, 2.0
RETRIED = ("MISSED", "DROPPED", "STUCK", "TIMED_OUT")
_ERRORS = {"success": "NONE", "unsure": "UNKNOWN_OUTCOME"}
_FOLLOWS_TURNS = ("camera_", "depth_", "recorder", "executor", "policy")


class Services(Protocol):
    def is_served(self, service: str) -> bool: ...

    def call(self, service: str, on_answer: OnAnswer) -> None: ...


class Ending(NamedTuple):
    error: str
    """The name of a constant of `RunTask.Result`."""
    cause: str

    @property
    def outcome(self) -> str:
        if self.error in ("UNKNOWN_OUTCOME", "CANCELED", "PREEMPTED", "STOPPED", "NODE_LOST"):
            return "unknown"
        return "success" if self.error == "NONE" else "failure"


class _Interrupted(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class TaskRun:
    """Call `step` often, until it returns the ending. The arm is then at rest, unless the cause says otherwise."""

    def __init__(
        self,
        turn: Turn,
        retries: int,
        home: bool,
        deployment: Deployment,
        graph: GraphState,
        services: Services,
        announce: Callable[[Turn], None],
    ) -> None:
        self.turn, self._retries, self._home = turn, retries, home
        self._deployment, self._graph, self._services, self._announce = deployment, graph, services, announce
        self.state, self.attempts, self.rollout = "preparing", 0, ""
        self._by_physics = deployment.judge == "physics"
        self._interruption: Ending | None = None
        self._stops: int | None = None
        """While it is set, any further call of `stop` ends the goal."""
        self._has_arm = self._is_ending = False
        self._steps = self._run()

    @property
    def progress(self) -> float:
        executor = self._graph.executor
        return executor.progress if self.attempts and executor and executor.progress is not None else math.nan

    @property
    def warnings(self) -> list[str]:
        executor, policy = self._graph.executor, self._graph.policy
        if self.state != "running" or executor is None:
            return []
        troubled = [each.message for each in (executor, policy) if each and each.level is not Level.OK]
        return [*filter(None, [executor.warning]), *troubled]

    def interrupt(self, ending: Ending) -> None:
        self._interruption = self._interruption or ending

    def step(self) -> Ending | None:
        try:
            next(self._steps)
        except StopIteration as finished:
            return finished.value
        return None

    def _run(self) -> Generator[None, None, Ending]:
        try:
            ending, must_stop = (yield from self._attempts()), False
        except _Interrupted as interrupted:
            ending, must_stop = interrupted.ending, True
        if not self._has_arm:
            return ending
        self.state, self._is_ending = "stopping", True
        if must_stop and self._graph.executor:
            yield from self._call("stop")
        if not (yield from self._wait(REST_SECONDS, lambda: self._graph.executor is None or self._is_at_rest())):
            ending = ending._replace(cause=f"{ending.cause.rstrip('.')}. The arm has not come to rest.")
        self._announce(usual := Turn(number=self.turn.number + 1))  # The services run the launch's own task and speed.
        yield from self._wait(SETTLE_SECONDS, lambda: not self._yet_to_take(usual))
        return ending

    def _attempts(self) -> Generator[None, None, Ending]:
        yield from self._take_arm()
        if self._home:
            yield from self._go_home("home")
        while True:
            ending = yield from self._attempt()
            if self.attempts > self._retries or not (ending.error in RETRIED or self._executor.may_retry):
                return ending
            try:
                yield from self._go_home("return_to_start")
            except _Interrupted as refused:
                if refused.ending.error != "NOT_READY":
                    raise
                return ending._replace(cause=f"{ending.cause.rstrip('.')}. There is no retry: {refused.ending.cause}")

    def _take_arm(self) -> Iterator[None]:
        graph = self._graph
        yield from self._wait(READY_SECONDS, lambda: not self._missing())
        if missing := self._missing():
            raise _Interrupted(Ending("NOT_READY", missing))
        if (executor := self._executor).state is not State.IDLE:
            fix = "reset" if executor.state is State.FAULTED else "stop"
            found = f"the executor is {executor.state.value} ({executor.message.rstrip('.')})"
            raise _Interrupted(Ending("NOT_READY", f"{found}. Call '{fix}' first."))
        self._has_arm, self._stops = True, graph.calls("stop")
        self._announce(self.turn)
        if not (yield from self._wait(READY_SECONDS, lambda: not self._unready())):
            raise _Interrupted(Ending("NOT_READY", self._unready()))

    def _go_home(self, service: str) -> Iterator[None]:
        """The executor refuses to home a gripper that holds something, so only an empty one is opened."""
        self.state = "homing"
        yield from self._require(service)
        yield from self._wait(math.inf, lambda: self._executor.state is not State.HOMING)
        if self._executor.message != Executor.AT_HOME:
            raise _Interrupted(self._interruption_of(self._executor))
        yield from self._require("release")
        yield from self._wait(self._deployment.robot.gripper.latency + 1, lambda: False)

    def _attempt(self) -> Generator[None, None, Ending]:
        graph, recorded = self._graph, self._newest_rollout()
        yield from self._require("start")
        self.state, self.attempts = "running", self.attempts + 1
        if self._by_physics:  # The simulator itself calls `stop`.
            self._stops = None
        try:
            yield from self._wait(math.inf, lambda: self._executor.state not in STARTED)
            self.state, executor = "stopping", self._executor
            yield from self._wait(REST_SECONDS, self._is_at_rest)
        finally:
            self.rollout = "" if self._newest_rollout() == recorded else self._newest_rollout()
        if self._by_physics:
            yield from self._wait(SETTLE_SECONDS, lambda: bool(graph.simulator and graph.simulator.ending))
            self._stops = graph.calls("stop")
        return self._ending(self._executor if self._executor.state is State.FAULTED else executor)

    def _ending(self, executor: ExecutorState) -> Ending:
        physics = self._graph.simulator.ending if self._by_physics and self._graph.simulator else None
        if executor.state is State.FAULTED or not (executor.ended_itself or physics in ("success", "timed out")):
            return self._interruption_of(executor)
        if physics:
            done = Ending("NONE", "the simulator finds the task done")
            return done if physics == "success" else Ending("TIMED_OUT", Executor.TIME_IS_UP)
        if executor.message != Executor.TIME_IS_UP and executor.outcome:
            return Ending(_ERRORS.get(executor.outcome, executor.outcome.upper()), executor.message)
        if self._deployment.judge == "policy" and self._deployment.bundles[self.turn.policy].contract.judge:
            return Ending("TIMED_OUT", executor.message)
        return Ending("UNKNOWN_OUTCOME", f"{executor.message}, and nothing judges whether the task is done")

    def _interruption_of(self, executor: ExecutorState) -> Ending:
        if executor.state is not State.FAULTED:
            return Ending("STOPPED", "the stop service was called")
        return Ending("FORCE_STOP" if executor.force_stopped else "FAULT", executor.message)

    def _require(self, service: str) -> Iterator[None]:
        """Call a service, again while the arm or a new scene settles. Any other refusal ends the goal."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            yield from self._wait(0, lambda: True)
            if not (refusal := (yield from self._call(service))):
                return
            if refusal not in (Executor.STILL_MOVING, NEW_SCENE) or time.monotonic() > deadline:
                raise _Interrupted(Ending("NOT_READY", refusal))
            yield from self._wait(0.05, lambda: False)

    def _call(self, service: str) -> Generator[None, None, str]:
        """The refusal, if there is one. It is not interrupted, so that a `stop` can never overtake a `start`."""
        answers: list[tuple[bool, str]] = []
        before, deadline = self._graph.calls(service), time.monotonic() + ANSWER_SECONDS
        self._services.call(service, lambda *answer: answers.append(answer))
        while time.monotonic() < deadline and self._graph.executor:
            if answers and (not answers[0][0] or self._graph.calls(service) > before):
                return "" if answers[0][0] else answers[0][1]
            yield
        return f"the executor does not answer '{service}'"

    def _wait(self, seconds: float, until: Callable[[], bool]) -> Generator[None, None, bool]:
        deadline = time.monotonic() + seconds
        while True:
            if not self._is_ending:
                self._check_interruptions()
            if until() or time.monotonic() > deadline:
                return until()
            yield

    def _check_interruptions(self) -> None:
        graph = self._graph
        if self._has_arm:
            for name, state in (("executor", graph.executor), ("policy", graph.policy)):
                if state is None:
                    self.interrupt(Ending("NODE_LOST", f"the {name} node has gone silent"))
        if self._stops is not None and graph.calls("stop") > self._stops:
            self.interrupt(Ending("STOPPED", "the stop service was called"))
        if self._interruption:
            raise _Interrupted(self._interruption)

    @property
    def _executor(self) -> ExecutorState:
        state = self._graph.last_heard["executor"]
        assert isinstance(state, ExecutorState)
        return state

    def _is_at_rest(self) -> bool:
        return self._executor.state in (State.IDLE, State.FAULTED) and not self._executor.moving

    def _missing(self) -> str:
        graph, deployment = self._graph, self._deployment
        nodes: dict[str, object] = {"executor": graph.executor and self._services.is_served("start")}
        nodes["policy"] = graph.policy
        if deployment.rollout_folder:
            nodes["recorder"] = graph.rollout_recorder and graph.rollout_recorder.ready
        if silent := [name for name, is_there in nodes.items() if not is_there]:
            return f"the {silent[0]} node is not running"
        if not self._executor.ready:
            return NO_JOINT_STATES
        simulator = graph.simulator
        if deployment.robot.simulated and (not simulator or simulator.resetting or simulator.ending):
            return "the simulator has not laid out a scene"
        return ""

    def _unready(self) -> str:
        if waiting := self._yet_to_take(self.turn):
            return f"the {waiting[0]} node has not changed to this task"
        policy = self._graph.policy
        return "" if policy and policy.ready else f"the policy is not ready: {self._graph.last_message('policy')}"

    def _yet_to_take(self, turn: Turn) -> list[str]:
        states = (self._graph.get(name, NodeState) for name in self._graph.last_heard)
        return [s.node for s in states if s and s.node.startswith(_FOLLOWS_TURNS) and s.turn != turn.number]

    def _newest_rollout(self) -> str:
        return self._graph.rollout_recorder.path if self._graph.rollout_recorder else ""
