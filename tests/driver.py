"""A stand-in for the UR driver, a gripper's and a camera's, on the wall clock and on the real ones' topics and QoS."""

import time

import numpy as np
from control_msgs.action import GripperCommand
from control_msgs.msg import JointTrajectoryControllerState
from geometry_msgs.msg import WrenchStamped
from rclpy.action import ActionServer, GoalResponse
from sensor_msgs.msg import CompressedImage, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ami_core.robot import load_robot
from ami_core.sensors.images import to_jpeg
from ami_nodes.common import messages
from ami_nodes.common.node import LATCHED, sensor_qos
from ami_sim.controllers.trajectory import PERIOD, TrajectoryController
from support import ROOT, robot_file


def cell_file(folder, **changes):
    """The shipped UR5e example, with a camera that suits the shipped bundle and a gripper on a topic."""
    camera = {
        "topic": "/wrist/image/compressed",
        "calibration": str(ROOT / "calibration/sim_wrist.yaml"),
        "mount": {"position": [0, -0.075, 0.055]},
        "rate": 10,
    }
    defaults = {"cameras__wrist": camera, "gripper__action": None, "gripper__command_topic": "/gripper/commands"}
    return robot_file(folder, "ur5e", **defaults | changes)


class Fingers:
    """A gripper and its controller, which takes positions on a topic, or goals once `serve` is called.

    `mode` is "active"; "inactive", which accepts goals and finishes none, as the real controller does; "rejecting";
    or "unpowered", which stalls wherever it is.
    """

    SPEED = 0.15

    def __init__(self, node, gripper):
        self._node, self._gripper = node, gripper
        self.width = self._target = gripper.stroke
        self.mode, self.object_width, self.commands, self._goal = "active", 0.0, [], None
        node.create_subscription(Float64MultiArray, "/gripper/commands", lambda m: self._aim(m.data[0]), sensor_qos())

    def serve(self, action=GripperCommand):
        self._action = action
        self._server = ActionServer(
            self._node,
            action,
            self._gripper.action,
            self._result,
            goal_callback=lambda _: GoalResponse.REJECT if self.mode == "rejecting" else GoalResponse.ACCEPT,
            handle_accepted_callback=self._accept,
        )

    def move(self, seconds):
        if self.mode == "active":
            reach = max(self._target, self.object_width) - self.width
            self.width += float(np.clip(reach, -self.SPEED * seconds, self.SPEED * seconds))
        stopped = self.mode == "unpowered" or abs(self.width - max(self._target, self.object_width)) < 1e-9
        if self._goal and stopped and self.mode != "inactive":
            self._goal, ended = None, self._goal
            ended.execute()

    def _aim(self, position):
        self.commands.append(position)
        self._target = self._gripper.to_width(position)

    def _accept(self, handle):
        self._goal, preempted = handle, self._goal
        if preempted:
            preempted.execute()
        self._aim(float(np.ravel(handle.request.command.position)[0]))

    def _result(self, handle):
        reached = abs(self.width - self._target) < 1e-3 and not self._goal
        (handle.succeed if reached else handle.abort)()
        return self._action.Result(reached_goal=reached, stalled=not reached and not self._goal)


class Driver:
    def __init__(self, node, file, program_has_run=True):
        """UR's driver publishes `robot_program_running` only on a change, so not before the program first runs."""
        self.robot = robot = load_robot(file)
        self.controller = TrajectoryController(robot.arm.joints, np.array(robot.arm.home))
        self.fingers = Fingers(node, robot.gripper)
        self.gripper_commands, self.received, self.rejections = self.fingers.commands, [], []
        self.force, self.skew, self.active = 0.0, 0.0, True
        self._time, self._rng = time.time(), np.random.default_rng(0)
        urdf = (ROOT / "config/robots/ur5e.urdf").read_text()
        hardware = '<ros2_control name="ur" type="system"><joint name="elbow_joint"/></ros2_control></robot>'
        for text in ('<robot name="gripper"><link name="a"/></robot>', urdf.replace("</robot>", hardware)):
            node.create_publisher(String, "/robot_description", LATCHED).publish(String(data=text))
        self.program = node.create_publisher(Bool, robot.signals.program_running, LATCHED)
        if program_has_run:
            self.program.publish(Bool(data=True))
        self._joints = node.create_publisher(JointState, "/joint_states", 10)
        self._scaling = node.create_publisher(Float64, robot.signals.speed_scaling, 1)
        self._wrench = node.create_publisher(WrenchStamped, robot.signals.wrench, 1)
        self._state = node.create_publisher(
            JointTrajectoryControllerState, "/scaled_joint_trajectory_controller/controller_state", 1
        )
        self._camera = node.create_publisher(CompressedImage, "/wrist/image/compressed", 1)
        node.create_subscription(JointTrajectory, robot.arm.trajectory_topic, self._on_trajectory, sensor_qos())
        self._velocity = np.zeros(len(robot.arm.joints))
        self.timer = node.create_timer(0.01, self._cycle)
        node.create_timer(0.1, self._photograph)

    def _on_trajectory(self, message):
        self.received.append(message)
        self._control()
        if self.active and (rejection := self.controller.receive(messages.to_trajectory(message), time.time())):
            self.rejections.append(rejection)

    def _control(self):
        while self._time < time.time():
            self._time += PERIOD
            before = self.controller.position
            self._velocity = (self.controller.update(self._time, before, self._velocity) - before) / PERIOD
            self.fingers.move(PERIOD)

    def _cycle(self):
        self._control()
        controller, robot, header = self.controller, self.robot, messages.header(self._time + self.skew)
        positions = [*controller.position, robot.gripper.to_joint(self.fingers.width)]
        self._joints.publish(
            JointState(header=header, name=[*robot.arm.joints, robot.gripper.joint], position=positions)
        )
        self._scaling.publish(Float64(data=100 * controller.scaling))
        self._wrench.publish(messages.from_wrench(self._time, "tool0", np.array([0, 0, self.force - 12, 0, 0, 0.0])))
        if self.active:
            command = JointTrajectoryPoint(positions=list(controller.position), velocities=list(controller.velocity))
            self._state.publish(
                JointTrajectoryControllerState(header=header, joint_names=robot.arm.joints, reference=command)
            )

    def _photograph(self):
        data = to_jpeg(self._rng.integers(90, 110, (192, 192, 3), np.uint8)).tobytes()
        self._camera.publish(CompressedImage(header=messages.header(time.time()), format="jpeg", data=data))
