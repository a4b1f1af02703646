"""Turns an episode into training samples, with the same preprocessing that runs on the robot."""

from dataclasses import dataclass

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.spaces import Spaces, nearest
from ami_core.sensors.depth.channel import BadDepth
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.grasp import last_grasp

IDLE_TRAVEL, IDLE_TURN = 0.002, 0.01
"""Metres and radians. The idle lead-in ends once the TCP or the gripper has moved this far."""
IDLE_SHARE = 0.01
"""The same threshold for raw vectors, as a fraction of the action's largest distance from its start."""
MAX_MISMATCH = 0.15
"""Seconds. A sample is left out if a frame or a state that it needs is further than this from the wanted time."""


@dataclass(frozen=True)
class Samples:
    """One row for each usable frame of the lead camera."""

    times: np.ndarray
    frames: dict[str, np.ndarray]
    """Per camera, (N, image_history) indices into the episode's frames."""
    state: np.ndarray
    actions: np.ndarray
    """(N, horizon, A). Past the episode's end they hold its last pose, which teaches the policy to stop."""
    imitate: np.ndarray
    """(N, horizon): the loss mask. It is false from the first step that was not demonstrated or lies in a hole."""
    grasp: np.ndarray
    """(N, 10): the pose of the grasp that the episode keeps, relative to the present TCP, and the seconds until it.
    It is NaN if there is none."""


CameraImages = dict[str, tuple[np.ndarray, np.ndarray]]
"""By camera, the result of `images_of`."""


def load_samples(episode: Episode, spaces: Spaces, model: DepthModel | None) -> tuple[Samples, CameraImages]:
    """An episode's samples and their images. An unreadable frame costs only the samples that need it."""
    complete = sample_episode(episode, spaces)

    def load(readable: Episode) -> tuple[Samples, CameraImages]:
        samples = complete if readable is episode else sample_episode(readable, spaces)
        return samples, {camera: images_of(readable, samples, spaces, camera, model) for camera in spaces.cameras}

    return episode.skipping_unreadable_frames(load, spaces.cameras)[0]


def sample_episode(episode: Episode, spaces: Spaces) -> Samples:
    _require_fit(episode, spaces)
    if spaces.raw:
        episode = episode.with_columns(spaces.raw.columns, "the policy")
    times = episode.frames[spaces.lead_camera].times if spaces.cameras else episode.lead_signal.times
    times = times[first_moving_frame(episode, times) :]
    usable = episode.demonstrated_at(times) & _is_near(episode.lead_signal.times, times)
    holes = episode.holes(spaces.sensors)
    # The state's history may reach back before the episode, as it does on the robot, but not into a hole.
    oldest = np.maximum(times + spaces.state_offsets[0], np.minimum(times, episode.lead_signal.times[0]))
    usable &= timeline.next_hole(holes, oldest) + timeline.EPSILON >= times
    for camera in spaces.cameras:
        seen = np.maximum(times[:, None] + spaces.image_offsets, times[0])
        usable &= _is_near(episode.frames[camera].times, seen).all(axis=1)
        if camera in spaces.sensed_depth:
            needed = nearest(episode.frames[camera].times, times[:, None] + spaces.image_offsets)
            usable &= np.isin(needed, list(episode.frames[camera].depths)).all(axis=1)
    for name in spaces.sensors:
        usable &= _is_near(episode.signals[name].times, times)
    if not len(times := times[usable]):
        raise AmiError(f"{episode.name} holds no demonstrated motion with images of it. See: ami data check")

    past, future = times[:, None] + spaces.state_offsets, times[:, None] + spaces.action_offsets
    cuts = timeline.next_hole(holes, times)[:, None]
    recorded, future = future <= cuts + timeline.EPSILON, np.minimum(future, cuts + timeline.EPSILON)
    shown = episode.demonstrated_at(future)
    # A step is reached by the motion before it, so it counts if all of that was demonstrated.
    imitate = np.logical_and.accumulate(np.column_stack([shown[:, 0], shown[:, :-1]]), axis=1) & recorded
    if spaces.raw:  # Not interpolated: a column may be an angle that wraps, or a switch.
        history = episode.signals["state"].latest_at(past)
        state = spaces.raw.state(history)
        actions = episode.signals["action"].latest_at(future) - spaces.raw.origin(history)
    else:
        motion = episode.motion_at(past, "width")
        state = spaces.state(motion.named())
        actions = spaces.actions(motion.tcp[:, -1], episode.motion_at(future, "commanded_width"))
    if not (np.isfinite(state).all() and np.isfinite(actions).all()):
        raise AmiError(f"{episode.name} holds NaN or infinity. Remove it.")
    frames = {c: nearest(episode.frames[c].times, times[:, None] + spaces.image_offsets) for c in spaces.cameras}
    return Samples(times, frames, state, actions.astype(np.float32), imitate, _grasp_from(episode, times))


