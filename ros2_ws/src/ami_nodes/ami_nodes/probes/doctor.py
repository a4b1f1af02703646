"""Listens to a live robot for a moment, and checks what `ami doctor` cannot see in files. It commands nothing."""

import importlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import JointState

from ami_core.bundle import Bundle
from ami_core.checks import WARNING, check
from ami_core.errors import AmiError
from ami_core.inference import Network
from ami_core.joint_states import JointStates
from ami_core.kinematics import Kinematics
from ami_core.motion.guard import Guard
from ami_core.motion.interlocks import Interlocks
from ami_core.policy import BLACK_LEVEL
from ami_core.scene.inspection import inspect
from ami_nodes.feed import Feed
from ami_nodes.grippers import open_gripper
from ami_nodes.node import AmiNode, run, sensor_qos
from ami_nodes.signals import follow_signals

DISCOVERY_SECONDS, LISTENING_SECONDS = 8.0, 2.0
MIN_JOINT_STATE_RATE = 50
MIN_CAMERA_SHARE = 0.8


class Doctor(AmiNode):
    def __init__(self) -> None:
        super().__init__("doctor", "bundle", "monitor")
        robot = self.robot
        self._checks = [check("URDF", self._check_urdf)]
        self._heard: dict[str, list[float]] = defaultdict(list)
        self._names: set[str] = set()
        self._frames: dict[str, np.ndarray] = {}
        self._measured, self._interlocks = JointStates(robot), Interlocks(robot)
        self.follow_joint_states(self._measured)
        follow_signals(self, self._interlocks)
        for topic in robot.joint_states_topics:
            self.create_subscription(JointState, topic, self._on_joints, sensor_qos(10))
        self._gripper = open_gripper(self, robot.gripper)
        self._feeds = {name: Feed(self, c, partial(self._on_frame, name)) for name, c in robot.cameras.items()}
        self._state_topic = self.resolve_topic_name(robot.arm.trajectory_topic).rpartition("/")[0] + "/controller_state"

    def work(self) -> None:
        self.spin_for(
            DISCOVERY_SECONDS, until=lambda: self._heard.keys() >= {"arm", *(f"camera/{c}" for c in self._feeds)}
        )
        self.spin_for(0.5)
        controller_is_known = self._follow_controller()
        self._heard.clear()
        self.spin_for(LISTENING_SECONDS)
        live: dict[str, Callable[[], str]] = {
            "joint names": self._check_names,
            "joint state rate": self._check_rate,
            "clocks": self._check_clocks,
            "QoS": self._check_qos,
            "controller": partial(self._check_controller, controller_is_known),
            "gripper": self._check_gripper,
            "signals": self._check_signals,
            "guards": self._check_guards,
        }
        live |= {f"camera {name}": partial(self._check_camera, name) for name in self._feeds}
        self._checks += [check(name, test) for name, test in live.items()]
        with suppress(AmiError):  # The checks of the bundle have said why.
            bundle = self.options.open_bundles()[0]
            if bundle.contract.shape("novelty") and self._frames.keys() >= bundle.spaces.cameras.keys():
                self._checks.append(check("scene", partial(self._check_scene, bundle)))
        self.finished = True

    def figures(self) -> dict[str, Any]:
        return {"checks": [result._asdict() for result in self._checks]}

    def wind_down(self) -> None:
        for feed in self._feeds.values():
            feed.close()

    def _on_joints(self, message: JointState) -> None:
        self._names.update(message.name)
        if self.robot.arm.joints[0] in message.name:
            self._heard["arm"].append(self.now())

    def _on_frame(self, camera: str, received: float, picture: np.ndarray, _: np.ndarray | None) -> None:
        self._heard[f"camera/{camera}"].append(self.now() - received)
        self._frames[camera] = picture

    def _follow_controller(self) -> bool:
        """An inactive controller still subscribes, but only an active one publishes its state."""
        for publisher in self.get_publishers_info_by_topic(self._state_topic)[:1]:
            package, _, name = publisher.topic_type.split("/")
            try:
                kind = getattr(importlib.import_module(f"{package}.msg"), name)
            except ImportError:
                return False
            self.create_subscription(
                kind, self._state_topic, lambda _: self._heard["controller"].append(0), sensor_qos(), raw=True
            )
            return True
        return False

    def _topics_of(self, kind: str) -> str:
        names = [name for name, kinds in self.get_topic_names_and_types() if kinds[0].endswith(f"/{kind}")]
        return ", ".join(name for name in names if self.count_publishers(name) or kind == "JointTrajectory") or "none"

    def _check_urdf(self) -> str:
        source = self.robot.arm.urdf
        self.load_urdf()
        Kinematics(self.robot.arm)
        return f"{source} holds the arm's joints and frames"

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
        self._measured.newest(self.now())
        rate = len(self._heard["arm"]) / LISTENING_SECONDS
        if rate < MIN_JOINT_STATE_RATE:
            raise AmiError(
                f"{rate:.0f} Hz is under {MIN_JOINT_STATE_RATE}. Use the joint_state_broadcaster's own topic."
            )
        return f"{rate:.0f} Hz"

    def _check_clocks(self) -> str:
        if not len(self._measured.arm):
            raise AmiError("there are no joint states to compare this machine's clock with. Mend those first.")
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

    def _check_controller(self, known: bool) -> str:
        topic = self.robot.arm.trajectory_topic
        if not self.count_subscribers(topic):
            raise AmiError(
                f"nothing listens on {topic}. Load the controller, or correct arm.trajectory_topic. JointTrajectory "
                f"topics in reach: {self._topics_of('JointTrajectory')}."
            )
        if known and not self._heard["controller"]:
            raise AmiError(
                f"it is loaded but inactive: {self._state_topic} is silent. See: ros2 control list_controllers"
            )
        return (
            "it is active" if known else f"it listens on {topic}; with no readable controller_state, it may be inactive"
        )

    def _check_gripper(self) -> str:
        self._gripper.connect()
        return f"{self.robot.gripper.action or self.robot.gripper.command_topic} takes commands"

    def _check_signals(self) -> str:
        if problems := self._interlocks.problems(self.now()):
            raise AmiError(" Also, ".join(problems))
        named = [name for name, topic in self.robot.signals if topic and name != "imu"]
        return f"all clear: {', '.join(named)}" if named else "none is named, so there is no force limit"

    def _check_guards(self) -> str:
        if self.robot.arm.urdf_topic:
            raise AmiError("the guards need the URDF. Mend that first.")
        guard = Guard(self.robot, Kinematics(self.robot.arm))
        if violated := guard.violated(np.array(self.robot.arm.home)):
            raise AmiError(f"arm.home is past {', '.join(violated)}. Move it, or correct the workspace.")
        if violated := guard.violated(self._measured.newest(self.now())[1]):
            raise AmiError(f"the arm is past {', '.join(violated)}. Jog or guide it clear, or correct the workspace.")
        return "the arm and its home are inside every guard"

    def _check_camera(self, name: str) -> str:
        camera, feed, ages = self.robot.camera(name), self._feeds[name], self._heard[f"camera/{name}"]
        if problem := feed.failure or feed.silence:
            raise AmiError(problem)
        picture, rate = self._frames[name], len(ages) / LISTENING_SECONDS
        camera.lens_for(picture.shape[1], picture.shape[0])
        if picture.max() <= BLACK_LEVEL:
            raise AmiError("its pictures are black. Check its power, its HDMI output and its lens cap.")
        if rate < MIN_CAMERA_SHARE * camera.rate:
            raise AmiError(
                f"it gives {rate:.0f} Hz, not {camera.rate:g}. Use a USB 3 port and MJPG, or correct its rate."
            )
        if abs(age := float(np.median(ages))) > self.robot.limits.image_timeout:
            raise AmiError(f"its stamps are {age:+.2f} s from our clock. Synchronise its host with chrony.")
        return f"{picture.shape[1]}×{picture.shape[0]} at {rate:.0f} Hz"

    def _check_scene(self, bundle: Bundle) -> str:
        score, changes = inspect(Network(bundle, "cpu"), self._frames)
        if not changes:
            return f"as in the demonstrations: {score:.2f}, of a limit of 1"
        found = f"{'; '.join(changes)}. Put it back, or measure the policy in this scene first."
        if self.options.monitor == "hold":
            raise AmiError(found)
        return f"{WARNING}{found}"


def main() -> None:
    run(Doctor)


if __name__ == "__main__":
    main()
