"""What every node shares: launch arguments as parameters, diagnostics, and a clean end."""

import gc
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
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
from ami_core.common.histogram import Histogram
from ami_core.common.outputs import replacing
from ami_core.episodes.trials.live import Turn
from ami_core.robot.joint_states import JointStates
from ami_nodes.arguments import LaunchArguments
from ami_nodes.common import messages
from ami_nodes.common.description import fetch_urdf
from ami_nodes.common.inbox import Inbox
from ami_nodes.dds.discovery import discovery_environment
from ami_nodes.dds.transport import choose_transport
from ami_nodes.deployment import Deployment

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
JOINT_STATE_BACKLOG = 300
READ_AHEAD = 0.01
DIAGNOSTICS_PERIOD = 0.5
STARTUP_GRACE = 10
"""Diagnostics periods in which a missing input is not worth a line in the log: its node may still be starting."""


_signals: list[int] = []


def sensor_qos(depth: int = 1) -> QoSProfile:
    """Best effort and volatile, which matches every publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def timing(provider: str, latency: Histogram) -> dict[str, Any]:
    """The diagnostics of a node that runs a model."""
    return {"provider": provider} | {f"latency_{name}_ms": value for name, value in latency.summary().items()}


class Status(NamedTuple):
    level: bytes
    message: str
    values: dict[str, Any]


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
        names = ("robot", "task", "plan", "report", "delays", "compensate", *arguments)
        self.arguments = LaunchArguments.parse(
            {name: self.parameter(name, fields[name].description or "") for name in names}
        )
        self.deployment = Deployment(self.arguments)
        self.robot = self.deployment.robot
        self._ticks, self._simulated_time = Inbox(self), 0.0
        if self.robot.simulated:
            self._ticks.subscribe(SimulatedClock, "/clock", self._on_clock, sensor_qos())
        self._diagnostics = self.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, 10)
        self._logged, self._periods = "", 0
        self.turn: int | None = None

    def begin(self) -> None:
        """The node is whole, and may be asked for its status."""
        self.steady_timer(DIAGNOSTICS_PERIOD, self._on_period)

    @property
    def finished(self) -> bool:
        return self._finished or bool(_signals)

    @finished.setter
    def finished(self, value: bool) -> None:
        self._finished = value

    def parameter(self, name: str, description: str) -> Any:
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        return self.declare_parameter(name, "", descriptor).value

    def load_urdf(self) -> None:
        """Call it before anything subscribes: it spins while it waits for the driver's."""
        if self.robot.arm.urdf_topic:
            self.robot = self.robot.with_urdf(fetch_urdf(self, self.spin_some, self.robot.arm))

    def has_operator(self) -> bool:
        return (
            str(self.parameter("operator", "true: a tool of the operator's drives the arm, and no policy.")).lower()
            == "true"
        )

    def now(self) -> float:
        """The robot file chooses the clock: on the wall's, a simulation's commands could pass for a real arm's."""
        if not self.robot.simulated:
            return time.time()
        self._ticks.drain()
        return self._simulated_time

    def steady_timer(self, period: float, callback: Callable[[], None]) -> Timer:
        """One that runs on whatever the wall clock or the simulator's does."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def follow_joint_states(self, into: JointStates) -> None:
        """They are up to date after each `inbox.drain`."""

        def add(batch: list[JointState]) -> None:
            now = self.now()
            for message in batch:
                stamp = stamps.seconds(message.header.stamp)
                into.add(stamp, message.name, message.position, age=0 if self.robot.simulated else now - stamp)

        for topic in self.robot.joint_states_topics:
            self.inbox.subscribe(JointState, topic, add, sensor_qos(JOINT_STATE_BACKLOG))

    def follow_diagnostics(self, on_news: Callable[[], None] = lambda: None) -> dict[str, dict[str, str]]:
        """The newest status of each node in this namespace, kept up to date."""
        statuses: dict[str, dict[str, str]] = {}

        def update(message: DiagnosticArray) -> None:
            statuses.update(messages.statuses(message, self.get_namespace()))
            on_news()

        self.create_subscription(DiagnosticArray, topics.DIAGNOSTICS, update, 20)
        return statuses

    def follow_turns(self, on_turn: Callable[[Turn], None]) -> None:
        """In trials, the operator page says which of the plan's policies is next, and in what scene."""
        plan = self.deployment.plan

        def on_message(message: String) -> None:
            with suppress(ValidationError):
                turn = Turn.model_validate_json(message.data)
                if plan and 0 <= turn.policy < len(plan.policies):
                    on_turn(turn)
                    self.turn = turn.number
                    self.publish_status()

        if plan:
            self.create_subscription(String, topics.TURN, on_message, LATCHED)

    def serve(self, verb: str, action: Callable[[], str]) -> None:
        """A Trigger service that answers with what the action returns, or with why it refused."""

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            self.inbox.drain()
            try:
                response.message, response.success = action(), True
            except AmiError as error:
                response.message = str(error)
            return response

        self.create_service(Trigger, topics.service(verb), answer)

    def status(self) -> Status:
        return Status(OK, "running", {})

    def metrics(self) -> dict[str, Any]:
        """What the node leaves in the `report` folder."""
        return {}

    def write_metrics(self) -> None:
        if self.arguments.report and (figures := self.metrics()):
            self.arguments.report.mkdir(parents=True, exist_ok=True)
            with replacing(self.arguments.report / f"{self.get_name()}.json") as temporary:
                temporary.write_text(json.dumps(figures))

    def publish_status(self) -> None:
        level, message, values = self.status()
        values |= {} if self.turn is None else {"turn": self.turn}
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        name = self.get_fully_qualified_name()
        array = DiagnosticArray(status=[DiagnosticStatus(level=level, name=name, message=message, values=pairs)])
        array.header = messages.header(self.now())
        self._diagnostics.publish(array)
        gist = "" if level == OK else "".join(character for character in message if not character.isdigit())
        if gist != self._logged and (self._periods > STARTUP_GRACE or level == ERROR):
            self._logged = gist
            if gist:
                self.get_logger().warning(message)

    def spin_some(self, timeout: float) -> None:
        self._spinner.spin_once(timeout_sec=timeout)

    def spin_for(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while not (until() or self.finished) and time.monotonic() < deadline:
            self.spin_some(0.02)
            self.inbox.drain()

    def work(self) -> None:
        """One turn of the main loop."""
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
        self.publish_status()


def run(build: Callable[[], AmiNode], takes_images: bool = True) -> None:
    """A node's whole process. Bad input ends it with a plain message and status 2."""
    # rclpy's own handlers would shut the context down before the executor could send its stop.
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in endings:
        signal.signal(number, lambda number, _: _signals.append(number))
    if not {"ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"} & os.environ.keys():
        os.environ.update(discovery_environment("localhost"))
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
