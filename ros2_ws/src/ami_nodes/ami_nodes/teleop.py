"""The teleop node: Joy messages, a tracked pose or a leader arm's joints in, the operator's chunks out."""

from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist
from sensor_msgs.msg import JointState, Joy
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.control.teleop.controls import Leader, Pad
from ami_core.control.teleop.leader import LeaderState
from ami_core.control.teleop.stop_first import OnAnswer
from ami_core.control.teleop.teleoperation import PERIOD, Teleoperation
from ami_core.robot.joint_states import JointStates
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.common.states import Level, NodeState, TeleopState
from ami_nodes.drivers.signals import follow_sensor


class TeleopNode(AmiNode):
    """It is the `ExecutorClient` of its `Teleoperation`."""

    def __init__(self) -> None:
        super().__init__("teleop", "input", "console")
        self.load_urdf()
        pads, measured = [Pad(controls) for controls in self.deployment.controls], JointStates(self.robot)
        if not pads:
            raise AmiError("teleoperation needs a device. Give input:=gamepad, spacemouse, keyboard, leader or a file.")
        self._advice = f"hold the dead-man on {' or '.join(pad.controls.topic for pad in pads)} to steer"
        self._core = Teleoperation(self.robot, measured, pads, self, has_policy=not self.has_operator())
        self._published: object = None
        self._measured = measured
        self._chunks = self.create_publisher(JointTrajectory, topics.OPERATOR_CHUNK, 10)
        self._jogs = self.create_publisher(Twist, topics.JOG, 1)
        self._service_clients, self._graph = ServiceClients(self), self.follow_states()
        self.follow_joint_states(measured)
        if self.robot.compliance:
            follow_sensor(self, "wrench", measured.sensors["wrench"].add, backlog=1)
        self.inbox.subscribe(JointState, topics.GRIPPER_COMMAND, self._on_width, 1)
        for pad in pads:
            self.inbox.subscribe(Joy, pad.controls.topic, partial(self._on_joy, pad), sensor_qos(50))
            if pad.controls.pose_topic:
                self.inbox.subscribe(PoseStamped, pad.controls.pose_topic, self._on_pose, sensor_qos())
            if leader := pad.controls.leader:
                self.inbox.subscribe(JointState, leader.topic, partial(self._on_leader, leader), sensor_qos(10))
        self._awaited = self._missing()
        """What DDS has yet to connect. Once it is empty, it stays so."""
        self.steady_timer(PERIOD, self._tick)

    def state(self) -> NodeState:
        core = self._core
        if self._awaited:
            self._awaited = self._missing()
        advice = f"waiting for {self._awaited}" if self._awaited else self._advice
        return TeleopState(
            level=Level.WARN if core.problem else Level.OK,
            message=core.problem or ("steering" if core.is_steering else advice),
            held=core.held_pad(self.now()) is not None,
            ready=not self._awaited,
        )

    def executor_state(self) -> State | None:
        return self._graph.executor.state if self._graph.executor else None

    def call(self, service: str, on_answer: OnAnswer) -> None:
        self._service_clients.call(service, on_answer)

    def send_chunk(self, chunk: Chunk | None) -> None:
        self._chunks.publish(messages.from_chunk(chunk, self.robot.arm) if chunk else JointTrajectory())

    def send_jog(self, twist: np.ndarray) -> None:
        self._jogs.publish(messages.from_twist(twist))

    def _missing(self) -> str:
        is_served = self._service_clients.is_served
        if not self._measured.have_arrived:
            return "the joint states"
        if not (self._graph.executor_is_ready and is_served("start") and self._chunks.get_subscription_count()):
            return "the executor"
        return "the recorder" if self.has_operator() and not is_served("episode/start") else ""

    def _on_width(self, batch: list[JointState]) -> None:
        self._core.commanded_width = batch[-1].position[0]

    def _on_pose(self, batch: list[PoseStamped]) -> None:
        self._core.hand = (self.now(), messages.to_pose(batch[-1].pose))

    def _on_leader(self, leader: Leader, batch: list[JointState]) -> None:
        for message in batch:
            if state := LeaderState.read(leader, self.robot, message.name, message.position):
                self._core.leader = (self.now(), state)

    def _on_joy(self, pad: Pad, batch: list[Joy]) -> None:
        for message in batch:
            self._core.add_joy(pad, self.now(), message.axes, message.buttons)

    def _tick(self) -> None:
        self.inbox.drain()
        core, now = self._core, self.now()
        core.tick(now)
        if (summary := (core.problem, core.is_steering, core.held_pad(now))) != self._published:
            self._published = summary
            self.publish_state()


def main() -> None:
    run(TeleopNode)


if __name__ == "__main__":
    main()
