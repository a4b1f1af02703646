"""Oscillates the last joint and then the fingers, through the executor, and records the commands and the sensors."""

from collections import defaultdict
from functools import partial
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.control.latency_excitation import ARM_SECONDS, GRIPPER_SECONDS, latency_excitation
from ami_core.control.plan import committed_points
from ami_core.robot.joint_states import JointStates
from ami_core.robot.kinematics import Kinematics
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.drivers.camera_feed import CameraFeed

PATIENCE = 30.0
PERIOD, STEPS = 0.1, 16
THUMBNAIL = (24, 24)


class LatencyProbe(AmiNode):
    def __init__(self) -> None:
        super().__init__("latency")
        self.load_urdf()
        self._kinematics, self._measured = Kinematics(self.robot.arm), JointStates(self.robot)
        self._series: dict[str, list[list[float]]] = defaultdict(list)
        self._plans: list[JointTrajectory] = []
        self._chunks = self.create_publisher(JointTrajectory, topics.CHUNK, 1)
        self._verbs = ServiceClients(self)
        self._graph = self.follow_states()
        self.follow_joint_states(self._measured)
        self.create_subscription(JointTrajectory, topics.PLAN, self._plans.append, 10)
        self.create_subscription(JointState, topics.GRIPPER_COMMAND, self._on_width, 10)
        self._feeds = {
            name: CameraFeed(self, c, partial(self._on_frame, name)) for name, c in self.robot.cameras.items()
        }

    def work(self) -> None:
        self.spin_for(PATIENCE, until=lambda: all(f"camera/{name}" in self._series for name in self._feeds))
        for name, feed in self._feeds.items():
            if problem := feed.failure or feed.silence:
                raise AmiError(f"camera '{name}': {problem}")
        self.spin_for(PATIENCE, until=lambda: self._graph.executor_is_ready)
        self.spin_for(1)
        if self.finished:
            return
        self._verbs.require("start")
        self._series.clear()
        began, start = self.now(), self._measured.newest(self.now())[1]
        self._series["began"] = [[began]]
        while (now := self.now()) < began + ARM_SECONDS + GRIPPER_SECONDS and not self.finished:
            offsets = PERIOD * np.arange(STEPS)
            joints, widths = latency_excitation(now - began + offsets, start, self.robot.gripper)
            chunk = Chunk.of_joints(now, offsets, joints, widths, self._kinematics)
            self._chunks.publish(messages.from_chunk(chunk, self.robot.arm))
            self.spin_for(PERIOD)
            self._keep_measurements(now)
            if (executor := self._graph.executor) is None:
                raise AmiError("the executor has fallen silent. See its log.")
            if executor.state is State.FAULTED or executor.guarded:
                raise AmiError(f"the executor stopped the motion: {executor.message}")
        self._verbs.require("stop")
        self._series["arm/commanded"] = [[time, joints[-1]] for time, joints in committed_points(self._plans)]
        self.finished = True

    def metrics(self) -> dict[str, Any]:
        return self._series

    def wind_down(self) -> None:
        for feed in self._feeds.values():
            feed.close()

    def _keep_measurements(self, since: float) -> None:
        times = since + np.linspace(-2 * PERIOD, -PERIOD, 20, endpoint=False)  # Old enough to have arrived.
        for name, series in (("arm", self._measured.arm), ("gripper", self._measured.width)):
            self._series[f"{name}/measured"] += np.column_stack([times, series.at(times)[:, -1]]).tolist()

    def _on_width(self, message: JointState) -> None:
        self._series["gripper/commanded"].append([stamps.seconds(message.header.stamp), message.position[0]])

    def _on_frame(self, camera: str, received: float, image: np.ndarray, _: np.ndarray | None) -> None:
        small = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), THUMBNAIL, interpolation=cv2.INTER_AREA)
        self._series[f"camera/{camera}"].append([received, *small.ravel().tolist()])


if __name__ == "__main__":
    run(LatencyProbe)
