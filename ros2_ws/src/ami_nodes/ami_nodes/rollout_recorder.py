"""The roll-out recorder, whose node is named `recorder`: one file a roll-out, with every input of the policy."""

from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_text
from ami_core.control.executor import TICK
from ami_core.policy.bundle import Bundle
from ami_core.recording.metadata import EpisodeMetadata, Rollout
from ami_core.recording.rollouts import Rollouts
from ami_nodes.common.episode_list import EpisodeList
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.states import NodeState, RolloutRecorderState

BACKLOG = 200


class RolloutRecorderNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("recorder", "bundle", "speed", "record", "record_budget", "out")
        self.load_urdf()
        robot = self.robot
        if (folder := self.deployment.rollout_folder) is None:
            raise AmiError("the recorder needs a folder. Set record:=FOLDER.")
        bundles = self.deployment.bundles
        metadata = [self._metadata(bundle) for bundle in bundles]
        self._rollouts = Rollouts(folder, round(self.arguments.record_budget * 1e9), metadata[0])
        self.follow_turns(lambda turn: setattr(self._rollouts, "metadata", metadata[turn.policy]))
        self._list = EpisodeList(self)
        ours = {
            topics.CHUNK: JointTrajectory,
            topics.OPERATOR_CHUNK: JointTrajectory,
            topics.PLAN: JointTrajectory,
            topics.GRIPPER_COMMAND: JointState,
            topics.INPUTS: Float64MultiArray,
            topics.DIAGNOSTICS: DiagnosticArray,
        } | {topics.observed(camera): Image for camera in bundles[0].spaces.cameras}
        for topic, kind in ours.items():
            self._record(kind, topic, topic, BACKLOG)
        for topic in robot.joint_states_topics:
            self._record(JointState, topic, topics.JOINT_STATES, sensor_qos(BACKLOG))
        if robot.signals.wrench:
            self._record(WrenchStamped, robot.signals.wrench, topics.WRENCH, sensor_qos(BACKLOG))
        self.steady_timer(TICK, self.inbox.drain)
        self._ending: str | None = None
        self._graph = self.follow_states(self._follow_episode)

    def state(self) -> NodeState:
        return RolloutRecorderState(message="ready", files=self._rollouts.files, path=str(self._rollouts.path or ""))

    def wind_down(self) -> None:
        self.inbox.drain()
        self._rollouts.close()

    def _metadata(self, bundle: Bundle) -> EpisodeMetadata:
        rollout = Rollout(
            bundle=str(bundle.folder),
            model_sha256=bundle.manifest.model_sha256,
            speed=self.deployment.speed,
            robot=self.robot,
            urdf=read_text(self.robot.arm.urdf),
        )
        metadata = EpisodeMetadata.of(self.robot, self.deployment.task.name, {})
        return metadata.model_copy(update={"cameras": bundle.spaces.cameras, "rollout": rollout})

    def _record(self, kind: Any, topic: str, recorded_as: str, qos: Any) -> None:
        name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        self.inbox.subscribe(kind, topic, partial(self._add, recorded_as, name), qos, raw=True)

    def _add(self, topic: str, kind: str, batch: list[bytes]) -> None:
        now = self.now()
        for data in batch:
            self._rollouts.add(topic, kind, now, data)

    def _follow_episode(self) -> None:
        """Record while the executor is started, and store the simulator's verdict. A stopped episode has none."""
        before, simulator = self._rollouts.path, self._graph.simulator if self.robot.simulated else None
        if simulator and simulator.ending != self._ending:
            self._ending = simulator.ending
            if simulator.ending not in (None, "stopped"):
                self._rollouts.judge(simulator.seed, "success" if simulator.ending == "success" else "failure")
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
