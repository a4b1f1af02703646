"""One episode of a policy in lockstep: the deployment's own depth model, policy and executor, judged by physics."""

from typing import NamedTuple

import numpy as np

from ami_core.common import poses
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.control.executor import State
from ami_core.episodes.trials.log import CLIP_RATE
from ami_core.episodes.trials.study import Ending
from ami_core.policy.action_prefix import takeover
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.monitor.baseline import Realigner
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.runner import PolicyRunner
from ami_core.robot.joint_states import StaleData
from ami_sim.cell import CameraFrame, Cell
from ami_sim.controllers.delay import DelayLine
from ami_sim.lockstep import Lockstep

CHUNK_DELAY = 0.02
"""From an image to the executor. It is fixed, so that a result never depends on the machine's load."""
GLANCE_RATE = 20


class Played(NamedTuple):
    ending: Ending
    seconds: float
    note: str
    first_image: np.ndarray
    clip: list[np.ndarray]
    """Of a failure, as the policy saw it."""
    flagged_at: float | None = None
    novelty: float | None = None
    """The monitor's highest score in the first second."""
    jumps: tuple[float, ...] = ()
    """Metres between each chunk and the one before it, where it takes over."""


class Handling(NamedTuple):
    realign: bool = False
    delay: float = 0.0
    """More time for each inference, in which the policy can begin no other."""
    seamless: bool = True


class PolicyRun(Lockstep):
    def __init__(
        self, cell: Cell, seed: int, network: OnnxPolicy, depth: DepthModel | None, handling: Handling
    ) -> None:
        super().__init__(cell, seed)
        self._spaces, self._depth = network.bundle.spaces, depth
        self._policy = PolicyRunner(network, cell.robot, seed=seed, measured=self.executor.measured)
        self._chunks: DelayLine[Chunk] = DelayLine(CHUNK_DELAY + handling.delay)
        self._handling, self._busy_until = handling, -np.inf
        self._realigners = {name: Realigner(network.bundle, name) for name in self._spaces.cameras if handling.realign}
        self._followed: Chunk | None = None
        self._jumps: list[float] = []
        self._scores: list[float] = []
        self._flagged_at: float | None = None
        self._clip: list[np.ndarray] = []
        self._clipped_at = -np.inf
        self._most_fingers = 0

    def play(self, time_limit: float) -> Played:
        cell, spaces = self.cell, self._spaces
        first_image = cell.render(spaces.lead_camera)
        while not cell.succeeded and self.elapsed < time_limit and self.executor.state is not State.FAULTED:
            self.step()
            if shots := cell.frames(spaces.cameras, spaces.sensed_depth):
                self._answer(shots)
            for chunk in self._chunks.take(cell.time):
                self._submit(chunk)
            if cell.due(GLANCE_RATE):
                self._most_fingers = max(self._most_fingers, cell.scene.fingers_on_target(cell.model, cell.data))
        ending = self._ending()
        note = self.executor.detail if ending == "safety stop" else ""
        clip, novelty = [] if cell.succeeded else self._clip, max(self._scores, default=None)
        return Played(
            ending, round(self.elapsed, 2), note, first_image, clip, self._flagged_at, novelty, (*self._jumps,)
        )

    def _submit(self, chunk: Chunk) -> None:
        if self.executor.submit(chunk, self.cell.time):
            if self._followed:
                seam = np.array([takeover(self.cell.time, self.cell.robot)])
                self._jumps.append(poses.distance(self._followed.at(seam)[0], chunk.at(seam)[0]).item())
            self._followed, self._steps_to_tick = chunk, 0  # As the executor node does, it acts at once.

    def _answer(self, shots: list[CameraFrame]) -> None:
        now, spaces = self.cell.time, self._spaces
        for camera, frame, metres in shots:
            view, stamp = spaces.cameras[camera], now - self.cell.robot.cameras[camera].latency
            realigned = self._realigners.get(camera, np.asarray)
            image = realigned(view.prepare(frame))
            self._policy.add_image(camera, stamp, image)
            if metres is not None:
                self._policy.add_depth(camera, stamp, realigned(view.prepare_depth(metres)))
            elif self._depth and camera in spaces.depth_cameras:
                self._policy.add_depth(camera, stamp, self._depth.estimate(image))
            if camera == spaces.lead_camera and int(now * CLIP_RATE) > self._clipped_at:
                self._clip.append(image)
                self._clipped_at = int(now * CLIP_RATE)
        if now >= self._busy_until:
            self._infer(now)

    def _infer(self, now: float) -> None:
        handling, watch = self._handling, self._policy.scene_monitor
        try:
            if inference := self._policy.step(now, CHUNK_DELAY + handling.delay if handling.seamless else None):
                self._chunks.put(now, inference.chunk)
                self._busy_until = now + handling.delay - 1e-6
        except (StaleData, BadChunk):
            pass  # As the policy node does, it sends nothing, and the executor brakes.
        if watch.score is not None and self.elapsed <= 1:
            self._scores.append(round(watch.score, 2))
        if watch.warning and self._flagged_at is None:
            self._flagged_at = round(self.elapsed, 2)

    def _ending(self) -> Ending:
        cell = self.cell
        if cell.succeeded:
            return "success"
        if self.executor.state is State.FAULTED:
            return "safety stop"
        if self._most_fingers < 1 + cell.scene.carried:
            return "missed"
        let_go = cell.scene.carried and cell.scene.fingers_on_target(cell.model, cell.data) < 2
        return "dropped" if let_go else "timed out"
