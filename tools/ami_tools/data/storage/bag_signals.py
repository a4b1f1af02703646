"""Extracts the arm, gripper and sensor signals from a rosbag, matching them by topic, joint name and frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError, UnknownName
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Signal
from ami_tools.data.episodes.findings import Finding, listed
from ami_tools.data.mapping import DataMap, absolute
from ami_tools.data.storage.bag_storage import Bag
from ami_tools.data.storage.stamped import StampedMessages

JOINT_STATE = "sensor_msgs/msg/JointState"
TCP_TRAVEL, TCP_TURN = 0.02, np.radians(5)
"""How far (m, rad) a driver's TCP poses may lie from the URDF's forward kinematics without a finding."""

_POSE, _COMMAND = "geometry_msgs/msg/PoseStamped", "std_msgs/msg/Float64MultiArray"
_SENSORS = {"wrench": "geometry_msgs/msg/WrenchStamped", "imu": "sensor_msgs/msg/Imu"}
_DESCRIPTION = "/robot_description"


class BagSignals:
    def __init__(self, bag: Bag, stamped: StampedMessages, mapping: DataMap) -> None:
        self._path, self._stamped, self._mapping = bag.path, stamped, mapping
        named = {mapping.tcp_pose: _POSE, mapping.gripper_command: _COMMAND}
        for topic, kind in (dict.fromkeys(mapping.joint_states or (), JOINT_STATE) | named).items():
            if topic and bag.types.get(absolute(topic)) != kind:
                valid = [other for other in bag.types if bag.types[other] == kind]
                raise UnknownName(f"{kind.rpartition('/')[2]} topic of {bag.path}", topic, valid)
        topics = map(absolute, mapping.joint_states or ()) if mapping.joint_states else bag.types
        self._joint_topics = [t for t in topics if bag.types[t] == JOINT_STATE and stamped.messages[t]]
        if not self._joint_topics:
            found = ", ".join(f"{topic} ({kind})" for topic, kind in bag.types.items())
            raise AmiError(f"{bag.path} holds no JointState messages. Record the arm's too. Its topics: {found}.")

    @staticmethod
    def topics(mapping: DataMap) -> dict[str, str]:
        """By topic, the type of each that is needed besides joint states and images."""
        robot = mapping.robot_config
        named = {mapping.tcp_pose: _POSE, mapping.gripper_command: _COMMAND, _DESCRIPTION: "std_msgs/msg/String"}
        named |= {getattr(robot.signals, name): kind for name, kind in _SENSORS.items() if robot}
        return {absolute(topic): kind for topic, kind in named.items() if topic}

    def of_any_joints(self) -> tuple[tuple[str, ...], Signal]:
        """Without a robot file: the names and positions of the largest set of joints that one message holds."""
        found = ((topic, m) for topic in self._joint_topics for _, m in self._stamped.messages[topic])
        topic, message = max(found, key=lambda each: len(each[1].position))
        return tuple(message.name), self._stamped.joints(topic, message.name, "joint positions", self._path)

    def of_arm(self, robot: Robot) -> dict[str, Signal]:
        stamped, arm, gripper = self._stamped, robot.arm, robot.gripper
        joints = self._joints(arm.joints, arm.joint_states_topic, "the arm")
        values = self._joints([gripper.joint], gripper.joint_states_topic or arm.joint_states_topic, "the gripper")
        width = stamped.widths(gripper, values, f"states of {gripper.joint}")
        tcp = self._tcp(robot, joints)
        signals = {"joints": joints, "tcp": tcp, "width": width, "commanded_width": self._commands(robot, width)}
        for name in _SENSORS:
            if (topic := getattr(robot.signals, name)) and stamped.messages[absolute(topic)]:
                signals[name] = stamped.readings(absolute(topic), by_arrival=True)
        return signals

    def _joints(self, names: Sequence[str], robots_topic: str, part: str) -> Signal:
        """These joints' positions, from one topic only: a leader arm may publish the same names on another."""
        holders = [topic for topic in self._joint_topics if self._stamped.holds(topic, names)]
        if not holders:
            found = {name for topic in self._joint_topics for _, m in self._stamped.messages[topic] for name in m.name}
            raise AmiError(
                f"{self._path} holds no positions of {part} ({', '.join(names)}). Its joints: "
                f"{', '.join(sorted(found))}. Give the robot file's joints the driver's names."
            )
        if absolute(robots_topic) in holders:
            holders = [absolute(robots_topic)]
        if len(holders) > 1:
            raise AmiError(
                f"{self._path} has states of {part} on {listed(holders)}. Name one as joint_states in --map."
            )
        return self._stamped.joints(holders[0], names, f"states of {part}", self._path)

    def _commands(self, robot: Robot, width: Signal) -> Signal:
        """The commanded widths at the times of `width`. Commands have no stamps, so they are dated by their arrival."""
        if not (topic := self._mapping.gripper_command):
            return width
        messages = [(t - self._stamped.lag, m.data) for t, m in self._stamped.messages[absolute(topic)] if len(m.data)]
        if not messages:
            self._find("missing", f"it has no commands on {topic}, so the measured widths stand in for them.")
            return width
        if (size := max(len(data) for _, data in messages)) > 1:
            self._find("columns", f"commands on {topic} have {size} numbers. The first is taken for the gripper's.")
        values = Signal.of([(t, data[0]) for t, data in messages], "", self._path)
        given = self._stamped.widths(robot.gripper, values, f"commands on {topic}").sorted()
        is_commanded = width.times[:, None] + timeline.EPSILON > given.times[0]
        return Signal(width.times, np.where(is_commanded, given.latest_at(width.times), width.rows[0]))

    def _tcp(self, robot: Robot, joints: Signal) -> Signal:
        kinematics, topic = self._kinematics(robot), self._mapping.tcp_pose
        if topic is None:
            if kinematics is None:
                raise AmiError(
                    f"{self._path} holds no {_DESCRIPTION}. Give arm.urdf as a file, or tcp_pose in the map."
                )
            rows, valid = np.full((len(joints.times), 9), np.nan), np.isfinite(joints.rows).all(axis=1)
            rows[valid] = poses.encode(kinematics.forward(joints.rows[valid]))
            return Signal(joints.times, rows)
        tcp, base = self._stamped.poses(absolute(topic), self._path), robot.arm.base_frame
        frames = np.array([m.header.frame_id.lstrip("/") or base for _, m in self._stamped.messages[absolute(topic)]])
        fixed, rows = _fixed_links(kinematics, robot) if kinematics else {}, tcp.rows.copy()
        others = sorted(set(frames.tolist()) - {base})
        for frame in (frame for frame in others if frame in fixed):
            rows[frames == frame] = poses.encode(fixed[frame] @ poses.decode(rows[frames == frame]))
        tcp = replace(tcp, rows=rows)
        if unknown := [frame for frame in others if frame not in fixed]:
            self._find(
                "frame",
                f"{topic} is in the frame '{unknown[0]}', which no URDF fixes to '{base}'. Its poses are used as they "
                "are. Add that link to arm.urdf, or leave tcp_pose out of the map.",
            )
        elif kinematics:
            self._compare(tcp, joints, kinematics, topic)
        return tcp

    def _compare(self, tcp: Signal, joints: Signal, kinematics: Kinematics, topic: str) -> None:
        """Report recorded poses that disagree with forward kinematics, as when the driver's TCP is the flange."""
        joints = joints.take(timeline.order_of(joints.times).kept)
        some = tcp.take(np.arange(0, len(tcp.times), len(tcp.times) // 50 + 1))
        ours, theirs = kinematics.forward(np.nan_to_num(joints.at(some.times))), poses.decode(some.rows)
        travel, turn = (np.median(np.nan_to_num(measure(ours, theirs))) for measure in (poses.distance, poses.angle))
        if travel > TCP_TRAVEL or turn > TCP_TURN:
            self._find(
                "tcp",
                f"{topic} is {1000 * travel:.0f} mm and {np.degrees(turn):.0f}° from the robot file's TCP, which is "
                "the one that a policy moves. Correct arm.tcp, or leave tcp_pose out of the map.",
            )

    def _kinematics(self, robot: Robot) -> Kinematics | None:
        if not robot.arm.urdf_topic:
            return Kinematics(robot.arm)
        texts = (message.data for _, message in self._stamped.messages[_DESCRIPTION])
        return next((Kinematics.from_text(robot.arm, text) for text in texts if robot.arm.joints[0] in text), None)

    def _find(self, kind: str, detail: str) -> None:
        self._stamped.findings.append(Finding(kind, detail))


def _fixed_links(kinematics: Kinematics, robot: Robot) -> dict[str, np.ndarray]:
    """The pose in the base frame of each link that the arm does not move."""
    placed = kinematics.sweep(np.array([robot.arm.home])).links[0]
    links = zip(kinematics.links, kinematics.ranks, placed, strict=True)
    return {name: pose for name, rank, pose in list(links)[1:] if rank == 0}  # The first is MuJoCo's own world.
