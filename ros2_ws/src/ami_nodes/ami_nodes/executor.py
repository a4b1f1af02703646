"""The executor node: the only one that commands the arm and the gripper."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from geometry_msgs.msg import Twist
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Header
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import WIDTH, BadChunk, Chunk
from ami_core.control.executor import STARTED, TICK, Command, Executor, State
from ami_core.control.fingers import MOVED, FingerWatch
from ami_core.policy.compatibility import require_familiar_start
from ami_core.robot.joint_states import StaleData
from ami_nodes.common import messages
from ami_nodes.common.graph_state import NEW_SCENE
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.service_clients import RETURN_TO_START
from ami_nodes.common.states import ExecutorState, Level, NodeState
from ami_nodes.drivers.ownership import rivals
from ami_nodes.drivers.signals import follow_controller, follow_signals
from ami_nodes.drivers.supervision import Supervision
from ami_nodes.drivers.tf import publish_mounted_frames
from ami_nodes.grippers import open_gripper

CLOCK_TIMEOUT = 2.0
OPENING_TIMEOUT = 2.0
CLOCK_STEP = 0.01
"""The wall clock has been set if it gains or loses this much on the steady one within a tick."""
LOAD_STEP = 0.05
"""A wrist load that has changed by this share of its limit is reported at once."""


class ExecutorNode(AmiNode):
    reads_ahead = True

    def __init__(self) -> None:
        super().__init__("executor", "bundle", "rate", "allow", "dry_run", "speed", "judge")
        self.load_urdf()
        if self.arguments.dry_run:
            raise AmiError("the executor commands the arm. For a dry run, start the preview node in its place.")
        self._bundles = [] if self.has_operator() else self.deployment.bundles
        if self._bundles:
            self.deployment.require_compatible_bundles()
        self._core = core = Executor(self.robot, has_policy=bool(self._bundles))
        self._supervision, self._calls = Supervision(self, core, self._bundles), Counter[str]()
        publish_mounted_frames(self, core.kinematics)
        self._arm = self.create_publisher(JointTrajectory, self.robot.arm.trajectory_topic, 1)
        self._gripper, self._fingers = open_gripper(self, self.robot.gripper), FingerWatch(self.robot.gripper)
        self._plan = self.create_publisher(JointTrajectory, topics.PLAN, 10)
        self._followed = self.create_publisher(Header, topics.FOLLOWED, 10)
        self._widths = self.create_publisher(JointState, topics.GRIPPER_COMMAND, 10)
        self.follow_joint_states(core.measured)
        follow_signals(self, core.interlocks)
        self._controller_topic = None if self.robot.simulated else follow_controller(self, core.tracking)
        self.create_subscription(JointTrajectory, topics.CHUNK, partial(self._on_chunk, False), 1)
        self.create_subscription(JointTrajectory, topics.OPERATOR_CHUNK, self._on_operator, 10)
        self.create_subscription(Twist, topics.JOG, self._on_jog, sensor_qos())
        for qos in (10, sensor_qos(10)):  # Reliable where the sender is, and heard where it is not.
            self.create_subscription(Bool, topics.ESTOP, self._on_estop, qos)
        services: dict[str, Callable[[], None]] = {
            "start": self._start,
            "stop": self._stop,
            "home": self._home,
            "reset": core.reset,
            "release": self._release,
            "zero": lambda: core.zero(self._refresh()),
            RETURN_TO_START: lambda: core.return_to_start(self._refresh()),
        }
        for service, action in services.items():
            self.serve(service, partial(self._act, service, action))
        self._graph = self.follow_states() if self.robot.simulated else None
        self._published: object = None
        self._loads: dict[str, float] = {}
        """The wrist loads as they were when they last caused a report."""
        self._peak_force: float | None = None
        self._epoch, self._last_time, self._advanced_at = _wall_clock_epoch(), 0.0, time.monotonic()
        self._timer = self.steady_timer(TICK, self._tick)
        if self._bundles and not (self.robot.simulated or self.arguments.plan):
            start = self.resolve_service_name(topics.service("start"))
            self.get_logger().info(f"the arm stays still until you run: ros2 service call {start} std_srvs/srv/Trigger")

    def state(self) -> NodeState:
        core, monitor = self._core, self._supervision.monitor
        troubled = core.state is State.HOLDING and core.detail not in (Executor.JUST_STARTED, Executor.LET_GO)
        return ExecutorState(
            level=Level.ERROR if core.state is State.FAULTED else Level.WARN if troubled else Level.OK,
            message=core.detail,
            state=core.state,
            moving=bool(core.is_moving(self.now())),
            operator=core.operator_has_control,
            ready=core.measured.have_arrived,
            force_stopped=Executor.AFTER_FORCE_STOP in core.detail,
            held_by=core.held_by,
            loads=core.load.measured(self.now()),
            peak_force=self._peak_force,
            calls=self._calls,
            may_retry=core.may_retry,
            progress=monitor.progress,
            warning=monitor.warning,
            outcome=monitor.outcome,
            **core.counts,
        )

    def metrics(self) -> dict[str, Any]:
        return {"chunks": self._core.counts}

    def wind_down(self) -> None:
        """Brake now, not at the end of the last message. The stop is sent twice, since one may be lost."""
        self._stop()
        time.sleep(TICK / 2)
        self._tick()

    def _start(self) -> None:
        self._require_settled_scene()
        joints = self._core.require_idle(self._refresh())
        self._gripper.connect()
        if self._bundles and not self.robot.simulated:
            for bundle in () if "far_start" in self.arguments.allow else self._supervision.candidates:
                require_familiar_start(bundle.contract.provenance, self._core.kinematics.forward(joints))
            recorder = ("recorder", self.get_namespace())
            if "unrecorded" not in self.arguments.allow and recorder not in self.get_node_names_and_namespaces():
                raise AmiError("no recorder is running. Start it, or launch with allow:=unrecorded.")
        if self.robot.gripper.action and self._fingers.is_open(self._core.measured.newest(self._refresh())[2]):
            self._open_gripper()  # It moves nothing, and shows an inactive controller before the arm moves.
        self._core.start(self._refresh())
        self._supervision.start(self.now())
        self._peak_force = None

    def _stop(self) -> None:
        self._core.stop()
        self._tick()

    def _home(self) -> None:
        self._require_settled_scene()
        self._core.home(self._refresh())

    def _require_settled_scene(self) -> None:
        if self._graph and self._graph.is_resetting:
            raise AmiError(NEW_SCENE)

    def _release(self) -> None:
        self._core.require_idle(self._refresh())
        self._gripper.connect()
        self._open_gripper()
        self._core.stop("the gripper is released")

    def _open_gripper(self) -> None:
        """Wait until the fingers move, or are open and the gripper's driver says so."""
        core, now = self._core, self._refresh()
        before, deadline = core.measured.newest(now)[2], time.monotonic() + self.robot.gripper.latency + OPENING_TIMEOUT
        self._send(core.release(now))
        while time.monotonic() < deadline:
            if problem := self._gripper.problem():
                raise AmiError(problem)
            width = core.measured.newest(self._refresh())[2]
            if width > before + MOVED or (self._gripper.has_finished and self._fingers.is_near_open(width)):
                return
            time.sleep(0.005)
        raise AmiError(
            "the gripper does not act on a command to open, so its controller may be inactive. "
            "See: ros2 control list_controllers"
        )

    def _refresh(self) -> float:
        """Read the pending messages, and return the time. Call it after anything that waits or takes long."""
        core = self._core
        core.note_rival(rivals(self))
        core.tracking.expects_controller = bool(
            self._controller_topic and self.count_publishers(self._controller_topic)
        )
        self.inbox.drain()
        return self.now()

    def _gripper_problem(self, now: float) -> str | None:
        with suppress(StaleData):
            return self._gripper.problem() or self._fingers.problem(now, self._core.measured.newest(now)[2])
        return None

    def _act(self, service: str, action: Callable[[], None]) -> str:
        action()
        self._calls[service] += 1
        self._publish_changes()
        return f"{self._core.state.value}: {self._core.detail}"

    def _on_operator(self, message: JointTrajectory) -> None:
        """A chunk with no steps means that the operator has released the dead-man switch."""
        self._supervision.operator_steers(self.now())
        if message.points:
            self._on_chunk(True, message)
        elif self._core.operator_has_control:
            self._core.let_go(self.now())
            self._tick()

    def _on_chunk(self, by_operator: bool, message: JointTrajectory) -> None:
        """A policy's chunk causes a tick at once. An operator's chunks come too often for that, and wait."""
        core = self._core
        try:
            chunk = Chunk.from_message(message, self.robot.arm.base_frame, core.kinematics)
            if core.submit(chunk, self.now(), by_operator) and not by_operator:
                self._timer.reset()
                self._tick()
                if self._followed.get_subscription_count():
                    self._followed.publish(message.header)
        except BadChunk as error:
            core.reject(error, by_operator)
        self._publish_changes()

    def _on_jog(self, message: Twist) -> None:
        try:
            self._require_settled_scene()
            self._core.jog(messages.to_vector(message.linear, message.angular), self._refresh())
        except AmiError as error:
            self.get_logger().warning(f"no jog: {error}", throttle_duration_sec=1)

    def _on_estop(self, message: Bool) -> None:
        was_faulted = self._core.state is State.FAULTED
        self._core.emergency_stop(message.data)
        if message.data and not was_faulted:
            self._tick()

    def _tick(self) -> None:
        now = self._refresh()
        self._watch_clock(now)
        if not (was_started := self._core.state in STARTED):
            self._fingers.command(None)
        self._supervision.update(now)
        self._send(self._core.tick(now))
        if problem := self._gripper_problem(now):
            self._core.fault(problem)
        self._watch_loads(now, was_started)
        self._publish_changes()

    def _watch_loads(self, now: float, was_started: bool) -> None:
        loads, limits = self._core.load.measured(now), self.robot.limits
        if loads and was_started:
            self._peak_force = max(self._peak_force or 0.0, loads["force"])
        changes = (abs(load - self._loads.get(name, 0)) / getattr(limits, name) for name, load in loads.items())
        if max(changes, default=0) > LOAD_STEP:
            self._loads = loads

    def _watch_clock(self, now: float) -> None:
        epoch = _wall_clock_epoch()
        if abs(epoch - self._epoch) > CLOCK_STEP and not self.robot.simulated:
            self._core.clock_jumped(epoch - self._epoch)
        if now != self._last_time:
            self._advanced_at = time.monotonic()
        elif self._core.state is not State.IDLE and time.monotonic() - self._advanced_at > CLOCK_TIMEOUT:
            self._core.fault("the clock has stopped. Is the simulator running?")
        self._epoch, self._last_time = epoch, now

    def _send(self, command: Command) -> None:
        if command.trajectory is not None:
            message = messages.from_trajectory(command.trajectory)
            if self._core.may_publish(self.now()):
                self._arm.publish(message)
                if self._plan.get_subscription_count():
                    self._plan.publish(message)
        if command.width is not None:
            if (sent := self._gripper.send(command.width)) is not None:
                self._fingers.command(sent)
            if self._widths.get_subscription_count():
                self._widths.publish(
                    JointState(header=messages.header(self.now()), name=[WIDTH], position=[command.width])
                )

    def _publish_changes(self) -> None:
        counts, monitor = self._core.counts, self._supervision.monitor
        summary = (
            self._core.state,
            self._core.detail,
            counts["rejected"],
            counts["confined"],
            self._core.operator_has_control,
            self._core.state in (State.IDLE, State.FAULTED) and self._core.is_moving(self.now()),
            self._core.held_by,
            self._core.measured.have_arrived,
            self._loads,
            self._calls.total(),
            (round(monitor.progress or 0, 1), monitor.warning, monitor.outcome),
        )
        if summary != self._published:
            self._published = summary
            self.publish_state()


def _wall_clock_epoch() -> float:
    """Wall time less steady time, which only a clock step changes. A preemption lowers it, hence the maximum."""
    return max(time.time() - time.monotonic() for _ in range(3))


def main() -> None:
    run(ExecutorNode, takes_images=False)


if __name__ == "__main__":
    main()
