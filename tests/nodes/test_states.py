"""The typed states, the diagnostics that are derived from them, and nodes that act on them."""

from unittest.mock import Mock

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from pydantic import ValidationError
from sensor_msgs.msg import Joy
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from ami_core.control.executor import State
from ami_nodes.arguments import LaunchArguments
from ami_nodes.common import messages
from ami_nodes.common.graph_state import NEW_SCENE, STALE_PERIODS, GraphState
from ami_nodes.common.states import BasicState, ExecutorState, Level, SimulatorState
from ami_nodes.simulator.episodes import AutomaticEpisodes
from driver import Driver, cell_file
from page_bench import PageBench

COUNTS = {"accepted": 7, "rejected": 0, "late": 0, "guarded": 0, "confined": 0}
RUNNING = ExecutorState(node="executor", message="on", state=State.RUNNING, moving=True, operator=False, **COUNTS)
TEXT = RUNNING.model_dump_json()


def test_diagnostics_hold_what_a_node_has_set_as_text():
    faulted = RUNNING.model_copy(update={"level": Level.ERROR, "state": State.FAULTED, "force_stopped": True})
    shown = messages.statuses(messages.from_state(1, "/left/executor", faulted), "/left")
    expected = {"level": "2", "message": "on", "state": "faulted", "moving": "True", "operator": "False"}
    assert shown == {"executor": expected | {name: str(count) for name, count in COUNTS.items()}}
    simulator = SimulatorState(message="", laid_out=None, seed=3, done=False, ending="success", turn=2)
    assert simulator.diagnostic_values() == {"laid_out": "None", "seed": "3", "done": "False", "turn": "2"}


def test_a_silent_node_is_unknown_until_it_or_its_successor_reports():
    graph = GraphState()
    assert graph.executor is None and not graph.started
    graph.add(TEXT)
    for _ in range(STALE_PERIODS):
        graph.count_period()
    assert graph.executor == RUNNING and graph.started
    graph.count_period()
    assert graph.executor is None and not graph.started and graph.last_message("executor") == "on"
    graph.add(RUNNING.model_copy(update={"state": State.IDLE, "moving": False, "accepted": 0}).model_dump_json())
    assert graph.executor_is(State.IDLE, moving=False) and graph.executor.accepted == 0


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", "[" * 10_000, TEXT[:-1], TEXT.replace("true", '"True"'), TEXT.replace("running", "dancing")],
    ids=range(7),
)
def test_a_malformed_message_changes_nothing(text):
    graph = GraphState()
    graph.add(TEXT)
    with pytest.raises(ValidationError):
        graph.add(text)
    assert graph.executor == RUNNING


def test_another_kind_of_node_does_not_pass_for_the_executor():
    graph = GraphState()
    graph.add(BasicState(node="executor", message="running").model_dump_json())
    assert graph.executor is None


def test_the_recorder_follows_only_the_typed_state_of_its_own_namespace(probe, tmp_path):
    own, other = (probe.node.create_publisher(String, topic, 10) for topic in ("/ami/state", "/left/ami/state"))
    diagnostics, heard = (
        probe.node.create_publisher(DiagnosticArray, "/diagnostics", 10),
        probe.collect(String, "/ami/state"),
    )
    recorder = probe.start_node("rollout_recorder", record=tmp_path)
    probe.until(lambda: heard and own.get_subscription_count() == 2)
    for _ in range(6):
        diagnostics.publish(messages.from_state(1, "/executor", RUNNING))
        other.publish(String(data=TEXT))
        own.publish(String(data=TEXT[:-1]))
        probe.spin(0.2)
    assert recorder.poll() is None and not list(tmp_path.iterdir())
    own.publish(String(data=TEXT))
    probe.until(lambda: probe.status["recorder"].get("files") == "1")


def test_an_operator_who_stops_hearing_the_executor_stops_it_and_does_not_hand_back(probe, tmp_path):
    node, stops, file = probe.node, [], cell_file(tmp_path)
    Driver(node, file)
    states, joy = node.create_publisher(String, "/ami/state", 10), node.create_publisher(Joy, "/joy", 10)
    node.create_service(Trigger, "/ami/stop", lambda request, response: stops.append(request) or response)
    chunks, buttons = probe.collect(JointTrajectory, "/ami/operator_chunk"), [0] * 15
    reports = node.create_timer(0.2, lambda: states.publish(String(data=TEXT)))
    node.create_timer(0.02, lambda: joy.publish(Joy(axes=[0.0] * 6, buttons=buttons)))
    probe.start_node("teleop", robot=file, input="gamepad")
    probe.until(lambda: probe.status["teleop"].get("message") == "waiting for the executor")
    assert not probe.are_ready("teleop")
    node.create_service(Trigger, "/ami/start", lambda request, response: response)
    probe.until(lambda: probe.are_ready("teleop") and joy.get_subscription_count())
    probe.spin(0.3)
    buttons[9] = 1
    probe.until(lambda: chunks)
    reports.cancel()
    probe.until(lambda: stops)
    assert all(chunk.points for chunk in chunks)


def test_no_demonstration_starts_in_a_simulation_before_the_simulator_is_heard(probe, tmp_path):
    probe.start_node("demonstration_recorder", operator="true", out=tmp_path)
    assert probe.call("episode/start").message == NEW_SCENE


def test_the_simulator_starts_no_episode_until_the_executor_hears_the_arm():
    bench, node, cell = PageBench("policy"), Mock(arguments=LaunchArguments()), Mock(age=0.0)
    node.follow_states.return_value, calls = bench.graph, node.create_client.return_value.call_async
    bench.report("policy")
    bench.report("executor", ready=False)
    steps = AutomaticEpisodes(node, cell)._start_executor()
    for cell.age in range(10):
        next(steps)
    assert not calls.called
    bench.report("executor")
    assert not list(steps) and calls.call_count == 1
