"""A dry run: what the executor would make of each chunk. This node has no way to command anything."""

from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import Marker

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import Executor
from ami_core.control.plan import Trajectory
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run
from ami_nodes.common.states import BasicState, Level, NodeState
from ami_nodes.drivers.tf import publish_mounted_frames

ALLOWED, CUT_SHORT = (0.1, 0.8, 0.2), (1.0, 0.2, 0.1)


class PreviewNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("preview")
        self.load_urdf()
        self._core = Executor(self.robot)
        publish_mounted_frames(self, self._core.kinematics)
        self._problem: str | None = "waiting for the first chunk"
        self._plans = self.create_publisher(JointTrajectory, topics.PLAN, 1)
        self._markers = self.create_publisher(Marker, topics.PLAN_MARKER, 1)
        self.follow_joint_states(self._core.measured)
        self.create_subscription(JointTrajectory, topics.CHUNK, self._on_chunk, 1)

    def state(self) -> NodeState:
        level = Level.WARN if self._problem else Level.OK
        return BasicState(level=level, message=f"dry run: {self._problem or 'the arm would follow'}")

    def _on_chunk(self, message: JointTrajectory) -> None:
        self.inbox.drain()
        arm, kinematics, now = self.robot.arm, self._core.kinematics, self.now()
        try:
            times, path, boundary = self._core.preview(Chunk.from_message(message, arm.base_frame, kinematics), now)
        except AmiError as error:
            self._problem = f"a chunk would be rejected: {error}"
            return
        self._problem = boundary and f"the arm would be held back by {boundary}"
        self._plans.publish(messages.from_trajectory(Trajectory(now, arm.joints, times - now, path, None)))
        colour = CUT_SHORT if boundary else ALLOWED
        self._markers.publish(messages.path_marker(now, arm.base_frame, kinematics.forward(path)[:, :3, 3], colour))


def main() -> None:
    run(PreviewNode)


if __name__ == "__main__":
    main()
