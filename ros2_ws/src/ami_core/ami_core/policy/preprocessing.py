"""What happens to a camera's frames before a policy sees them, in the camera node and in lockstep alike."""

from dataclasses import dataclass

import numpy as np

from ami_core.policy.monitor.baseline import Realigner
from ami_core.sensors.images import View


@dataclass(frozen=True)
class FramePreprocessor:
    view: View
    latency: float
    """Seconds from a frame's capture to its arrival."""
    realigner: Realigner | None = None

    def capture_time(self, received: float) -> float:
        return max(received - self.latency, 0)

    def image(self, frame: np.ndarray) -> np.ndarray:
        """A full RGB frame, cropped, shrunk and masked as the view says, with a bumped mount undone."""
        return self._realigned(self.view.prepare(frame))

    def depth(self, metres: np.ndarray) -> np.ndarray:
        """A full depth frame, in the pixels of `image`."""
        return self._realigned(self.view.prepare_depth(metres))

    def _realigned(self, image: np.ndarray) -> np.ndarray:
        return self.realigner(image) if self.realigner else image
