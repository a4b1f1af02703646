"""All that is shown of one episode, whatever its format. The page and Rerun both draw from this."""

from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.recording.reader import read_messages
from ami_core.robot import Robot, load_robot
from ami_core.robot.kinematics import Kinematics
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.formats.rollouts import RolloutEpisode
from ami_tools.data.inspection.view.plots import Plot, load_plots, motion_plots, vector_plots
from ami_tools.data.storage.diagnostics import Event
from ami_tools.data.storage.rollout import OBSERVED, recorded_chunks

LOOK_AHEAD = np.linspace(0, 1.5, 16)
"""Offsets (s) of the motion that stands for a demonstration's chunk, as training's samples do."""
MAX_FLANGE_ERROR = 0.03
"""Metres. Nominal kinematics fit a calibrated arm to within this, and another model of arm does not."""
CHUNK_COLOUR = (0, 255, 170)
NEAR = 0.01
"""Metres in front of a camera, nearer than which nothing is drawn."""
NO_STOP = "No stop was recorded: the roll-out goes on in the next file, or a node was ended."


@dataclass(frozen=True)
class Playback:
    """Times are in seconds, on the episode's clock."""

    episode: Episode
    spans: list[tuple[float, float]]
    """The start and end of each stretch of time that holds data."""
    plots: list[Plot]
    arm: tuple[Robot, Kinematics] | None = None
    """The arm that the episode's joints move, if it is known."""
    commanded: Signal | None = None
    """The commanded TCP poses, encoded as the `tcp` signal is."""
    chunks: list[Chunk] | None = None
    """The policy's, in order. A demonstration has None."""
    events: list[Event] = field(default_factory=list)
    stop: Event | None = None
    """When and why a roll-out ended."""

    @property
    def title(self) -> str:
        return Path(self.episode.name).name

    @property
    def details(self) -> str:
        episode, seconds = self.episode, float(np.diff(self.spans).sum())
        seed = "" if episode.seed is None else f"seed {episode.seed}"
        parts = (episode.outcome, f"{seconds:.1f} s", f"{len(episode.times)} frames", episode.task, seed)
        return " · ".join(filter(None, parts))

    def caption(self, camera: str) -> str:
        is_observed = self.chunks is not None and camera.endswith(OBSERVED)
        return f"{camera.removesuffix(OBSERVED)}, as the policy saw it" if is_observed else camera

    def fingertips(self, time: float) -> np.ndarray:
        """(2, N, 3): each fingertip's path in the base frame (m), along the chunk in force. Without one, N is 0."""
        if self.chunks is None and self.episode.has_arm:
            times = time + LOOK_AHEAD
            tcp, widths = self.episode.tcp_at(times), self.episode.signals["commanded_width"].at(times)[:, 0]
        else:
            chunks = self.chunks or []
            newest = bisect_right(chunks, time + timeline.EPSILON, key=lambda chunk: chunk.stamp) - 1
            if newest < 0 or chunks[newest].times[-1] < time:
                return np.empty((2, 0, 3))
            tcp, widths = chunks[newest].poses, chunks[newest].widths
        return tcp[:, :3, 3] + np.multiply.outer([-0.5, 0.5], widths[:, None] * tcp[:, :3, 0])

    def camera_in_tcp(self, camera: str) -> np.ndarray | None:
        """(4, 4): a calibrated camera's optical frame in the TCP's. The pose of a fixed camera is not known."""
        rig = self.episode.rig
        if not (rig and self.episode.has_arm and self.episode.frames[camera].view.calibrated):
            return None
        mount = rig.camera_mounts.get(camera) or rig.camera_mounts.get(camera.removesuffix(OBSERVED))
        return poses.relative(rig.tcp.matrix(), mount.matrix()) if mount else None

    def chunk_pixels(self, camera: str, time: float, height: int) -> list[np.ndarray]:
        """The `fingertips` as paths (N, 2) in the frame that was captured at `time`, resized to `height` rows."""
        if (mount := self.camera_in_tcp(camera)) is None:
            return []
        lens, pose = self.episode.frames[camera].view.lens, self.episode.tcp_at(np.array([time]))[0] @ mount
        paths = []
        for rays in (self.fingertips(time) - pose[:3, 3]) @ pose[:3, :3]:
            if len(ahead := rays[rays[:, 2] > NEAR]):
                pixels = (lens.project(ahead) + 0.5) / lens.height
                paths.append(height * pixels[(np.abs(pixels) < 4).all(axis=1)])
        return [path for path in paths if len(path)]


