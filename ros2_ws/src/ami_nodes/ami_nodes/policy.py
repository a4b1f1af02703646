"""The policy node: images and joint states in, action chunks out. It moves nothing by itself."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import Marker

from ami_core.common import stamps, topics
from ami_core.common.histogram import Histogram
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.episodes.turn import Turn
from ami_core.policy.interface import PolicyFailure
from ami_core.policy.runner import Inference, PolicyRunner
from ami_core.policy.sources import open_policy
from ami_core.recording.inputs import parts_of
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.sensors.depth import depth_images
from ami_core.sensors.depth.pairing import WAITING
from ami_nodes.common import messages
from ami_nodes.common.node import JOINT_STATE_BACKLOG, LATCHED, AmiNode, run, sensor_qos
from ami_nodes.common.states import Level, NodeState, PolicyReport, PolicyState, model_timing
from ami_nodes.drivers.signals import follow_sensor

MARKER_COLOUR = (0.1, 0.6, 1.0)
QUIET_SECONDS = 1.0
"""How long a new policy does not say what it waits for. In blind trials, that would show which one it is."""


class PolicyNode(AmiNode):
    reads_ahead = True

    def __init__(self) -> None:
        super().__init__("policy", "bundle", "provider", "rate", "speed", "seed", "allow", "monitor")
        self.load_urdf()
        self.deployment.require_compatible_bundles()
        bundles = self.deployment.bundles
        self._policies = [open_policy(bundle, self.arguments.provider, live=True) for bundle in bundles]
        self._measured = JointStates(self.robot)
        self._problem: str | None = None
        self._quiet_until = self._caught_up_at = 0.0
        self._choose(Turn(number=0))
        self._latency, self._receipts = Histogram(), deque[tuple[float, int]](maxlen=WAITING)
        self._model_latency, self._took = Histogram(), 0.0
        cameras = dict.fromkeys(name for bundle in bundles for name in bundle.spaces.cameras)
        self._unchecked = set(cameras)
        self._reports = self.create_publisher(String, topics.POLICY_REPORT, 10)
        self._chunks = self.create_publisher(JointTrajectory, topics.CHUNK, 10)
        self._markers = self.create_publisher(Marker, topics.CHUNK_MARKER, 1)
        self._inputs = self.create_publisher(Float64MultiArray, topics.INPUTS, 10)
        self._observed = {name: self.create_publisher(Image, topics.observed(name), 10) for name in cameras}
        self._graph = self.follow_states()
        self.follow_joint_states(self._measured)
        for name in {name for bundle in bundles for name in bundle.spaces.sensors}:
            follow_sensor(self, name, self._measured.sensors[name].add, JOINT_STATE_BACKLOG)
        for camera in cameras:
            self.create_subscription(Image, topics.image(camera), self._receiver(camera), sensor_qos())
            self.create_subscription(CameraInfo, topics.camera_info(camera), partial(self._on_info, camera), LATCHED)
        for camera, topic in {(c, b.spaces.depth_topic(c)) for b in bundles for c in b.spaces.depth_cameras}:
            self.create_subscription(Image, topic, partial(self._on_depth, camera, topic), sensor_qos())
        self.follow_turns(self._choose)
        names = ", ".join(f"{bundle.folder} at {bundle.spaces.rate:g} Hz" for bundle in bundles)
        self.get_logger().info(f"running {names} on {self._policy.provider}")
        for policy in self._policies:
            for placement in policy.placements:
                placement.log(self.get_logger())
        self._ready_at = time.time()

    def state(self) -> NodeState:
        values = model_timing(self._policy.provider, self._latency)
        if self._problem and time.monotonic() < self._quiet_until:
            return PolicyState(message="getting ready", ready=False, **values)
        try:
            if time.monotonic() > self._caught_up_at:
                self._runner.require_fresh(self.now())
        except StaleData as error:
            self._problem = str(error)
        monitor, warning = self._runner.scene_monitor, self._problem
        if monitor.score is not None and not self.arguments.plan:  # In trials the scene is changed on purpose.
            values["scene"], warning = round(monitor.score, 2), warning or monitor.warning
        level = Level.WARN if warning else Level.OK
        return PolicyState(level=level, message=warning or "sending chunks", ready=self._problem is None, **values)

    def metrics(self) -> dict[str, Any]:
        times = {"latency_ms": self._latency.summary(), "model_ms": self._model_latency.summary()}
        return {"provider": self._policy.provider, "ready_at": self._ready_at, **times}

    def send(self, chunk: Chunk) -> None:
        self._chunks.publish(messages.from_chunk(chunk, self.robot.arm))

    def _choose(self, turn: Turn) -> None:
        self._policy, speed = self._policies[turn.policy], self.deployment.speed_in(turn)
        self._spaces = self._policy.bundle.spaces
        self._runner = PolicyRunner(self._policy, self.robot, speed, self.arguments.seed, self._measured)
        self._problem = "waiting for the first image"
        self._quiet_until = time.monotonic() + QUIET_SECONDS

    def _on_info(self, camera: str, message: CameraInfo) -> None:
        if self._is_for_this_policy(camera, message):
            self._spaces.cameras[camera].require_lens(camera, messages.to_lens(message))
        self._unchecked.discard(camera)

    def _is_for_this_policy(self, camera: str, message: Image | CameraInfo) -> bool:
        """Just after a change of skill, a camera's messages may still have the size of the one before."""
        if (view := self._spaces.cameras.get(camera)) is None:
            return False
        return not self.arguments.skills or (message.width, message.height) == (view.lens.width, view.lens.height)

    def _receiver(self, camera: str) -> Callable[..., None]:
        """DDS's own time of receipt counts the wait in our queue too. Humble's rclpy does not pass it on."""
        if hasattr(Subscription, "CallbackType"):
            return lambda message, info: self._on_image(camera, message, info["received_timestamp"] or time.time_ns())
        return lambda message: self._on_image(camera, message, time.time_ns())

    def _on_image(self, camera: str, message: Image, received: int) -> None:
        if not self._is_for_this_policy(camera, message):
            return
        stamp = stamps.seconds(message.header.stamp)
        self._receipts.append((stamp, received))
        self._runner.add_image(camera, stamp, messages.to_image(message))
        self._infer(stamp)

    def _on_depth(self, camera: str, topic: str, message: Image) -> None:
        is_taken = camera in self._spaces.depth_cameras and topic == self._spaces.depth_topic(camera)
        if is_taken and self._is_for_this_policy(camera, message):
            stamp = stamps.seconds(message.header.stamp)
            self._runner.add_depth(camera, stamp, depth_images.from_message(message))
            self._infer(stamp)

    def _infer(self, stamp: float) -> None:
        """Infer and send a chunk if one is due. The latency runs from the arrival of the image with this stamp."""
        if unchecked := self._unchecked & self._spaces.cameras.keys():
            self._problem = f"no camera_info has arrived from camera '{min(unchecked)}'"
            return
        self.inbox.drain()
        if (executor := self._graph.executor) and (executor.operator or not self._graph.started):
            self._runner.forget_chunk()
        began = time.monotonic()
        try:
            inference = self._runner.step(self.now(), self._took)
        except PolicyFailure as error:
            self._note_inference()
            self._tell_executor(PolicyReport(stamp=self.now(), failure=str(error)))
            self._report(str(error))
            return
        except (StaleData, BadChunk) as error:
            cause = f"the policy's output was withheld: {error}" if isinstance(error, BadChunk) else str(error)
            self._report(cause)
            return
        if inference is None:
            return
        self._note_inference()
        monitor = self._runner.scene_monitor
        if self.arguments.monitor == "hold" and (monitor.warning or (monitor.score or 0) > 1):
            self._report(f"the arm is held: {monitor.warning or 'the scene is unlike the demonstrations'}")
            return
        if judgement := inference.output.judgement:  # First, so that the tick which the chunk causes finds it.
            self._tell_executor(PolicyReport(stamp=inference.chunk.stamp, judgement=judgement))
        self.send(inference.chunk)
        self._took = time.monotonic() - began
        self._model_latency.add(1000 * inference.output.model_seconds)
        if received := dict(self._receipts).get(stamp):
            self._latency.add((time.time_ns() - received) / 1e6)
        self._show(inference)
        self._report(None)

    def _show(self, inference: Inference) -> None:
        """Publish the inputs and a marker. A camera's history goes as one image, with the oldest frame on top."""
        chunk, frame = inference.chunk, self.robot.arm.base_frame
        if self._markers.get_subscription_count():
            self._markers.publish(messages.path_marker(chunk.stamp, frame, chunk.poses[:, :3, 3], MARKER_COLOUR))
        if self._inputs.get_subscription_count():
            self._inputs.publish(messages.from_parts(parts_of(inference)))
        for camera, history in inference.observation.images.items():
            if self._observed[camera].get_subscription_count():
                self._observed[camera].publish(messages.from_image(chunk.stamp, camera, np.vstack(list(history))))

    def _note_inference(self) -> None:
        """Inputs queue up during a slow inference, and would seem late until the node has read them."""
        self._caught_up_at = time.monotonic() + self.robot.limits.image_timeout

    def _tell_executor(self, report: PolicyReport) -> None:
        self._reports.publish(String(data=report.model_dump_json()))

    def _report(self, problem: str | None) -> None:
        changed = (problem is None) != (self._problem is None)
        self._problem = problem
        if changed:
            self.publish_state()


def main() -> None:
    run(PolicyNode)


if __name__ == "__main__":
    main()
