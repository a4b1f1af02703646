"""The MuJoCo cell as an `Environment`, with the nodes' own preprocessing, depth model and executor, in lockstep."""

from collections import deque
from contextlib import suppress

import numpy as np

from ami_core.common import poses
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.episodes.environment import Environment
from ami_core.episodes.judge import interruption_of
from ami_core.episodes.trials.log import CLIP_RATE, MAX_CLIP_FRAMES
from ami_core.policy.action_prefix import takeover
from ami_core.policy.bundle import Bundle
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.interface import ActionChunk, Observation, PolicySpec
from ami_core.policy.monitor.baseline import Realigner
from ami_core.policy.outcome import OutcomeMonitor
from ami_core.policy.preprocessing import FramePreprocessor
from ami_core.policy.runner import PolicyAdapter
from ami_core.robot.joint_states import StaleData
from ami_sim.cell import CameraFrame, Cell
from ami_sim.controllers.delay import DelayLine
from ami_sim.lockstep import Lockstep
from ami_sim.perturbations import Perturbation
from ami_sim.snapshot import take_snapshot

CHUNK_DELAY = 0.02
"""Seconds from an image to the executor. It is fixed, so that a result never depends on the machine's load."""


class CellEnvironment(Environment):
    """Its conditions are `Perturbation`s. As the policy node does, it sends no chunk on bad input or output.

    Args:
        depth_model: For a policy that takes estimated depth.
        realign_to: A bundle whose reference image is used to undo a bumped camera mount.
        added_delay: More seconds for each inference, during which no other begins.
        use_prefix: Whether observations hold the action prefix.
    """

    def __init__(
        self,
        cell: Cell,
        spec: PolicySpec,
        depth_model: DepthModel | None = None,
        realign_to: Bundle | None = None,
        added_delay: float = 0.0,
        use_prefix: bool = True,
    ) -> None:
        self.cell, self._spec, self._depth_model, self._realign_to = cell, spec, depth_model, realign_to
        self._added_delay, self._use_prefix = added_delay, use_prefix

    def reset(self, seed: int, condition: Perturbation | None = None) -> None:
        cell, bundle = self.cell, self._realign_to
        cell.perturbation = condition or Perturbation()
        self._lockstep = Lockstep(cell, seed)
        self._preprocessors = {
            name: FramePreprocessor(view, cell.robot.camera(name).latency, Realigner(bundle, name) if bundle else None)
            for name, view in self._spec.cameras.items()
        }
        self.first_image = cell.render(self._spec.lead_camera)
        self.snapshots = deque([take_snapshot(cell)], MAX_CLIP_FRAMES)
        """The latest, at `CLIP_RATE`."""
        self.peak_force = 0.0 if cell.robot.signals.wrench else None
        """The highest external force at the wrist so far, in newtons. None if the robot file names no sensor."""
        self.jumps: list[float] = []
        """Metres between each chunk and the one before it, at the moment that it takes over."""
        self.early_scores: list[float] = []
        """The scene monitor's scores in the first second."""
        self.flagged_at: float | None = None
        """Seconds into the episode at which the scene monitor first warned."""
        self._begin_attempt()

    def come_to_rest(self) -> float:
        """As `Lockstep.come_to_rest`. It then waits as long as the task must stay done to count."""
        succeeded_for = self._lockstep.come_to_rest()
        self._lockstep.wait(self.cell.scene.hold_seconds)
        self.time, self.succeeded = self.cell.time, self.cell.succeeded
        return succeeded_for

    def retry(self) -> bool:
        """Begin another attempt in the scene as it is, if the executor allows one."""
        if allowed := self._lockstep.retry():
            self._begin_attempt()
        return allowed

    def observe(self) -> Observation | None:
        if not self._has_new_frames or self.time < self._busy_until:
            return None
        try:
            return self._adapter.observe(self.time, self._chunks.seconds if self._use_prefix else None)
        except StaleData:
            return None

    def apply(self, chunk: ActionChunk) -> None:
        with suppress(BadChunk):
            self._chunks.put(self.time, self._adapter.to_chunk(chunk))
            self._busy_until = self.time + self._added_delay - 1e-6
        if chunk.judgement:
            self.outcome_monitor.add(self.time, chunk.judgement, self._lockstep.executor.holds(self.time))
        monitor, elapsed = self._adapter.scene_monitor, self._lockstep.elapsed
        if monitor.score is not None and elapsed <= 1:
            self.early_scores.append(round(monitor.score, 2))
        if monitor.warning and self.flagged_at is None:
            self.flagged_at = round(elapsed, 2)

    def step(self) -> None:
        self._lockstep.step()
        frames = self.cell.frames(self._spec.cameras, self._spec.sensed_depth)
        self._has_new_frames = bool(frames)
        for frame in frames:
            self._add_frame(frame)
        for chunk in self._chunks.take(self.cell.time):
            self._submit(chunk)
        if self.cell.due(CLIP_RATE):
            self.snapshots.append(take_snapshot(self.cell))
        if self.peak_force is not None:
            force = self._lockstep.executor.load.external(self.cell.time)[:3]
            self.peak_force = max(self.peak_force, float(np.linalg.norm(force)))
        self._read_outcome()

    def _begin_attempt(self) -> None:
        self._adapter = PolicyAdapter(self._spec, self.cell.robot, measured=self._lockstep.executor.measured)
        self._chunks: DelayLine[Chunk] = DelayLine(CHUNK_DELAY + self._added_delay)
        self._followed: Chunk | None = None
        self._has_new_frames, self._busy_until = False, -np.inf
        self.outcome_monitor = OutcomeMonitor(self._spec.judge)
        self._read_outcome()

    def _add_frame(self, frame: CameraFrame) -> None:
        now, camera, preprocessor = self.cell.time, frame.camera, self._preprocessors[frame.camera]
        stamp, image = preprocessor.capture_time(now), preprocessor.image(frame.image)
        self._adapter.add_image(camera, stamp, image)
        if frame.depth is not None:
            self._adapter.add_depth(camera, stamp, preprocessor.depth(frame.depth))
        elif self._depth_model and camera in self._spec.depth_cameras:
            self._adapter.add_depth(camera, stamp, self._depth_model.estimate(image))

    def _submit(self, chunk: Chunk) -> None:
        if self._lockstep.submit(chunk):
            if self._followed:
                seam = np.array([takeover(self.cell.time, self.cell.robot)])
                self.jumps.append(poses.distance(self._followed.at(seam)[0], chunk.at(seam)[0]).item())
            self._followed = chunk

    def _read_outcome(self) -> None:
        executor, self.time, self.succeeded = self._lockstep.executor, self.cell.time, self.cell.succeeded
        self.interruption = interruption_of(executor.state, executor.detail)
