"""The streaming side of a policy: images and joint states in, time-stamped chunks out. Time is an argument."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.policy.action_prefix import ActionPrefix
from ami_core.policy.interface import ActionChunk, Observation, Policy, PolicySpec
from ami_core.policy.monitor.scene_monitor import SceneMonitor
from ami_core.policy.spaces import Motion, nearest
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.depth.channel import BadDepth
from ami_core.sensors.depth.pairing import DepthPairing

BLACK_LEVEL = 4
FROZEN_TRAVEL, FROZEN_TURN = 0.005, 0.02
"""A wrist camera that moves this far, in metres or radians, cannot give the very same image."""


class Frame(NamedTuple):
    stamp: float
    image: np.ndarray
    unchanged_since: float


class Inference(NamedTuple):
    """One run of the policy: the executor's chunk, the policy's input and output, and the TCP pose (4, 4) then."""

    chunk: Chunk
    observation: Observation
    output: ActionChunk
    tcp: np.ndarray


class PolicyAdapter:
    """Turns a robot's streams into observations for a policy of this spec, and its outputs into the executor's chunks.

    `speed` below 1 stretches time for the arm and the gripper together, and the history with them.
    """

    def __init__(self, spec: PolicySpec, robot: Robot, speed: float = 1.0, measured: JointStates | None = None) -> None:
        self.measured = measured or JointStates(robot)
        self._spec, self._robot, self._speed = spec, robot, speed
        self._kinematics = Kinematics(robot.arm)
        self._frames: dict[str, deque[Frame]] = {name: deque() for name in self._spec.cameras}
        self._pairings = {name: DepthPairing() for name in self._spec.depth_cameras}
        self._bad_depth: dict[str, BadDepth] = {}
        self._observed_at, self._tcp = -np.inf, np.eye(4)
        self._prefix = ActionPrefix(spec, robot, self.measured, self._kinematics, speed)
        self.scene_monitor = SceneMonitor(list(self._frames))
        self._slowest_camera = max(robot.camera(name).latency for name in self._frames)

    def add_image(self, camera: str, stamp: float, image: np.ndarray) -> None:
        """Add an image from `View.prepare`, with its capture time in seconds."""
        lens = self._spec.cameras[camera].lens
        if image.shape != (lens.height, lens.width, 3):
            raise AmiError(
                f"camera '{camera}' sends {image.shape[1]}×{image.shape[0]} images, and the bundle takes "
                f"{lens.width}×{lens.height}. Run the camera node with the same bundle."
            )
        (self._pair if camera in self._pairings else self._add_frame)(camera, stamp, image)

    def add_depth(self, camera: str, stamp: float, depth: np.ndarray) -> None:
        """Add a depth image (H, W) of the prepared size, before or after the colour image with the same stamp."""
        self._pair(camera, stamp, depth)

    def _pair(self, camera: str, stamp: float, half: np.ndarray) -> None:
        if pair := self._pairings[camera].add(stamp, half):
            try:
                self._add_frame(camera, stamp, self._spec.with_depth(camera, *pair))
                self._bad_depth.pop(camera, None)
            except BadDepth as error:
                self._bad_depth[camera] = error

    def _add_frame(self, camera: str, stamp: float, image: np.ndarray) -> None:
        frames = self._frames[camera]
        if frames and stamp < frames[-1].stamp:  # The clock jumped back.
            frames.clear()
            self._observed_at = -np.inf
        same = bool(frames) and np.array_equal(image[..., :3], frames[-1].image[..., :3])
        frames.append(Frame(stamp, image, frames[-1].unchanged_since if same else stamp))
        keep = self._slowest_camera + 0.25 - self._spec.image_offsets[0] / self._speed
        while stamp - frames[0].stamp > keep or len(frames) > 1000:
            frames.popleft()

    def observe(self, now: float, delay: float | None = 0.0) -> Observation | None:
        """The observation at the newest frames, or None if none is due yet. Raises `StaleData` on bad input.

        `delay` is the seconds until its chunk will reach the executor. The actions that the arm executes until then
        are the observation's prefix. With None it has no prefix.
        """
        self.require_fresh(now)
        spec, stamp = self._spec, self._newest_common_time()
        if stamp < self._observed_at + 0.9 / spec.rate or stamp == -np.inf:
            return None
        past = Motion.measured(self.measured, self._kinematics, stamp + spec.state_offsets / self._speed)
        self._observed_at, self._tcp = stamp, past.tcp[-1]
        images = {camera: self._history(camera, stamp) for camera in spec.cameras}
        state = {name: values for name, values in past.named().items() if name in spec.state_shapes}
        return Observation(images, state, None if delay is None else self._prefix.prefix(stamp, now + delay))

    def to_chunk(self, output: ActionChunk) -> Chunk:
        """The output for the last observation, as time-stamped poses in the base frame. Raises `BadChunk` on NaN."""
        if output.novelty is not None:
            self.scene_monitor.add(output.novelty)
        chunk = self._spec.chunk(output.actions, self._observed_at, self._tcp, self._speed, self._kinematics)
        chunk.require_finite()
        self._prefix.last = chunk
        return replace(chunk, widths=self._spec.commanded_widths(chunk.widths, self._robot.gripper))

    def forget_chunk(self) -> None:
        """Call it while the chunks are not executed. The next one then does not continue a grasp that nothing makes."""
        self._prefix.last = None

    def require_fresh(self, now: float) -> None:
        """Raise `StaleData` if an input is missing or late, or if a camera's images are black or frozen."""
        self.measured.newest(now)
        for name in self._spec.sensors:
            self.measured.sensors[name].newest(now, self._robot.limits.joint_state_timeout)
        for camera, frames in self._frames.items():
            self._require_depth(camera, now)
            if not frames:
                raise StaleData(f"no images have arrived from camera '{camera}'. Check its node and its cable.")
            stamp, image, since = frames[-1]
            late = now - stamp - self._robot.camera(camera).latency
            if abs(late) > self._robot.limits.image_timeout:
                when = "late" if late > 0 else "early"
                raise StaleData(f"camera '{camera}' is {abs(late):.2f} s {when}. Check its node and the clocks.")
            if image[..., :3].max() <= BLACK_LEVEL:
                raise StaleData(f"camera '{camera}' gives black images. Check its power, cable and lens cap.")
            if since < stamp:
                before, after = self._kinematics.forward(self.measured.arm.at(np.array([since, stamp])))
                moved = poses.distance(before, after) > FROZEN_TRAVEL or poses.angle(before, after) > FROZEN_TURN
                if moved and stamp - since > 0.08:  # A GoPro may repeat a single frame.
                    raise StaleData(f"camera '{camera}' is frozen: the arm moved and the image did not. Restart it.")

    def _require_depth(self, camera: str, now: float) -> None:
        if camera in self._bad_depth:
            raise StaleData(f"the depth of camera '{camera}' is unusable: {self._bad_depth[camera]}. Check its view.")
        if camera in self._pairings:
            oldest = now - self._robot.camera(camera).latency - self._robot.limits.image_timeout
            paired = self._frames[camera][-1].stamp if self._frames[camera] else -np.inf
            if paired < oldest <= self._pairings[camera].newest_image:
                raise StaleData(
                    f"the depth of camera '{camera}' is late or missing. Check its source, or use a smaller model."
                )

    def _newest_common_time(self) -> float:
        """The lead camera's newest capture time for which every camera's nearest frame has arrived."""
        covered = min(frames[-1].stamp + 0.5 / self._robot.camera(name).rate for name, frames in self._frames.items())
        return max((f.stamp for f in self._frames[self._spec.lead_camera] if f.stamp <= covered), default=-np.inf)

    def _history(self, camera: str, stamp: float) -> np.ndarray:
        frames = self._frames[camera]
        wanted = stamp + self._spec.image_offsets / self._speed
        return np.stack([frames[i].image for i in nearest(np.array([f.stamp for f in frames]), wanted)])


class PolicyRunner(PolicyAdapter):
    """Runs a policy on a robot's streams, for one episode."""

    def __init__(
        self, policy: Policy, robot: Robot, speed: float = 1.0, seed: int = 0, measured: JointStates | None = None
    ) -> None:
        super().__init__(policy.spec, robot, speed, measured)
        self._policy = policy
        policy.reset(seed)

    def step(self, now: float, delay: float | None = 0.0) -> Inference | None:
        """Run the policy if `observe` gives an observation."""
        if (observation := self.observe(now, delay)) is None:
            return None
        output = self._policy.infer(observation)
        return Inference(self.to_chunk(output), observation, output, self._tcp)
