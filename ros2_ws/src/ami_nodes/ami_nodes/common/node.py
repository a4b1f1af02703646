"""What every node shares: launch arguments as parameters, its state and diagnostics, and a clean shutdown."""

import gc
import json
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from pydantic import ValidationError
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer
from rosgraph_msgs.msg import Clock as SimulatedClock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError, describe
from ami_core.common.outputs import replacing
from ami_core.episodes.turn import Turn
from ami_core.robot.joint_states import JointStates
from ami_nodes.arguments import LaunchArguments
from ami_nodes.common import messages
from ami_nodes.common.description import fetch_urdf
from ami_nodes.common.graph_state import GraphState
from ami_nodes.common.inbox import Inbox
from ami_nodes.common.states import BasicState, Level, NodeState
from ami_nodes.dds.discovery import stay_local_by_default
from ami_nodes.dds.transport import choose_transport
from ami_nodes.deployment import Deployment

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
JOINT_STATE_BACKLOG = 300
READ_AHEAD = 0.01
STATE_PERIOD = 0.5
"""Seconds between a node's reports of its state. It also reports at once when something important changes."""
STARTUP_GRACE = 10
"""Periods in which a missing input is not worth a line in the log: its node may still be starting."""


_signals: list[int] = []


def sensor_qos(depth: int = 1) -> QoSProfile:
    """Best effort and volatile, which matches every publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class AmiNode(Node):
    """Takes the named launch arguments as read-only parameters, besides those that every node takes."""

    reads_ahead = False
    """Whether it empties its inbox while idle, so that little is left to read when it must answer at once."""

    def __init__(self, name: str, *arguments: str) -> None:
        super().__init__(name)
        self._finished = False
        self.inbox = Inbox(self)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        fields = LaunchArguments.model_fields
        names = ("robot", "task", "plan", "report", "delays", "compensate", "skills", *arguments)
        names += ("policy",) * ("bundle" in arguments)
        self.arguments = LaunchArguments.parse(
            {name: self.parameter(name, fields[name].description or "") for name in names}
        )
        self.deployment = Deployment(self.arguments)
        self.robot = self.deployment.robot
        self._ticks, self._simulated_time = Inbox(self), 0.0
        if self.robot.simulated:
            self._ticks.subscribe(SimulatedClock, "/clock", self._on_clock, sensor_qos())
        self._state_publisher = self.create_publisher(String, topics.STATE, 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, 10)
        self._logged, self._periods = "", 0
        self.turn: int | None = None

    def begin(self) -> None:
        """Start the periodic reports, once the subclass is fully constructed."""
        self.steady_timer(STATE_PERIOD, self._on_period)

    @property
    def finished(self) -> bool:
        return self._finished or bool(_signals)

    @finished.setter
    def finished(self, value: bool) -> None:
        self._finished = value

    def parameter(self, name: str, description: str) -> Any:
        if self.has_parameter(name):
            return self.get_parameter(name).value
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        return self.declare_parameter(name, "", descriptor).value

    def load_urdf(self) -> None:
        """Take the URDF from the driver, if the robot file says so. It spins, so call it before subscribing."""
        if self.robot.arm.urdf_topic:
            self.robot = self.robot.with_urdf(fetch_urdf(self, self.spin_some, self.robot.arm))

    def has_operator(self) -> bool:
        return (
            str(self.parameter("operator", "true: a tool of the operator's drives the arm, and no policy.")).lower()
            == "true"
        )

    def now(self) -> float:
        """Seconds on the wall clock for a real robot, and on /clock for a simulated one.

        The robot file decides, not `use_sim_time`: a real arm could obey a simulation that used the wall clock.
        """
        if not self.robot.simulated:
            return time.time()
        self._ticks.drain()
        return self._simulated_time

    def steady_timer(self, period: float, callback: Callable[[], None]) -> Timer:
        """A timer on the steady clock, which a clock step or a paused simulator does not affect."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def follow_joint_states(self, into: JointStates) -> None:
        """Keep `into` up to date at each `inbox.drain`."""

        def add(batch: list[JointState]) -> None:
            now = self.now()
            for message in batch:
                stamp = stamps.seconds(message.header.stamp)
                into.add(stamp, message.name, message.position, age=0 if self.robot.simulated else now - stamp)

        for topic in self.robot.joint_states_topics:
            self.inbox.subscribe(JointState, topic, add, sensor_qos(JOINT_STATE_BACKLOG))

    def follow_states(self, on_change: Callable[[], None] = lambda: None) -> GraphState:
        """The states of the nodes in this namespace. `on_change` runs after each message, and once a period."""
        graph = GraphState()

        def on_message(message: String) -> None:
            try:
                graph.add(message.data)
            except ValidationError:
                warning = f"a message on {topics.STATE} is not a node's state, and was ignored. See who sends it."
                self.get_logger().warning(warning, throttle_duration_sec=10)
            on_change()

        def on_period() -> None:
            graph.count_period()
            on_change()

        self.create_subscription(String, topics.STATE, on_message, 20)
        self.steady_timer(STATE_PERIOD, on_period)
        return graph

    def follow_turns(self, on_turn: Callable[[Turn], None]) -> None:
        """The operator page says which of a plan's policies is next, and the task server which task."""

        def on_message(message: String) -> None:
            with suppress(ValidationError):
                turn = Turn.model_validate_json(message.data)
                if 0 <= turn.policy < len(self.deployment.tasks):
                    on_turn(turn)
                    self.turn = turn.number
                    self.publish_state()

        self.create_subscription(String, topics.TURN, on_message, LATCHED)

    def serve(self, service: str, action: Callable[[], str]) -> None:
        """A Trigger service that answers with what the action returns, or with why it refused."""

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            self.inbox.drain()
            try:
                response.message, response.success = action(), True
            except AmiError as error:
                response.message = str(error)
            return response

        self.create_service(Trigger, topics.service(service), answer)

    def state(self) -> NodeState:
        return BasicState(message="running")

    def metrics(self) -> dict[str, Any]:
        """What the node writes to the `report` folder as it ends."""
        return {}

    def write_metrics(self) -> None:
        if self.arguments.report and (metrics := self.metrics()):
            self.arguments.report.mkdir(parents=True, exist_ok=True)
            with replacing(self.arguments.report / f"{self.get_name()}.json") as temporary:
                temporary.write_text(json.dumps(metrics))

    def publish_state(self) -> None:
        """Publish the typed state, and its entry on /diagnostics. A new warning or error is logged once."""
        turn = {} if self.turn is None else {"turn": self.turn}
        state = self.state().model_copy(update={"node": self.get_name(), **turn})
        self._state_publisher.publish(String(data=state.model_dump_json()))
        self._diagnostics.publish(messages.from_state(self.now(), self.get_fully_qualified_name(), state))
        if self.arguments.plan:  # The operator of blind trials sees the terminal.
            state = state.blinded()
        gist = "" if state.level is Level.OK else "".join(letter for letter in state.message if not letter.isdigit())
        if gist != self._logged and (self._periods > STARTUP_GRACE or state.level is Level.ERROR):
            self._logged = gist
            if gist:
                self.get_logger().warning(state.message)

    def spin_some(self, timeout: float) -> None:
        self._spinner.spin_once(timeout_sec=timeout)

    def spin_for(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while not (until() or self.finished) and time.monotonic() < deadline:
            self.spin_some(0.02)
            self.inbox.drain()

    def work(self) -> None:
        """One iteration of the main loop."""
        self.spin_some(READ_AHEAD if self.reads_ahead else 0.1)
        if self.reads_ahead:
            self.inbox.drain()

    def wind_down(self) -> None:
        """Runs however the node ends, while it can still publish."""

    def _on_clock(self, batch: list[SimulatedClock]) -> None:
        self._simulated_time = stamps.seconds(batch[-1].clock)

    def _on_period(self) -> None:
        self._periods += 1
        self.inbox.drain()
        self.publish_state()


def run(build: Callable[[], AmiNode], takes_images: bool = True) -> None:
    """A node's whole process. Bad input ends it with a plain message and status 2."""
    # rclpy's own handlers would shut the context down before the executor could send its stop.
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in endings:
        signal.signal(number, lambda number, _: _signals.append(number))
    stay_local_by_default()
    choose_transport(takes_images)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = build()
        gc.freeze()  # A full collection of the start-up's objects would stall a control cycle.
        try:
            node.begin()
            while not node.finished:
                node.work()
        finally:
            node.wind_down()
            node.write_metrics()
            node.destroy_node()
    except (AmiError, OSError) as error:
        print(f"error: {describe(error)}", file=sys.stderr, flush=True)
        sys.exit(2)
    finally:
        gc.unfreeze()
        rclpy.try_shutdown()
        for number in endings:  # Python drops its handlers as it exits, and launch repeats a Ctrl-C.
            signal.signal(number, signal.SIG_IGN)
