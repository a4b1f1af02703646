"""The demonstration recorder, whose node is named `scribe`. Beside a policy, it records the operator's corrections."""

from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import CompressedImage, JointState
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import stamps, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.control.executor import TICK, State
from ami_core.recording.episode_buffer import EpisodeBuffer, next_index
from ami_core.recording.metadata import EpisodeMetadata, Outcome
from ami_core.recording.reader import MAX_EPISODE_BYTES
from ami_core.recording.rollouts import require_space
from ami_core.robot.joint_states import SENSORS
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.calibration import lens_for
from ami_nodes.common import messages
from ami_nodes.common.episode_list import EpisodeList
from ami_nodes.common.graph_state import NEW_SCENE
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.states import DemonstrationRecorderState, Level, NodeState, OpenEpisode
from ami_nodes.drivers.signals import follow_sensor

BACKLOG = 300
FRESH_SECONDS = 1.0


class DemonstrationRecorderNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("scribe", "out")
        self.load_urdf()
        self._teleop_only, self._task, self._folder = (
            self.has_operator(),
            self.deployment.task,
            self.deployment.out_folder,
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        self._kinematics, self._list = Kinematics(self.robot.arm), EpisodeList(self)
        self._buffer: EpisodeBuffer | None = None
        self._next, self._saved, self._running = next_index(self._folder), 0, False
        self._faulted = False
        self._published: object = None
        self._newest: dict[str, tuple[float, CompressedImage]] = {}
        self._joints_at = -np.inf
        for camera in self._task.cameras:
            self.inbox.subscribe(
                CompressedImage, topics.recorded_image(camera), partial(self._on_frames, camera), BACKLOG
            )
            if self.robot.camera(camera).measures_depth:
                self.inbox.subscribe(
                    CompressedImage, topics.recorded_depth(camera), partial(self._on_depths, camera), BACKLOG
                )
        for topic in self.robot.joint_states_topics:
            self.inbox.subscribe(JointState, topic, self._on_joints, sensor_qos(5 * BACKLOG))
        for name in SENSORS:
            follow_sensor(self, name, partial(self._on_reading, name), BACKLOG)
        self.inbox.subscribe(JointTrajectory, topics.OPERATOR_CHUNK, self._on_commands, BACKLOG)
        self._graph = self.follow_states(self._follow_executor)
        outcomes: dict[str, Outcome] = {"save": "success", "fail": "failure", "discard": "discarded"}
        if self._teleop_only:
            self.serve("episode/start", self._begin)
            for service, outcome in outcomes.items():
                self.serve(f"episode/{service}", partial(self._end, outcome))
        self.steady_timer(TICK, self._tick)
        self.get_logger().info(f"{'demonstrations' if self._teleop_only else 'corrections'} go to {self._folder}")

    def state(self) -> NodeState:
        buffer, warning = self._buffer, self._silent_input()
        if buffer and buffer.dropped:
            warning = warning or f"{buffer.dropped} frames are missing from {buffer.path.name}"
        episode, obstacle = None, self._obstacle()
        if buffer:
            name, moved = buffer.path.name, buffer.has_moved
            episode = OpenEpisode(name=name, seconds=buffer.seconds, moved=moved, faulted=self._faulted)
        return DemonstrationRecorderState(
            level=Level.WARN if warning else Level.OK,
            message=warning or (f"recording {buffer.path.name}" if buffer else obstacle or "ready"),
            recording=buffer is not None,
            next=self._next,
            saved=self._saved,
            dropped=buffer.dropped if buffer else 0,
            episode=episode,
            obstacle=obstacle,
        )

    def metrics(self) -> dict[str, Any]:
        return {"recorded": self._saved}

    def wind_down(self) -> None:
        if self._buffer:
            self._end("unfinished" if self._teleop_only else self._correction_outcome())

    def _tick(self) -> None:
        self.inbox.drain()
        if self._buffer and self._buffer.writer.size > 0.95 * MAX_EPISODE_BYTES:
            self.get_logger().warning("the episode has reached the limit of 4 GiB. Lower the camera's record_height.")
            self._end("unfinished")
        if (summary := (self._obstacle(), self._buffer and self._buffer.has_moved, self._faulted)) != self._published:
            self._published = summary
            self.publish_state()

    def _obstacle(self) -> str:
        if self._buffer:
            return f"{self._buffer.path.name} is being recorded. Save or discard it first."
        simulator = self._graph.simulator
        if self._teleop_only and self.robot.simulated and not (simulator and simulator.laid_out == self._next):
            return NEW_SCENE
        return self._silent_input() or ""

    def _begin(self) -> str:
        self.inbox.drain()
        if obstacle := self._obstacle():
            raise AmiError(obstacle)
        require_space(self._folder)
        sizes = {name: messages.to_image(frame).shape[1::-1] for name, (_, frame) in self._newest.items()}
        lenses = {name: lens_for(self.robot.camera(name), *sizes[name]) for name in self._task.cameras}
        seed = self._graph.simulator.seed if self._graph.simulator else None
        metadata = EpisodeMetadata.of(self.robot, self._task.name, lenses, seed)
        self._buffer = EpisodeBuffer(self._folder, metadata, self.robot, self._kinematics, self.now())
        self._faulted = False
        return self._announce(f"recording {self._buffer.path.name}")

    def _end(self, outcome: Outcome) -> str:
        if self._buffer is None:
            raise AmiError("no episode is being recorded. Start one first.")
        self.inbox.drain()
        buffer, self._buffer = self._buffer, None
        buffer.close(outcome)
        if not (self._teleop_only or buffer.was_steered):  # The policy ran alone, so there is nothing to learn.
            buffer.path.unlink()
            return ""
        self._next, self._saved = next_index(self._folder), self._saved + (outcome in ("success", "corrected"))
        self._list.add(row := buffer.row(outcome))
        return self._announce("{name}: {outcome}, {seconds} s, {dropped} frames dropped".format(**row))

    def _announce(self, text: str) -> str:
        if self._teleop_only or not self._buffer:
            self.get_logger().info(text)
        self.publish_state()
        return text

    def _silent_input(self) -> str | None:
        for camera in self._task.cameras:
            if abs(self.now() - self._newest.get(camera, (-np.inf,))[0]) > FRESH_SECONDS:
                return f"no frames arrive from camera '{camera}'. See its diagnostics."
        return (
            "no joint states arrive. Check the driver." if abs(self.now() - self._joints_at) > FRESH_SECONDS else None
        )

    def _correction_outcome(self) -> Outcome:
        """The steering may have caused the fault, so such a run is not trained on until someone relabels it."""
        return "failure" if self._faulted else "corrected"

    def _follow_executor(self) -> None:
        running = self._graph.started
        self._faulted |= self._graph.executor_is(State.FAULTED)
        if self._teleop_only or running == self._running:
            return
        self._running = running
        try:
            if running:
                self._begin()
            elif self._buffer:
                self._end(self._correction_outcome())
        except AmiError as error:
            self.get_logger().warning(f"corrections of this run will not be recorded: {error}")

    def _on_frames(self, camera: str, batch: list[CompressedImage]) -> None:
        now = self.now()
        self._newest[camera] = now, batch[-1]
        if self._buffer:
            for message in batch:
                self._buffer.frame(
                    now, stamps.seconds(message.header.stamp), camera, np.frombuffer(message.data, np.uint8)
                )

    def _on_depths(self, camera: str, batch: list[CompressedImage]) -> None:
        if self._buffer:
            for message in batch:
                stamp = stamps.seconds(message.header.stamp)
                self._buffer.writer.depth(self.now(), stamp, camera, np.frombuffer(message.data, np.uint8))

    def _on_joints(self, batch: list[JointState]) -> None:
        self._joints_at = now = self.now()
        if self._buffer:
            for message in batch:
                self._buffer.joint_state(now, stamps.seconds(message.header.stamp), message.name, message.position)

    def _on_reading(self, name: str, stamp: float, reading: np.ndarray) -> None:
        if self._buffer:
            self._buffer.writer.sensor(self.now(), stamp, name, reading)

    def _on_commands(self, batch: list[JointTrajectory]) -> None:
        if self._buffer:
            for message in batch:
                try:
                    chunk = Chunk.from_message(message, self.robot.arm.base_frame, self._kinematics)
                except BadChunk:  # Such as the empty one that lets go. The executor brakes on any.
                    chunk = None
                self._buffer.command(self.now(), chunk)


def main() -> None:
    run(DemonstrationRecorderNode)


if __name__ == "__main__":
    main()
