"""The simulator node: it replaces the drivers of the arm, the gripper and the cameras, on their own topics."""

import time
from typing import Any

from geometry_msgs.msg import WrenchStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.states import NodeState, SimulatorState
from ami_nodes.simulator.episodes import AutomaticEpisodes
from ami_nodes.simulator.parameters import serve_parameters
from ami_nodes.simulator.scene_reset import SceneReset, StandingScene, TrialSceneReset
from ami_nodes.simulator.script import Script
from ami_sim.cell import STEP, CameraFrame, Cell, JointMessage
from ami_sim.controllers.delay import Delays
from ami_sim.perturbations import SCENERY, Perturbation
from ami_sim.snapshot import FRAME_RATE, take_snapshot

SCALING_RATE = 20
MAX_CATCH_UP = 0.03
"""Seconds of lag that the simulator makes up at most. A racing clock would leave the other nodes no time."""


class SimulatorNode(AmiNode):
    def __init__(self) -> None:
        episodes = ("episodes", "seed", "autostart", "speed", "judge")
        super().__init__("simulator", *episodes, *SCENERY, "video", "record", "dry_run", "input", "console")
        robot, arguments, task = self.robot, self.arguments, self.deployment.task
        if not robot.simulated:
            raise AmiError(f"{arguments.robot} is a real robot, and a simulator must never speak on its topics.")
        if not robot.gripper.command_topic:
            raise AmiError("the simulated gripper listens on a topic. Give gripper.command_topic, not an action.")
        self.cell = Cell(
            robot,
            task.scene,
            Perturbation(arguments.perturb, arguments.level, arguments.textures),
            Delays(*arguments.delays),
        )
        signals = robot.signals
        self._wrenches = signals.wrench and self.create_publisher(WrenchStamped, signals.wrench, 1)
        self._scalings = signals.speed_scaling and self.create_publisher(Float64, signals.speed_scaling, 1)
        self._clock_ticks = self.create_publisher(Clock, "/clock", 1)
        self._joints = self.create_publisher(JointState, robot.arm.joint_states_topic, 10)
        self._snapshots = self.create_publisher(Float64MultiArray, topics.SIMULATOR_STATE, 100)
        self._cameras = {
            name: self.create_publisher(Image, camera.topic, 1)
            for name, camera in robot.cameras.items()
            if camera.topic
        }
        self._depths = {
            name: self.create_publisher(Image, camera.depth_topic, 1)
            for name, camera in robot.cameras.items()
            if camera.depth_topic
        }
        for name in self._cameras:
            self.cell.render(name)  # The first image takes far longer than a step.
        self.inbox.subscribe(JointTrajectory, robot.arm.trajectory_topic, self._on_trajectory, sensor_qos())
        self.inbox.subscribe(Float64MultiArray, robot.gripper.command_topic, self._on_gripper, sensor_qos())
        serve_parameters(self, robot.chained_controllers(self.resolve_topic_name))
        self._script = self.choose_script()
        self._due = time.monotonic()

    def choose_script(self) -> Script:
        if self.arguments.plan:
            return TrialSceneReset(self, self.cell)
        if self.has_operator() or self.arguments.dry_run:
            return SceneReset(self, self.cell)
        is_like_a_robot = self.arguments.autostart is False and self.deployment.judge != "physics"
        return (StandingScene if is_like_a_robot else AutomaticEpisodes)(self, self.cell)

    def now(self) -> float:
        return self.cell.time

    def state(self) -> NodeState:
        cell, script = self.cell, self._script
        return SimulatorState(
            message="simulating",
            seed=cell.seed,
            done=bool(cell.succeeded),
            ending=script.result.ending if script.result else None,
            resetting=script.resetting,
            **script.progress(),
        )

    def metrics(self) -> dict[str, Any]:
        return self._script.metrics()

    def work(self) -> None:
        """Wait until the next step is due on the wall clock, take the newest commands, and make it."""
        self._due = max(self._due + STEP, time.monotonic() - MAX_CATCH_UP)
        self.spin_some(0)
        time.sleep(max(self._due - time.monotonic(), 0))
        self.inbox.drain()
        self.cell.step()
        self._publish_sensors()
        self._script.step()

    def joint_messages(self) -> list[JointMessage]:
        return self.cell.joint_messages()

    def frames(self) -> list[tuple[float, CameraFrame]]:
        """The new frames of the cameras that have subscribers. They are stamped on arrival, as a capture card's are."""
        watched = [name for name, publisher in self._cameras.items() if publisher.get_subscription_count()]
        return [(self.cell.time, frame) for frame in self.cell.frames(watched, self._depths)]

    def _publish_sensors(self) -> None:
        cell = self.cell
        header = messages.header(cell.time)
        self._clock_ticks.publish(Clock(clock=header.stamp))
        for names, positions in self.joint_messages():
            self._joints.publish(JointState(header=header, name=names, position=positions))
        if self._wrenches:
            self._wrenches.publish(messages.from_wrench(cell.time, self.robot.arm.flange_frame, cell.wrench))
        if self._scalings and cell.due(SCALING_RATE):
            self._scalings.publish(Float64(data=100 * cell.controller.scaling))
        for stamp, (name, image, depth) in self.frames():
            self._cameras[name].publish(messages.from_image(stamp, name, image))
            if depth is not None:
                self._depths[name].publish(messages.from_depth(stamp, name, depth))
        if cell.due(FRAME_RATE) and self._snapshots.get_subscription_count():
            self._snapshots.publish(Float64MultiArray(data=take_snapshot(cell).tolist()))

    def _on_trajectory(self, batch: list[JointTrajectory]) -> None:
        trajectory = messages.to_trajectory(batch[-1])
        cause = self.cell.controller.receive(trajectory, self.cell.time) if trajectory else "it is malformed"
        if cause:
            self.get_logger().warning(f"the controller dropped a trajectory: {cause}", throttle_duration_sec=1)

    def _on_gripper(self, batch: list[Float64MultiArray]) -> None:
        if len(batch[-1].data) == 1:
            self.cell.command_gripper(batch[-1].data[0])


def main() -> None:
    run(SimulatorNode)


if __name__ == "__main__":
    main()
