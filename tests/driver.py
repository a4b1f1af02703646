"""A stand-in for the UR driver and a camera's, on the wall clock and on the real ones' topics and QoS."""

import time

import numpy as np
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import CompressedImage, JointState
from std_msgs.msg import Bool, Empty, Float64, Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory

from ami_core.options import Options
from ami_core.pictures import to_jpeg
from ami_nodes import messages
from ami_nodes.node import LATCHED, sensor_qos
from ami_sim.controller import PERIOD, TrajectoryController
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


class Driver:
    def __init__(self, node, file):
        self.robot = robot = Options(robot=str(file)).load_robot()
        self.controller = TrajectoryController(robot.arm.joints, np.array(robot.arm.home))
        self.received, self.gripper_commands, self.force, self.skew, self.active = [], [], 0.0, 0.0, True
        self._time, self._rng = time.time(), np.random.default_rng(0)
        urdf = (ROOT / "config/robots/ur5e.urdf").read_text()
        hardware = '<ros2_control name="ur" type="system"><joint name="elbow_joint"/></ros2_control></robot>'
        for text in ('<robot name="gripper"><link name="a"/></robot>', urdf.replace("</robot>", hardware)):
            node.create_publisher(String, "/robot_description", LATCHED).publish(String(data=text))
        self.program = node.create_publisher(Bool, robot.signals.program_running, LATCHED)
        self.program.publish(Bool(data=True))
        self._joints = node.create_publisher(JointState, "/joint_states", 10)
        self._scaling = node.create_publisher(Float64, robot.signals.speed_scaling, 1)
        self._wrench = node.create_publisher(WrenchStamped, robot.signals.wrench, 1)
        self._state = node.create_publisher(Empty, "/scaled_joint_trajectory_controller/controller_state", 1)
        self._camera = node.create_publisher(CompressedImage, "/wrist/image/compressed", 1)
        node.create_subscription(JointTrajectory, robot.arm.trajectory_topic, self._on_trajectory, sensor_qos())
        node.create_subscription(Float64MultiArray, "/gripper/commands", self.gripper_commands.append, sensor_qos())
        self._velocity = np.zeros(len(robot.arm.joints))
        node.create_timer(0.01, self._cycle)
        node.create_timer(0.1, self._photograph)

    def _on_trajectory(self, message):
        self.received.append(message)
        self.controller.receive(messages.to_trajectory(message), time.time())

    def _cycle(self):
        controller = self.controller
        while self._time < time.time():
            self._time += PERIOD
            before = controller.position
            self._velocity = (controller.update(self._time, before, self._velocity) - before) / PERIOD
        names, header = [*self.robot.arm.joints, self.robot.gripper.joint], messages.header(time.time() + self.skew)
        self._joints.publish(JointState(header=header, name=names, position=[*controller.position, 0.0]))
        self._scaling.publish(Float64(data=100 * controller.scaling))
        self._wrench.publish(messages.from_wrench(self._time, "tool0", np.array([0, 0, self.force - 12, 0, 0, 0.0])))
        if self.active:
            self._state.publish(Empty())

    def _photograph(self):
        data = to_jpeg(self._rng.integers(90, 110, (192, 192, 3), np.uint8)).tobytes()
        self._camera.publish(CompressedImage(header=messages.header(time.time()), format="jpeg", data=data))
