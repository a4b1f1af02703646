"""One episode of a policy in lockstep: the deployment's own depth model, policy and executor, judged by physics."""

from typing import NamedTuple

import numpy as np

from ami_core.chunks import BadChunk, Chunk
from ami_core.depth.model import DepthModel
from ami_core.inference import Network
from ami_core.joint_states import StaleData
from ami_core.motion.executor import State
from ami_core.policy import Policy
from ami_core.trials.log import CLIP_RATE
from ami_core.trials.study import Ending
from ami_sim.cell import Cell, Shot
from ami_sim.delay import DelayLine
from ami_sim.lockstep import Lockstep

CHUNK_DELAY = 0.02
"""From a picture to the executor. It is fixed, so that a result never depends on the machine's load."""
GLANCE_RATE = 20


class Played(NamedTuple):
    ending: Ending
    seconds: float
    note: str
    first_picture: np.ndarray
    clip: list[np.ndarray]
    """Of a failure, as the policy saw it."""


class PolicyRun(Lockstep):
    def __init__(self, cell: Cell, seed: int, network: Network, depth: DepthModel | None) -> None:
        super().__init__(cell, seed)
        self._spaces, self._depth = network.bundle.spaces, depth
        self._policy = Policy(network, cell.robot, seed=seed, measured=self.executor.measured)
        self._chunks: DelayLine[Chunk] = DelayLine(CHUNK_DELAY)
        self._clip: list[np.ndarray] = []
        self._clipped_at = -np.inf
        self._most_fingers = 0

    def play(self, time_limit: float) -> Played:
        cell, spaces = self.cell, self._spaces
        first_picture = cell.render(spaces.lead_camera)
        while not cell.succeeded and self.elapsed < time_limit and self.executor.state is not State.FAULTED:
            self.step()
            if shots := cell.frames(spaces.cameras, spaces.sensed_depth):
                self._answer(shots)
            for chunk in self._chunks.take(cell.time):
                self.executor.submit(chunk, cell.time)
            if cell.due(GLANCE_RATE):
                self._most_fingers = max(self._most_fingers, cell.scene.fingers_on_target(cell.model, cell.data))
        ending = self._ending()
        note = self.executor.detail if ending == "safety stop" else ""
        return Played(ending, round(self.elapsed, 2), note, first_picture, [] if cell.succeeded else self._clip)

    def _answer(self, shots: list[Shot]) -> None:
        now, spaces = self.cell.time, self._spaces
        for camera, frame, metres in shots:
            view, stamp = spaces.cameras[camera], now - self.cell.robot.cameras[camera].latency
            picture = view.prepare(frame)
            self._policy.add_picture(camera, stamp, picture)
            if metres is not None:
                self._policy.add_depth(camera, stamp, view.prepare_depth(metres))
            elif self._depth and camera in spaces.depth_cameras:
                self._policy.add_depth(camera, stamp, self._depth.estimate(picture))
            if camera == spaces.lead_camera and int(now * CLIP_RATE) > self._clipped_at:
                self._clip.append(picture)
                self._clipped_at = int(now * CLIP_RATE)
        try:
            if inference := self._policy.step(now):
                self._chunks.put(now, inference.chunk)
        except (StaleData, BadChunk):
            pass  # As the policy node does, it sends nothing, and the executor brakes.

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
