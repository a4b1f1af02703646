"""The one state that the operator page shows, and what can be done in it, from the nodes' typed states alone."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ami_core.control.executor import STARTED, Executor, State
from ami_nodes.common.graph_state import NEW_SCENE, NO_JOINT_STATES, GraphState
from ami_nodes.common.states import ExecutorState, Level, NodeState
from ami_nodes.console.wording import BUTTONS, for_operator

Mode = Literal["teleoperation", "policy", "trials", "dry run"]
Tone = Literal["calm", "busy", "moving", "bad"]

NO_EXECUTOR = "the executor is silent. See the terminal that launched it."


class Headline(NamedTuple):
    tone: Tone
    title: str
    advice: str
    """The cause, and what to do next."""


@dataclass(frozen=True)
class Action:
    label: str
    refusal: str = ""
    """Why it cannot be done now, or an empty text."""
    question: str = ""
    """What the operator must confirm first, if anything."""


@dataclass(frozen=True)
class Status:
    tone: Tone
    title: str
    advice: str
    warnings: list[str] = field(default_factory=list)
    actions: dict[str, Action] = field(default_factory=dict)
    """By service. It holds every button of this mode, whether or not it can be pressed now."""
    steering: bool = False
    """Whether the arm follows an operator's input at this moment."""


def status_of(graph: GraphState, mode: Mode, has_sensor: bool = False) -> Status:
    """`has_sensor` says that the robot measures the wrench at its wrist."""
    if mode == "dry run":
        preview = graph.get("preview", NodeState)
        advice = for_operator(preview.message if preview else "the preview node is silent")
        return Status("calm", "Dry run", advice, actions={"stop": _action("stop", "nothing moves in a dry run")})
    executor = graph.executor
    if executor and mode == "trials":
        executor = executor.blinded()
    tone, title, advice = _headline(graph, executor, mode)
    actions = _arm_actions(graph, executor, mode, has_sensor)
    if mode == "teleoperation":
        actions |= _episode_actions(graph)
    steering = bool(executor and (executor.state is State.JOGGING or _is_steered(executor)))
    warnings = [for_operator(warning) for warning in _warnings(graph, executor, mode)]
    return Status(tone, title, for_operator(advice), warnings, actions, steering)


def _is_steered(executor: ExecutorState) -> bool:
    return executor.operator and executor.state is State.RUNNING


def _headline(graph: GraphState, executor: ExecutorState | None, mode: Mode) -> Headline:
    if executor is None:
        if "executor" in graph.last_heard:
            return Headline("bad", "No executor", NO_EXECUTOR)
        return Headline("busy", "Starting", "waiting for the executor")
    if graph.is_resetting:
        cause = f"{executor.message.partition('. ')[0].rstrip('.')}. " * (executor.state is State.FAULTED)
        return Headline("busy", "New scene", f"{cause}The simulator stops the arm, and puts it into a new scene")
    if executor.state is State.FAULTED:
        advice = "" if executor.force_stopped else ". Remove the cause, and call 'reset'"
        return Headline("bad", "Fault", executor.message.rstrip(".?") + advice)
    if not executor.ready:
        return Headline("busy", "Starting", NO_JOINT_STATES)
    if executor.state is State.HOMING:
        return Headline("moving", "Homing", "the arm moves slowly to its home pose")
    if executor.state is State.JOGGING:
        return Headline("moving", "Jogging", "the policy is stopped, so the input moves the arm slowly")
    if _is_steered(executor):
        then = "stop the arm" if mode == "teleoperation" else "hand back to the policy"
        return Headline("moving", "Steering", f"let go of the dead-man to {then}")
    if executor.state is State.IDLE and executor.moving:
        return Headline("busy", "Stopping", "the arm brakes")
    if mode == "teleoperation":
        return _between_presses(graph, executor)
    if executor.state is State.RUNNING:
        return Headline("moving", "Policy running", "call 'stop', or Esc, to end the run")
    if executor.state is State.HOLDING:
        return Headline("busy", "Waiting for the policy", executor.message)
    return Headline("calm", _idle_title(executor), _before_a_run(graph, executor, mode))


