"""The roll-out recorder, whose node is named `recorder`: one file a roll-out, with every input of the policy."""

from collections.abc import Callable
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_text
from ami_core.control.executor import TICK
from ami_core.episodes.turn import Turn
from ami_core.recording.metadata import EpisodeMetadata, Outcome, Rollout
from ami_core.recording.rollouts import Rollouts
from ami_core.recording.schemas import new_message, serialise
from ami_core.recording.transforms import Transforms
from ami_nodes.common.episode_list import EpisodeList
from ami_nodes.common.node import LATCHED, AmiNode, run, sensor_qos
from ami_nodes.common.states import NodeState, RolloutRecorderState

BACKLOG = 200
TF_SEARCH = 8
"""How many of a batch's newest joint states may be read to find the arm's. A gripper's may share the topic."""

Store = Callable[[str, str, float, bytes], None]
"""`Rollouts.add` or `Rollouts.latch`."""


class RolloutRecorderNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("recorder", "bundle", "speed", "record", "record_budget", "out")
        self.load_urdf()
        robot = self.robot
        if (folder := self.deployment.rollout_folder) is None:
            raise AmiError("the recorder needs a folder. Set record:=FOLDER.")
        bundles = self.deployment.bundles
        self._rollouts = Rollouts(folder, round(self.arguments.record_budget * 1e9), self._metadata(Turn(number=0)))
        self.follow_turns(lambda turn: setattr(self._rollouts, "metadata", self._metadata(turn)))
        self._list = EpisodeList(self)
        ours = {
            topics.CHUNK: JointTrajectory,
            topics.OPERATOR_CHUNK: JointTrajectory,
            topics.PLAN: JointTrajectory,
            topics.GRIPPER_COMMAND: JointState,
            topics.INPUTS: Float64MultiArray,
            topics.DIAGNOSTICS: DiagnosticArray,
        } | {topics.observed(camera): Image for bundle in bundles for camera in bundle.spaces.cameras}
        for topic, kind in ours.items():
            self._record(kind, topic, topic, BACKLOG)
        for camera in robot.cameras:
            preview, info = topics.preview(camera), topics.preview_info(camera)
            self._record(CompressedImage, preview, preview, BACKLOG)
            self._record(CameraInfo, info, info, LATCHED, self._rollouts.latch)
        urdf = read_text(robot.arm.urdf)
        self._transforms = Transforms(robot, urdf)
        self._write(topics.ROBOT_DESCRIPTION, new_message("std_msgs/String", data=urdf), self._rollouts.latch)
        self._write(topics.TF_STATIC, self._transforms.static(), self._rollouts.latch)
        for topic in robot.joint_states_topics:
            self.inbox.subscribe(JointState, topic, self._on_joint_states, sensor_qos(BACKLOG), raw=True)
        if robot.signals.wrench:
            self._record(WrenchStamped, robot.signals.wrench, topics.WRENCH, sensor_qos(BACKLOG))
        self.steady_timer(TICK, self.inbox.drain)
        self._ending: str | None = None
        self._graph = self.follow_states(self._follow_episode)

    def state(self) -> NodeState:
        rollouts, graph = self._rollouts, self._graph
        ready = graph.executor is not None and (graph.simulator is not None or not self.robot.simulated)
        return RolloutRecorderState(message="ready", files=rollouts.files, path=str(rollouts.path or ""), ready=ready)

    def wind_down(self) -> None:
        self.inbox.drain()
        self._rollouts.close()

    def _metadata(self, turn: Turn) -> EpisodeMetadata:
        bundle = self.deployment.bundles[turn.policy]
        rollout = Rollout(
            bundle=str(bundle.folder),
            model_sha256=bundle.manifest.model_sha256,
            speed=self.deployment.speed_in(turn),
            robot=self.robot,
            urdf=read_text(self.robot.arm.urdf),
        )
        metadata = EpisodeMetadata.of(self.robot, self.deployment.tasks[turn.policy].name, {})
        return metadata.model_copy(update={"cameras": bundle.spaces.cameras, "rollout": rollout})

    def _record(self, kind: Any, topic: str, recorded_as: str, qos: Any, store: Store | None = None) -> None:
        name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        self.inbox.subscribe(
            kind, topic, partial(self._add, store or self._rollouts.add, recorded_as, name), qos, raw=True
        )

    def _add(self, store: Store, topic: str, kind: str, batch: list[bytes]) -> None:
        now = self.now()
        for data in batch:
            store(topic, kind, now, data)

    def _write(self, topic: str, message: Any, store: Store) -> None:
        kind, data = serialise(message)
        store(topic, kind, self.now(), data)

    def _on_joint_states(self, batch: list[bytes]) -> None:
        """Record them all, and the transforms of the newest. That is one TF message a tick, at any driver's rate."""
        self._add(self._rollouts.add, topics.JOINT_STATES, "sensor_msgs/msg/JointState", batch)
        for data in reversed(batch[-TF_SEARCH:]):
            if message := self._transforms.moving(deserialize_message(data, JointState)):
                self._write(topics.TF, message, self._rollouts.add)
                break

    def _follow_episode(self) -> None:
        """Record while the executor is started, and store the simulator's verdict. A stopped episode has none."""
        before, simulator = self._rollouts.path, self._graph.simulator if self.robot.simulated else None
        if simulator and simulator.ending != self._ending:
            self._ending = simulator.ending
            if simulator.ending not in (None, "stopped"):
                outcome: Outcome = "success" if simulator.ending == "success" else "failure"
                self._rollouts.judge(simulator.seed, outcome, simulator.ending)
        self._rollouts.set_running(self._graph.started, self.now(), simulator.seed if simulator else None)
        if self._rollouts.path != before:
            assert self._rollouts.path is not None
            self.get_logger().info(f"recording to {self._rollouts.path}")
            self._list.add({"name": self._rollouts.path.name, "outcome": "roll-out"})
            self.publish_state()


def main() -> None:
    run(RolloutRecorderNode)


if __name__ == "__main__":
    main()
