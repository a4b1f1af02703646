"""Listens to a live robot for a moment, and checks what `ami doctor` cannot see in files. It commands nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from ami_core.common.checks import WARNING, check
from ami_core.common.errors import AmiError
from ami_core.control.guard import Guard
from ami_core.control.interlocks import Interlocks
from ami_core.control.tracking import Tracking
from ami_core.policy.bundle import Bundle
from ami_core.policy.monitor.inspection import inspect
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.runner import BLACK_LEVEL
from ami_core.robot.joint_states import JointStates
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.calibration import lens_for
from ami_nodes.common.description import DESCRIPTION_QOS
from ami_nodes.common.node import JOINT_STATE_BACKLOG, AmiNode, run, sensor_qos
from ami_nodes.dds.discovery import is_humble
from ami_nodes.drivers.signals import follow_controller, follow_signals, owner_of
from ami_nodes.grippers import open_gripper
from ami_nodes.probes.camera_meter import CameraMeter
from ami_nodes.probes.compliance import check_compliance, check_payload
from ami_nodes.probes.controllers import controller_states
from ami_nodes.probes.driver_settings import check_arm_driver, check_gripper_driver, check_reach

DISCOVERY_SECONDS, LISTENING_SECONDS = 8.0, 2.0
MIN_JOINT_STATE_RATE = 50


class Doctor(AmiNode):
    def __init__(self) -> None:
        super().__init__("doctor", "bundle", "monitor")
        robot = self.robot
        self._checks = [check("URDF", self._check_urdf)]
        self._arm_messages, self._heard_until, self._heard_for = 0, 0.0, 0.0
        self._names: set[str] = set()
        self._descriptions: list[str] = []
        self._frames: dict[str, np.ndarray] = {}
        self._measured, self._interlocks = JointStates(robot), Interlocks(robot)
        self.follow_joint_states(self._measured)
        follow_signals(self, self._interlocks)
        self._tracking = Tracking(robot, self._measured)
        self._state_topic = follow_controller(self, self._tracking)
        for topic in robot.joint_states_topics:
            self.inbox.subscribe(JointState, topic, self._on_joints, sensor_qos(JOINT_STATE_BACKLOG))
        self._gripper = open_gripper(self, robot.gripper)
        self._cameras = {name: CameraMeter(self, camera) for name, camera in robot.cameras.items()}

    def work(self) -> None:
        robot, cameras = self.robot, self._cameras.values()
        self.spin_for(DISCOVERY_SECONDS, until=lambda: bool(self._arm_messages and all(c.frames for c in cameras)))
        self.spin_for(0.5)
        self._follow_descriptions()
        self._arm_messages = 0
        for camera in cameras:
            camera.restart()
        clock = self.now if robot.simulated else time.monotonic  # On a busy machine a simulator runs slowly.
        began = clock()
        self.spin_for(10 * LISTENING_SECONDS, until=lambda: clock() >= began + LISTENING_SECONDS)
        self._heard_until = self.now()
        self.inbox.drain()  # After the clock is read, or the time that this takes would pass for the drivers' delay.
        self._heard_for = max(clock() - began, LISTENING_SECONDS)
        self.inbox.close()  # On a slow host, reading on would leave no time to hear the drivers' answers.
        for camera in cameras:
            camera.close()
        live: dict[str, Callable[[], str]] = {
            "joint names": self._check_names,
            "joint state rate": self._check_rate,
            "clocks": self._check_clocks,
            "signals": self._check_signals,
            "guards": self._check_guards,
            **({"payload": self._check_payload} if robot.compliance else {}),
            **{f"camera {name}": partial(self._check_camera, name) for name in self._cameras},
            "QoS": self._check_qos,
            "controller": self._check_controller,
            "compliance": partial(check_compliance, self),
            "gripper": self._check_gripper,
        }
        if not robot.simulated:
            live["arm driver"] = partial(check_arm_driver, self)
            live["gripper driver"] = partial(check_gripper_driver, self, self._descriptions)
            live |= {"discovery": partial(check_reach, robot.discovery)} if is_humble() else {}
        self._checks += [check(name, test) for name, test in live.items()]
        with suppress(AmiError):  # The checks of the bundle have said why.
            bundle = self.deployment.bundles[0]
            if bundle.contract.shape("novelty") and self._frames.keys() >= bundle.spaces.cameras.keys():
                self._checks.append(check("scene", partial(self._check_scene, bundle)))
        self.finished = True

    def metrics(self) -> dict[str, Any]:
        return {"checks": [result._asdict() for result in self._checks]}

    def wind_down(self) -> None:
        for camera in self._cameras.values():
            camera.close()

    def _on_joints(self, batch: list[JointState]) -> None:
        self._names.update(name for message in batch for name in message.name)
        self._arm_messages += sum(self.robot.arm.joints[0] in message.name for message in batch)

    def _follow_descriptions(self) -> None:
        for topic, kinds in self.get_topic_names_and_types():
            if topic.endswith("/robot_description") and kinds == ["std_msgs/msg/String"]:
                self.create_subscription(String, topic, lambda m: self._descriptions.append(m.data), DESCRIPTION_QOS)

    def _topics_of(self, kind: str) -> str:
        names = [name for name, kinds in self.get_topic_names_and_types() if kinds[0].endswith(f"/{kind}")]
        return ", ".join(name for name in names if self.count_publishers(name) or kind == "JointTrajectory") or "none"

    def _check_urdf(self) -> str:
        source = self.robot.arm.urdf
        self.load_urdf()
        Kinematics(self.robot.arm)
        mock = b"mock_components/" in self.robot.arm.urdf.read_bytes()
        return f"{source} holds the arm's joints and frames{', on mock hardware' if mock else ''}"

    def _check_names(self) -> str:
        robot = self.robot
        if not self._names:
            raise AmiError(
                f"nothing arrives on {robot.arm.joint_states_topic}. Start the driver, and check ROS_DOMAIN_ID and "
                f"'discovery'. JointState topics in reach: {self._topics_of('JointState')}."
            )
        if missing := [name for name in (*robot.arm.joints, robot.gripper.joint) if name not in self._names]:
            raise AmiError(
                f"no joint state names {', '.join(missing)}. They name {', '.join(sorted(self._names))}. Correct "
                "arm.joints or gripper.joint, or start the missing driver."
            )
        return "the arm's and the gripper's joints all arrive"

    def _check_rate(self) -> str:
        self._measured.newest(self._heard_until)
        rate = self._arm_messages / self._heard_for
        if rate < MIN_JOINT_STATE_RATE:
            raise AmiError(
                f"{rate:.0f} Hz is under {MIN_JOINT_STATE_RATE}. Use the joint_state_broadcaster's own topic."
            )
        return f"{rate:.0f} Hz"

    def _check_clocks(self) -> str:
        if not len(self._measured.arm):
            raise AmiError("there are no joint states to compare this machine's clock with. Fix those first.")
        self._measured.require_one_clock()
        return f"the driver's stamps are within {1000 * self.robot.limits.clock_skew:.0f} ms of our clock"

    def _check_qos(self) -> str:
        """ami reads sensors best effort and commands reliably, so only durability can disagree."""
        robot, latched = self.robot, DurabilityPolicy.TRANSIENT_LOCAL
        for topic in filter(None, (robot.signals.program_running, robot.signals.safety_mode)):
            if any(end.qos_profile.durability != latched for end in self.get_publishers_info_by_topic(topic)):
                raise AmiError(f"{topic} is volatile, so ami cannot read it. Publish it transient local.")
        for topic in filter(None, (robot.arm.trajectory_topic, robot.gripper.command_topic)):
            if any(end.qos_profile.durability == latched for end in self.get_subscriptions_info_by_topic(topic)):
                raise AmiError(f"a reader of {topic} is transient local, so it gets no commands. Make it volatile.")
        return "every reader matches its writer"

    def _check_controller(self) -> str:
        """An inactive controller still subscribes, but only an active one publishes its state."""
        topic = self.robot.arm.trajectory_topic
        if not self.count_subscribers(topic):
            raise AmiError(
                f"nothing listens on {topic}. Load the controller, or correct arm.trajectory_topic. JointTrajectory "
                f"topics in reach: {self._topics_of('JointTrajectory')}."
            )
        if self.robot.simulated:
            return f"the simulator listens on {topic}"
        self._is_known_active(topic, "A UR's runs only while the program on its pendant does. Otherwise, activate it")
        if not (self._state_topic and self.count_publishers(self._state_topic)):
            return (
                f"{WARNING}its controller_state cannot be read, so a lost message is noticed only once the arm lags. "
                "Install control_msgs, and use a joint_trajectory_controller."
            )
        if not len(self._tracking.controller):
            raise AmiError(
                f"it is loaded but inactive: {self._state_topic} is silent. See: ros2 control list_controllers"
            )
        return "it is active"

    def _check_gripper(self) -> str:
        """An inactive controller still offers its action and accepts goals, so its manager is asked."""
        name = str(self.robot.gripper.action or self.robot.gripper.command_topic)
        active = self._is_known_active(name, "Activate it")
        self._gripper.connect()
        if active is None:
            return f"{WARNING}{name} is there, and its controller may be inactive. Install controller_manager_msgs."
        return f"{name} takes commands{', and its controller is active' if active else ''}"

    def _is_known_active(self, topic: str, advice: str) -> bool | None:
        """Raises if the topic's controller is not active. False if no manager has it, and None if none can be asked."""
        if (states := controller_states(self)) is None:
            return None
        controller = owner_of(self, topic)
        if states.get(controller, "active") != "active":
            raise AmiError(
                f"{controller} is {states[controller]}. {advice} with: "
                f"ros2 control switch_controllers -c MANAGER --activate {controller.rpartition('/')[2]}"
            )
        return controller in states

    def _check_signals(self) -> str:
        if problems := self._interlocks.problems(self._heard_until):
            raise AmiError(" Also, ".join(problems))
        named = [name for name, topic in self.robot.signals if topic and name not in ("imu", "wrench_payload")]
        return f"all clear: {', '.join(named)}" if named else "none is named, so there is no force limit"

    def _check_payload(self) -> str:
        return check_payload(self.robot, self._measured, self._interlocks.wrench, self._heard_until)

    def _check_guards(self) -> str:
        if self.robot.arm.urdf_topic:
            raise AmiError("the guards need the URDF. Fix that first.")
        guard = Guard(self.robot, Kinematics(self.robot.arm))
        if violated := guard.violated(np.array(self.robot.arm.home)):
            raise AmiError(f"arm.home is past {', '.join(violated)}. Move it, or correct the workspace.")
        if violated := guard.violated(self._measured.newest(self._heard_until)[1]):
            raise AmiError(f"the arm is past {', '.join(violated)}. Jog or guide it clear, or correct the workspace.")
        return "the arm and its home are inside every guard"

    def _check_camera(self, name: str) -> str:
        meter = self._cameras[name]
        image = self._frames[name] = meter.image()
        lens_for(self.robot.camera(name), image.shape[1], image.shape[0])
        if image.max() <= BLACK_LEVEL:
            raise AmiError("its images are black. Check its power, its HDMI output and its lens cap.")
        if abs(age := float(np.median(meter.ages or 0))) > self.robot.limits.image_timeout:
            raise AmiError(f"its stamps are {age:+.2f} s from our clock. Synchronise its host with chrony.")
        verdict = meter.verdict(self._heard_for, has_noise=not self.robot.simulated)
        return f"{verdict} ({image.shape[1]}×{image.shape[0]})"

    def _check_scene(self, bundle: Bundle) -> str:
        score, changes = inspect(OnnxPolicy(bundle, "cpu"), self._frames)
        if not changes:
            return f"as in the demonstrations: {score:.2f}, of a limit of 1"
        found = f"{'; '.join(changes)}. Put it back, or measure the policy in this scene first."
        if self.arguments.monitor == "hold":
            raise AmiError(found)
        return f"{WARNING}{found}"


if __name__ == "__main__":
    run(Doctor)
