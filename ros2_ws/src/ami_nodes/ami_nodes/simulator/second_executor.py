"""The second executor of `ami bench faults`. Its start-up waits for SIGUSR1, so that it joins in mid-motion."""

import signal
from typing import Any

from rclpy.publisher import Publisher
from trajectory_msgs.msg import JointTrajectory

from ami_nodes.common.node import STATE_PERIOD, run
from ami_nodes.common.states import BasicState, NodeState
from ami_nodes.executor import ExecutorNode


class SecondExecutorNode(ExecutorNode):
    _signalled = False

    def create_publisher(self, msg_type: Any, *arguments: Any, **options: Any) -> Publisher:
        if msg_type is JointTrajectory:
            signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_signalled", True))
            while not (self._signalled or self.finished):
                self.publish_state()
                self.spin_for(STATE_PERIOD, until=lambda: self._signalled)
        return super().create_publisher(msg_type, *arguments, **options)

    def state(self) -> NodeState:
        return BasicState(message="the second executor of a benchmark")


if __name__ == "__main__":
    run(SecondExecutorNode, takes_images=False)
