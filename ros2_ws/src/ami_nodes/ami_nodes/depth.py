"""The depth node: each of one camera's images as relative inverse depth, with the image's own stamp."""

import time
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.common.histogram import Histogram
from ami_core.policy.depth_model import DepthBundle, DepthModel
from ami_nodes.common import messages
from ami_nodes.common.node import AmiNode, run, sensor_qos
from ami_nodes.common.states import DepthState, Level, NodeState, model_timing
from ami_nodes.drivers.camera_feed import SILENCE_SECONDS


class DepthNode(AmiNode):
    def __init__(self) -> None:
        super().__init__("depth", "bundle", "provider")
        self._camera = self.parameter("camera", "Which of the robot's cameras.") or "wrist"
        self._models = [DepthModel(b, self.arguments.provider) if b else None for b in self._depth_bundles()]
        self._choose(0)
        self._latency, self._heard_at = Histogram(), -SILENCE_SECONDS
        self._depths = self.create_publisher(Image, topics.relative_depth(self._camera), 1)
        # A queue of one: a model that falls behind skips to the newest image.
        self.create_subscription(Image, topics.image(self._camera), self._on_image, sensor_qos(1))
        if not self.has_operator():
            self.follow_turns(lambda turn: self._choose(turn.policy))
        for model in filter(None, self._models):
            self._provider = model.provider
            self.get_logger().info(f"running {model.bundle.manifest.name} on {model.provider}")
            model.placement.log(self.get_logger())

    def state(self) -> NodeState:
        values = model_timing(self._provider, self._latency)
        if time.monotonic() - self._heard_at > SILENCE_SECONDS:
            return DepthState(level=Level.WARN, message=f"no images arrive from camera '{self._camera}'", **values)
        return DepthState(message="estimating depth", **values)

    def metrics(self) -> dict[str, Any]:
        return {"depth_latency_ms": self._latency.summary()}

    def _depth_bundles(self) -> list[DepthBundle | None]:
        """The depth model of each policy, or None for a policy that takes no depth."""
        named = self.parameter("model", "A depth bundle. By default, the one inside the policy's.")
        if self.has_operator() and named:
            return [DepthBundle.open(Path(named))]
        policies = self.deployment.bundles
        found = [DepthBundle.inside(p.folder, p.spaces.depth, Path(named) if named else None) for p in policies]
        if not any(found):
            raise AmiError(f"{policies[0].folder} takes no estimated depth. For a model alone, set model and operator.")
        return found

    def _choose(self, index: int) -> None:
        self._model = self._models[index]

    def _on_image(self, image: Image) -> None:
        self._heard_at = began = time.monotonic()
        if self._model:
            answer = messages.from_depth(0, self._camera, self._model.estimate(messages.to_image(image)))
            answer.header = image.header
            self._depths.publish(answer)
            self._latency.add(1000 * (time.monotonic() - began))


def main() -> None:
    run(DepthNode)


if __name__ == "__main__":
    main()
