"""The typed state that each node publishes on `ami/state`, as JSON in a std_msgs/String.

Nodes act only on these. Each node's entry on /diagnostics, which is for people, is derived from its state.
"""

from enum import IntEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from ami_core.common.histogram import Histogram
from ami_core.control.executor import STARTED, Executor, State
from ami_core.episodes.judge import Ending
from ami_core.policy.outcome import CAUSES, Judgement, Outcome

NOT_DIAGNOSTIC = {"kind", "node", "level", "message"}
NOT_DIAGNOSTIC |= {"force_stopped", "held_by", "loads", "peak_force", "ending", "obstacle", "episode"}
NOT_DIAGNOSTIC |= {"calls", "may_retry", "progress", "warning", "outcome"}


class Level(IntEnum):
    """As in diagnostic_msgs/DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


class NodeState(BaseModel):
    model_config = ConfigDict(frozen=True)

    node: str = ""
    """The node's name without its namespace. `AmiNode` fills it in, and `turn` too."""
    level: Level = Level.OK
    message: str
    turn: int | None = None
    """The number of the last `Turn` that the node has taken up."""

    def diagnostic_values(self) -> dict[str, str]:
        """The fields that the node has set, as text."""
        values = self.model_dump(mode="json", exclude_unset=True, exclude=NOT_DIAGNOSTIC)
        return {key: str(value) for key, value in values.items()}

    def blinded(self) -> "NodeState":
        """With a level and a message that are the same for every policy, to show to the operator of blind trials."""
        return self


class BasicState(NodeState):
    kind: Literal["basic"] = "basic"


class ExecutorState(NodeState):
    kind: Literal["executor"] = "executor"
    state: State
    moving: bool
    accepted: int
    """This and the next four are `Executor.counts`, since the node started."""
    rejected: int
    late: int
    guarded: int
    confined: int
    operator: bool
    """Whether the operator's chunks shut the policy's out."""
    ready: bool = True
    """False until the first joint states have come. DDS may connect their topic seconds after the services."""
    force_stopped: bool = False
    held_by: str = ""
    """The guard that limits the motion, if one does."""
    loads: dict[str, float] = Field(default_factory=dict)
    """`WristLoad.measured`, in N and N·m."""
    peak_force: float | None = None
    """The highest force (N) between the last `start` and the stop that followed it."""
    calls: dict[str, int] = Field(default_factory=dict)
    """How often each service has succeeded. A caller can tell by it that a state is newer than its call."""
    may_retry: bool = False
    progress: float | None = None
    """This and the next two are the `OutcomeMonitor`'s, for the time since the last `start`."""
    warning: str = ""
    outcome: Outcome | None = None

    @property
    def ended_itself(self) -> bool:
        """Whether the last thing that it did was to stop at the time limit, or on the policy's verdict."""
        return self.message == Executor.TIME_IS_UP or self.message.startswith(CAUSES)

    def blinded(self) -> "ExecutorState":
        if self.state in STARTED:  # How long it waits for chunks depends on the policy's rate.
            return self.model_copy(update={"state": State.RUNNING, "level": Level.OK, "message": Executor.FOLLOWING})
        if self.message.startswith(Executor.ABOUT_CHUNKS):
            return self.model_copy(update={"message": "the policy sent no usable motion. The trial log will say why."})
        return self


class ModelState(NodeState):
    provider: str
    latency_p50_ms: float | None
    latency_p99_ms: float | None


def model_timing(provider: str, latency: Histogram) -> dict[str, Any]:
    """The fields of a `ModelState`."""
    return {"provider": provider} | {f"latency_{name}_ms": value for name, value in latency.summary().items()}


class DepthState(ModelState):
    kind: Literal["depth"] = "depth"

    def blinded(self) -> NodeState:
        """Any trouble here shows in the state of the camera, or of the policy that needs the depth."""
        return BasicState(node=self.node, message="running")


class PolicyState(ModelState):
    kind: Literal["policy"] = "policy"
    ready: bool
    scene: float | None = None
    """The scene monitor's score. Over 1 is out of distribution."""

    def blinded(self) -> NodeState:
        """Whether it is ready is left out too. The trial's own status says if that takes long."""
        return BasicState(node=self.node, message="running")


class PolicyReport(BaseModel):
    """What the policy node tells the executor on `ami/policy_report`: a judgement, or why it has no chunk."""

    stamp: float
    judgement: Judgement | None = None
    failure: str = ""


class TaskServerState(NodeState):
    kind: Literal["task_server"] = "task_server"
    goal: int | None = None
    """The number of the goal that is running."""


class TeleopState(NodeState):
    kind: Literal["teleop"] = "teleop"
    held: bool
    """Whether a dead-man button is down."""
    ready: bool = True
    """False until DDS has connected all that a press needs."""


class CameraState(NodeState):
    kind: Literal["camera"] = "camera"
    frames: int
    realigned_percent: int | None = None


class OpenEpisode(BaseModel):
    """The episode that is being recorded."""

    name: str
    seconds: float
    moved: bool
    faulted: bool
    """Whether the executor has faulted since it began."""


class DemonstrationRecorderState(NodeState):
    kind: Literal["demonstration_recorder"] = "demonstration_recorder"
    recording: bool
    next: int
    """The index of the next episode's file."""
    saved: int
    dropped: int
    """Frames that are missing from the episode that is being recorded."""
    episode: OpenEpisode | None = None
    obstacle: str = ""
    """Why an episode cannot start now, or an empty text."""


class RolloutRecorderState(NodeState):
    kind: Literal["rollout_recorder"] = "rollout_recorder"
    files: int
    path: str
    """The newest roll-out, or empty before the first."""
    ready: bool = True
    """Whether it hears the executor and any simulator. Until DDS connects them, it would miss a start or its seed."""


class ConsoleState(NodeState):
    kind: Literal["console"] = "console"
    address: str


class SimulatorState(NodeState):
    kind: Literal["simulator"] = "simulator"
    episodes: int = 0
    successes: int = 0
    real_time_factor: float | None = None
    laid_out: int | None = None
    """Whose scene is ready: in trials the number of a `Turn`, and in teleoperation the index of an episode."""
    resetting: bool = False
    """It is about to put the arm into a new scene, or has just done so. The executor then starts no motion."""
    seed: int
    done: bool
    """Whether the physics says that the task is done."""
    ending: Literal[Ending, "stopped"] | None = None
    """Of this seed's episode, once the simulator has judged it."""


ANY_STATE: TypeAdapter[NodeState] = TypeAdapter(
    Annotated[
        BasicState
        | ExecutorState
        | DepthState
        | PolicyState
        | TaskServerState
        | TeleopState
        | CameraState
        | DemonstrationRecorderState
        | RolloutRecorderState
        | ConsoleState
        | SimulatorState,
        Field(discriminator="kind"),
    ]
)