def _idle_title(executor: ExecutorState) -> str:
    return "At home" if executor.message == Executor.AT_HOME else "Idle"


def _between_presses(graph: GraphState, executor: ExecutorState) -> Headline:
    if (teleop := graph.teleop) is None:
        return Headline("busy", "No input", "the teleop node is silent, so nothing can steer")
    if not teleop.ready:
        return Headline("busy", "Starting", teleop.message)
    if executor.state is State.IDLE and teleop.held:
        return Headline("busy", "Stopped", "let go of the dead-man, and press it again to steer")
    title = _idle_title(executor) if executor.state is State.IDLE else "Idle"
    return Headline("calm", title, "hold the dead-man to steer")


def _before_a_run(graph: GraphState, executor: ExecutorState, mode: Mode) -> str:
    if mode == "trials":
        return "the arm is at rest"
    cause = f"{executor.message}. " * executor.ended_itself
    if graph.policy and graph.policy.ready:
        return cause + "Call 'start' to run the policy"
    return cause + f"The policy is not ready: {graph.policy.message if graph.policy else 'its node is silent'}"


def _warnings(graph: GraphState, executor: ExecutorState | None, mode: Mode) -> list[str]:
    warnings = []
    if executor and executor.held_by:
        warnings.append(f"a guard holds the arm back: {executor.held_by}")
    if mode == "teleoperation" and executor and executor.level is Level.WARN:
        warnings.append(executor.message)
    if mode == "policy" and executor and executor.warning and graph.started:
        warnings.append(executor.warning)
    policy = graph.policy if mode == "policy" and graph.started else None
    states: list[NodeState | None] = [graph.teleop, graph.demonstration_recorder, policy]
    return warnings + [state.message for state in states if state and state.level is not Level.OK]


def _arm_actions(graph: GraphState, executor: ExecutorState | None, mode: Mode, has_sensor: bool) -> dict[str, Action]:
    if executor is None:
        busy = NO_EXECUTOR
    elif graph.is_resetting:
        busy = NEW_SCENE
    elif executor.state is State.FAULTED:
        busy = "the arm has a fault. Call 'reset' first"
    elif executor.state is State.IDLE or (mode == "teleoperation" and executor.state is State.HOLDING):
        busy = ""
    else:
        busy = f"the arm is {'started' if executor.state in STARTED else executor.state.value}. Call 'stop' first"
    has_fault = executor is not None and executor.state is State.FAULTED
    refusals = {"start": busy} if mode == "policy" else {}
    refusals |= {"stop": "", "home": busy, "release": busy, "reset": "" if has_fault else "the arm has no fault"}
    actions = {service: _action(service, refusal) for service, refusal in refusals.items()}
    if has_sensor:
        actions["zero"] = _action("zero", busy, "Zeroing hides any load from the force limit. Is the tool free?")
    return actions


def _episode_actions(graph: GraphState) -> dict[str, Action]:
    recorder = graph.demonstration_recorder
    episode, silent = recorder.episode if recorder else None, "the recorder is silent"
    closed = "" if episode else "nothing is being recorded. Call 'episode/start' first" if recorder else silent
    question = ""
    if episode and episode.faulted:
        question = "The arm faulted during this episode. Save it as a success, to be imitated?"
    elif episode and not episode.moved:
        question = "The arm has not moved during this episode. Save it as a success, to be imitated?"
    return {
        "episode/start": _action("episode/start", recorder.obstacle if recorder else silent),
        "episode/save": _action("episode/save", closed, question),
        "episode/fail": _action("episode/fail", closed),
        "episode/discard": _action("episode/discard", closed),
    }


def _action(service: str, refusal: str, question: str = "") -> Action:
    return Action(BUTTONS[service], for_operator(refusal), question)
