"""The teleop node: Joy messages or a tracked pose in, the operator's chunks out."""

from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist
from sensor_msgs.msg import JointState, Joy
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.executor import State
from ami_core.control.teleop.controls import SILENCE, Button, Pad
from ami_core.control.teleop.steering import Steering
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.common.states import BasicState, NodeState
from ami_nodes.drivers.signals import follow_sensor

PERIOD = 0.025
HOMING_RETRY_SECONDS = 1.5


class TeleopNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("teleop", "input", "console")
        self.load_urdf()
        self._teleop_only = self.has_operator()
        self._pads = [Pad(controls) for controls in self.deployment.controls]
        if not self._pads:
            raise AmiError("teleoperation needs a device. Give input:=gamepad, spacemouse, keyboard or a file.")
        self._kinematics, self._measured = Kinematics(self.robot.arm), JointStates(self.robot)
        self._steering: tuple[Pad, Steering] | None = None
        self._hand: tuple[float, np.ndarray | None] = (-np.inf, None)
        self._width: float | None = None
        self._home_until, self._ticks_done = -np.inf, 0
        self._chunks = self.create_publisher(JointTrajectory, topics.OPERATOR_CHUNK, 10)
        self._jogs = self.create_publisher(Twist, topics.JOG, 1)
        self._service_clients, self._graph = ServiceClients(self), self.follow_states()
        self.follow_joint_states(self._measured)
        if self.robot.compliance:
            follow_sensor(self, "wrench", self._measured.sensors["wrench"].add, backlog=1)
        self.inbox.subscribe(JointState, topics.GRIPPER_COMMAND, self._on_width, 1)
        for pad in self._pads:
            self.inbox.subscribe(Joy, pad.controls.topic, partial(self._on_joy, pad), sensor_qos(50))
            if pad.controls.pose_topic:
                self.inbox.subscribe(PoseStamped, pad.controls.pose_topic, self._on_pose, sensor_qos())
        self.steady_timer(PERIOD, self._tick)

    def state(self) -> NodeState:
        topics_heard = " or ".join(pad.controls.topic for pad in self._pads)
        return BasicState(message="steering" if self._steering else f"hold the dead-man on {topics_heard} to steer")

    def _on_width(self, batch: list[JointState]) -> None:
        self._width = batch[-1].position[0]

    def _on_pose(self, batch: list[PoseStamped]) -> None:
        self._hand = (self.now(), messages.to_pose(batch[-1].pose))

    def _on_joy(self, pad: Pad, batch: list[Joy]) -> None:
        for message in batch:
            for button in pad.add(self.now(), message.axes, message.buttons):
                self._press(button)

    def _press(self, button: Button) -> None:
        if button == "deadman":
            if self._teleop_only and self._graph.executor_is(State.IDLE):
                self._ask("start")
            elif self._graph.executor_is(State.HOMING):
                self._ask("stop")
        elif button == "gripper":
            if self._steering:
                self._steering[1].toggle_gripper()
        elif button == "home":
            self._ask("stop")
            self._home_until = self.now() + HOMING_RETRY_SECONDS
        elif self._teleop_only:
            self._ask(f"episode/{button}")
        else:  # Beside a policy, an episode is one run of it.
            self._ask("start" if button == "start" else "stop")

    def _tick(self) -> None:
        self.inbox.drain()
        now, started = self.now(), self._graph.started
        self._ticks_done += 1
        if self._steering and not (started and self._steering[0].is_held(now)):
            self._let_go(lost=self._steering[0].is_lost(now) or self._graph.executor is None)
        if self._ticks_done % 2:  # Letting go is looked for twice as often as a chunk is sent.
            return
        held = self._steering[0] if self._steering else next((pad for pad in self._pads if pad.is_held(now)), None)
        if held and started:
            try:
                self._steer(held, now)
            except StaleData:  # The executor sees the same, and says so.
                self._steering = None
        elif held and held.twist.any() and not self._teleop_only:
            self._jogs.publish(messages.from_twist(held.twist))
        elif now < self._home_until and self._graph.executor_is(State.IDLE):
            self._try_home(last=now + 4 * PERIOD > self._home_until)

    def _steer(self, pad: Pad, now: float) -> None:
        if self._steering is None:
            width = self._measured.newest(now)[2] if self._width is None else self._width
            self._steering = pad, Steering(self.robot, self._kinematics, self._measured, pad.controls, now, width)
        steering, (seen_at, hand) = self._steering[1], self._hand
        twist = steering.towards(hand if now - seen_at <= SILENCE else None) if pad.controls.pose_topic else pad.twist
        self._chunks.publish(messages.from_chunk(steering.step(now, twist), self.robot.arm))

    def _let_go(self, lost: bool) -> None:
        """Only a real release hands back to a policy. An operator who is cut off may have been avoiding something."""
        self._steering = None
        if lost and not self._teleop_only:
            self._service_clients.call("stop")
        else:
            self._chunks.publish(JointTrajectory())
        if lost:
            self.get_logger().warning("the input or the executor fell silent with the dead-man held, so the arm stops")

    def _try_home(self, last: bool) -> None:
        """Homing is refused until the arm has come to rest, so only a success or the last refusal is logged."""

        def on_answer(success: bool, message: str) -> None:
            if success or last:
                self._home_until = -np.inf
                self.get_logger().info(f"home: {message}")

        self._service_clients.call("home", on_answer)

    def _ask(self, service: str) -> None:
        def on_answer(success: bool, message: str) -> None:
            if not success:
                self.get_logger().warning(f"{service}: {message}")

        self._service_clients.call(service, on_answer)


def main() -> None:
    run(TeleopNode)


if __name__ == "__main__":
    main()