def _grasp_from(episode: Episode, times: np.ndarray) -> np.ndarray:
    if not ((grasp := last_grasp(episode)) and grasp.is_kept):
        return np.full((len(times), 10), np.nan, np.float32)
    relative = poses.relative(episode.tcp_at(times), episode.tcp_at(np.array([grasp.closes])))
    return np.column_stack([poses.encode(relative), grasp.closes - times]).astype(np.float32)


def images_of(
    episode: Episode, samples: Samples, spaces: Spaces, camera: str, model: DepthModel | None
) -> tuple[np.ndarray, np.ndarray]:
    """The prepared images that the samples use, and each sample's indices into them."""
    used, indices = np.unique(samples.frames[camera], return_inverse=True)
    frames, view, prepared = episode.frames[camera], spaces.cameras[camera], []
    for index, frame in zip(used.tolist(), frames.read(used.tolist()), strict=True):
        image = view.prepare(frame)
        if camera in spaces.depth_cameras:
            depth = model.estimate(image) if model else view.prepare_depth(frames.depth(index))
            try:
                image = spaces.with_depth(camera, image, depth)
            except BadDepth as error:
                raise AmiError(f"{episode.name}: the depth of frame {index} is unusable: {error}.") from None
        prepared.append(image)
    return np.stack(prepared), indices.reshape(samples.frames[camera].shape)


def first_moving_frame(episode: Episode, times: np.ndarray) -> int:
    """The index in `times` at which the idle lead-in ends. A policy trained on the lead-in would learn to wait."""
    if episode.has_arm:
        tcp, widths = episode.tcp_at(times), episode.signals["commanded_width"].at(times)[:, 0]
        still = (poses.distance(tcp[0], tcp) <= IDLE_TRAVEL) & (poses.angle(tcp[0], tcp) <= IDLE_TURN)
        still &= np.abs(widths - widths[0]) <= IDLE_TRAVEL
    else:
        rows = episode.signals.get("action", episode.lead_signal).latest_at(times)
        travel = np.linalg.norm(rows - rows[0], axis=1)
        still = travel <= IDLE_SHARE * travel.max()
    if still.all():
        raise AmiError(f"{episode.name} shows no motion. Record it again, or remove it.")
    return max(int(still.argmin()) - 1, 0)


def _is_near(known: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.abs(known[nearest(known, times)] - times) <= MAX_MISMATCH


def _require_fit(episode: Episode, spaces: Spaces) -> None:
    for camera, view in spaces.cameras.items():
        if camera not in episode.frames:
            raise AmiError(f"{episode.name} has no camera '{camera}', only: {', '.join(episode.frames) or 'none'}.")
        if episode.frames[camera].view.calibrated:
            view.require_lens(f"{camera}' of '{episode.name}", episode.frames[camera].view.lens)
        if camera in spaces.sensed_depth and not episode.frames[camera].depths:
            raise AmiError(
                f"{episode.name} holds no measured depth of camera '{camera}'. Record it with a depth camera."
            )
    if missing := [name for name in spaces.sensors if name not in episode.signals]:
        raise AmiError(f"{episode.name} holds no {missing[0]}. Record it with signals.{missing[0]} in the robot file.")
    sizes = [episode.signals[name].rows.shape[1] for name in ("state", "action") if name in episode.signals]
    if sizes != ([spaces.raw.state_size, spaces.raw.action_size] if spaces.raw else []):
        raise AmiError(f"{episode.name} has other states and actions than the policy. Leave it out, or see --map.")
    if spaces.joints and spaces.joints != episode.joint_names:
        raise AmiError(f"{episode.name} is of an arm with other joints than {', '.join(spaces.joints)}. Leave it out.")