def playback_of(episode: Episode, robot: Robot | None, is_recording: bool) -> Playback:
    """`robot` is the one that made a demonstration, if the user names it. `is_recording` means ami's own format."""
    if isinstance(episode, RolloutEpisode):
        return _of_rollout(episode)
    if not episode.has_arm:
        return Playback(episode, episode.runs(), vector_plots(episode))
    arm = _fitting_arm(episode, robot or load_robot())
    commanded = _commanded_poses(Path(episode.name), arm[1] if arm else None) if is_recording else None
    start = episode.lead_signal.times[0]
    plots = motion_plots(episode, commanded, start) + load_plots(episode, robot, start)
    return Playback(episode, episode.runs(), plots, arm, commanded)


def _of_rollout(episode: RolloutEpisode) -> Playback:
    rollout, commanded = episode.rollout, None
    if joints := rollout.commanded_joints():
        commanded = Signal(joints.times, poses.encode(rollout.kinematics.forward(joints.rows)))
    events, (started, stop) = rollout.diagnostics.events(), rollout.diagnostics.run()
    # A camera or a driver that falls silent is a cause of failure, so no one stream sets the extent.
    streams = [episode.lead_signal.times, *(frames.times for frames in episode.frames.values())]
    times = np.unique(np.concatenate([*streams, [event.time for event in events]]))
    spans = timeline.between(timeline.holes_in(times, timeline.MAX_GAP), times[0], times[-1])
    if stop is None:
        stop = Event(times[-1], "warning", NO_STOP)
    else:
        stop = stop._replace(text=_cause(stop, rollout.ran.ending))
    robot, start = rollout.ran.robot, times[0] if started is None else started
    plots = motion_plots(episode, commanded, start) + load_plots(episode, robot, start)
    return Playback(episode, spans, plots, (robot, rollout.kinematics), commanded, rollout.chunks(), events, stop)


def _cause(stop: Event, ending: str | None) -> str:
    """The executor knows why it faulted, but of a simulator's verdict it hears only that it should stop."""
    if stop.level == "error":
        return f"Safety stop: {stop.text.rstrip('.')}."
    return f"Ended by the simulator: {ending}." if ending else f"Ended: {stop.text.rstrip('.')}."


def _fitting_arm(episode: Episode, robot: Robot) -> tuple[Robot, Kinematics] | None:
    """The robot and its kinematics, if the episode's joints put its flange where the episode's poses have it."""
    if robot.arm.urdf_topic or episode.rig is None or episode.joint_names != robot.arm.joints:
        return None
    kinematics, joints = Kinematics(robot.arm), episode.signals["joints"]
    flange = kinematics.forward(joints.rows[0]) @ poses.invert(robot.arm.tcp.matrix())
    recorded = episode.tcp_at(joints.times[:1])[0] @ poses.invert(episode.rig.tcp.matrix())
    return (robot, kinematics) if poses.distance(flange, recorded) < MAX_FLANGE_ERROR else None


def _commanded_poses(path: Path, kinematics: Kinematics | None) -> Signal | None:
    """The first step of each chunk that the operator or the scripted expert sent."""
    metadata, messages = read_messages(path)
    chunks = recorded_chunks(metadata, messages, kinematics)
    firsts = [(chunk.times[0], poses.encode(chunk.poses[0])) for chunk in chunks]
    return Signal.of(firsts, "commands", path).sorted() if firsts else None
