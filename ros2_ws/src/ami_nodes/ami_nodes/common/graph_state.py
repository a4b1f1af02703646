"""What a node knows of the other nodes in its namespace: the newest typed state of each."""

from collections import Counter
from typing import TypeVar

from ami_core.control.executor import State
from ami_core.episodes.judge import Verdict, interruption_of
from ami_nodes.common.states import (
    ANY_STATE,
    DemonstrationRecorderState,
    ExecutorState,
    NodeState,
    PolicyState,
    RolloutRecorderState,
    SimulatorState,
    TaskServerState,
    TeleopState,
)

STALE_PERIODS = 4
"""A node that misses more than this many reports in a row is silent."""
NEW_SCENE = "the simulator is laying out a new scene. Try again in a moment."
NO_JOINT_STATES = (
    "the executor has had no joint states. If this lasts, check the driver, the topic and the joint names."
)

StateT = TypeVar("StateT", bound=NodeState)


class GraphState:
    """Gives None for a node that is silent or has never been heard.

    Every message holds a node's whole state, so a restarted node simply replaces its predecessor. Silence is counted
    in the listener's own periods, so that neither a clock step nor a stall of the listener looks like it.
    """

    def __init__(self) -> None:
        self.last_heard: dict[str, NodeState] = {}
        """By node name, however old."""
        self._silent_periods: Counter[str] = Counter()

    def add(self, text: str) -> None:
        """Take in a message. A malformed one raises pydantic's ValidationError, and changes nothing."""
        state = ANY_STATE.validate_json(text, strict=True)
        self.last_heard[state.node], self._silent_periods[state.node] = state, 0

    def count_period(self) -> None:
        self._silent_periods.update(self.last_heard.keys())

    def get(self, node: str, kind: type[StateT]) -> StateT | None:
        state = self.last_heard.get(node)
        return state if isinstance(state, kind) and self._silent_periods[node] <= STALE_PERIODS else None

    def last_message(self, node: str) -> str:
        return self.last_heard[node].message if node in self.last_heard else ""

    def executor_is(self, state: State, moving: bool | None = None) -> bool:
        """`moving` must match too, if it is given."""
        executor = self.executor
        return executor is not None and executor.state is state and moving in (None, executor.moving)

    @property
    def executor(self) -> ExecutorState | None:
        return self.get("executor", ExecutorState)

    @property
    def executor_is_ready(self) -> bool:
        return self.executor is not None and self.executor.ready

    @property
    def policy(self) -> PolicyState | None:
        return self.get("policy", PolicyState)

    @property
    def simulator(self) -> SimulatorState | None:
        return self.get("simulator", SimulatorState)

    @property
    def is_resetting(self) -> bool:
        return self.simulator is not None and self.simulator.resetting

    @property
    def goal(self) -> int | None:
        """The number of the goal of `ami/run_task` that is running."""
        server = self.get("task_server", TaskServerState)
        return server.goal if server else None

    def calls(self, service: str) -> int:
        """How often this service of the executor has succeeded, as last heard."""
        state = self.last_heard.get("executor")
        return state.calls.get(service, 0) if isinstance(state, ExecutorState) else 0

    @property
    def teleop(self) -> TeleopState | None:
        return self.get("teleop", TeleopState)

    @property
    def rollout_recorder(self) -> RolloutRecorderState | None:
        return self.get("recorder", RolloutRecorderState)

    @property
    def demonstration_recorder(self) -> DemonstrationRecorderState | None:
        return self.get("scribe", DemonstrationRecorderState)

    @property
    def interruption(self) -> Verdict | None:
        """Why the executor is not following chunks, or None if it is."""
        return interruption_of(self.executor.state if self.executor else None, self.last_message("executor"))

    @property
    def started(self) -> bool:
        return self.interruption is None
