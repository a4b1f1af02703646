"""The landmarks' labels, and corrections that no demonstration shows: what to do if the grasp were a little elsewhere.

A demonstration nears its grasp on target, so a policy never sees how to recover from being off. But while the fingers
are open the policy sees only the landmarks, and geometry says where those would be. So no image has to be made up.
"""

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_tools.data.samples.cache import SampleCache
from ami_tools.training.models.landmarks import GRASP_POINTS, HAND_POINTS, MIRRORED
from ami_tools.training.settings import Settings

MOVED_SHARE = 0.6
DEVIATIONS = (0.025, 0.025, 0.008, 0.15)
"""Of the largest offsets: metres along the grasp's x, y and z, and radians about its z, which is the approach."""
LEVER, CORRECTION_SPEED, LEAST_SECONDS = 0.1, 0.08, 0.2
"""A turn counts as the travel at this many metres. A correction takes these seconds, and more at this speed in m/s."""
TOO_LATE, WAITS_WITHIN = 0.3, 1.2
"""Seconds before the grasp. After the first nothing is moved, and within the second the approach waits to align."""
LEAST_SHARE = 0.9
FAR, NEAR_WEIGHT, LATER_WEIGHT = 0.1, 0.5, 0.35
"""A sample's weight falls by 1 over these last metres of the approach, to the first figure. After it, the second."""
SYMMETRIC_WITHIN = 0.1
"""Images are mirrored only if the hand's own landmarks then move by less than this: the camera sits between them."""
ZOOM_MARGIN, MOST_ZOOM, SURVEYED_SAMPLES = 0.25, 2, 4000


def why_no_landmarks(samples: SampleCache, settings: Settings) -> str | None:
    """Why `landmarks` does not suit these samples and settings, or None if it does."""
    spaces, rig = samples.spaces, samples.provenance.rig
    if spaces.raw or not (rig and spaces.cameras and spaces.lead_camera in rig.camera_mounts):
        return "the first camera is not known to be on the wrist"
    if not spaces.cameras[spaces.lead_camera].calibrated:
        return "the first camera has no calibration"
    usual = spaces.action_space == "relative_pose" and spaces.image_history == 1 and settings.model.normalise == "range"
    if not (usual and set(spaces.states) - {"gravity"} == {"gripper_width"}):
        return "it takes the default states, action_space, image_history and normalise"
    starts = np.unique(samples.episode, return_index=True)[1]
    first = GraspLabels(samples).landmarks(samples.table("grasp")[starts])[:, 0]
    if np.isfinite(first).all(axis=1).mean() < LEAST_SHARE:
        return "the demonstrations do not end holding something that they have grasped"
    if (np.abs(first) <= 1).all(axis=1).mean() < LEAST_SHARE:
        return "the place of the grasp is out of view when the demonstrations begin"
    return None


def require_landmarks(samples: SampleCache, settings: Settings) -> None:
    if reason := why_no_landmarks(samples, settings):
        raise AmiError(f"landmarks cannot be used, because {reason}. Train with --set landmarks=false.")


def draw_offsets(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """(*shape, 4), as in `DEVIATIONS`. Small ones are the commonest."""
    size = rng.random((*shape, 1)) * (rng.random((*shape, 1)) < MOVED_SHARE)
    return size * rng.normal(0, DEVIATIONS, (*shape, 4))


class GraspLabels:
    def __init__(self, samples: SampleCache) -> None:
        spaces, rig = samples.spaces, samples.provenance.rig
        assert rig is not None
        self._samples, self._lens = samples, spaces.cameras[spaces.lead_camera].lens
        self._tcp_in_camera = poses.relative(rig.camera_mounts[spaces.lead_camera].matrix(), rig.tcp.matrix())
        self._column, spread = spaces.width_column, samples.table("state").spread()
        self._open_above = (0.9 * spread.high + 0.1 * spread.low)[self._column]
        hand = self.landmarks(poses.encode(np.eye(4)[None]))[0]
        self._is_symmetric = bool(np.abs(hand[list(MIRRORED)] * (-1, 1) - hand).max() < SYMMETRIC_WITHIN)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """How often to draw each sample. Finding the object from afar is the hardest to learn, and carrying it easy."""
        grasp = self._samples.table("grasp")[rows]
        distance = np.minimum(np.linalg.norm(grasp[:, :3], axis=1) / FAR, 1)
        return np.where(grasp[:, 9] > 0, NEAR_WEIGHT + distance, LATER_WEIGHT)

    def widest_zoom(self) -> float:
        """The zoom that keeps the grasp and the fingertips in view on the way there, with a margin."""
        rows = np.random.default_rng(0).integers(len(self._samples), size=SURVEYED_SAMPLES)
        grasp = self._samples.table("grasp")[rows]
        points = np.delete(self.landmarks(grasp[grasp[:, 9] > 0]), np.s_[1 : len(GRASP_POINTS)], axis=1)
        reach = np.quantile(np.abs(np.nan_to_num(points, nan=1)).max(axis=(1, 2)), 0.99)
        return float(np.clip(1 / (reach + ZOOM_MARGIN), 1, MOST_ZOOM))

    def landmarks(self, grasp: np.ndarray) -> np.ndarray:
        """(B, landmarks, 2) from −1 to 1, for rows of `Samples.grasp`. A point far out of view is NaN."""
        frames = (self._tcp_in_camera @ poses.decode(grasp[:, :9]), np.tile(self._tcp_in_camera, (len(grasp), 1, 1)))
        pairs = zip(frames, (GRASP_POINTS, HAND_POINTS), strict=True)
        rays = np.hstack([points @ frame[:, :3, :3].swapaxes(1, 2) + frame[:, None, :3, 3] for frame, points in pairs])
        places = 2 * self._lens.project(rays) / (self._lens.width - 1, self._lens.height - 1) - 1
        return np.where((np.abs(places).max(-1, keepdims=True) < 2) & (rays[..., 2:] > 0), places, np.nan)

    def labels(self, rows: np.ndarray, batch: dict[str, np.ndarray], offsets: np.ndarray) -> dict[str, np.ndarray]:
        """The true `landmarks`, their `landmark_shift` for a grasp moved by `offsets`, and the `actions` for that."""
        grasp = self._samples.table("grasp")[rows]
        landmarks, actions = self.landmarks(grasp), batch["actions"].copy()
        approaching = np.isfinite(landmarks).all(axis=(1, 2)) & (batch["state"][:, self._column] > self._open_above)
        approaching &= grasp[:, 9] > TOO_LATE
        shift = np.zeros_like(landmarks)
        if len(some := np.flatnonzero(approaching & offsets.any(1))):
            pose, times = poses.decode(grasp[some, :9]), self._samples.spaces.action_offsets
            moved = _moves(pose, offsets[some], np.ones((len(some), 1)))[:, 0] @ pose
            shift[some] = np.nan_to_num(self.landmarks(poses.encode(moved)) - landmarks[some])
            actions[some] = corrected(actions[some], times, pose, grasp[some, 9], offsets[some])
        return {
            "landmarks": landmarks.astype(np.float32),
            "landmark_shift": shift.astype(np.float32),
            "actions": actions,
            "may_mirror": approaching & self._is_symmetric,
        }


def corrected(
    actions: np.ndarray, times: np.ndarray, grasp: np.ndarray, until: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Chunks (B, horizon, 10) that ease over to the demonstrated path to a moved grasp, and close only once there."""
    travel = np.maximum(np.linalg.norm(offsets[:, :3], axis=1), LEVER * np.abs(offsets[:, 3]))[:, None]
    share = np.minimum(times / (LEAST_SECONDS + travel / CORRECTION_SPEED), 1)
    delay = travel / CORRECTION_SPEED * np.clip(2 - until[:, None] / WAITS_WITHIN, 0, 1)
    steps = np.maximum(times - delay, 0) / times[1]
    weights = np.maximum(1 - np.abs(steps[..., None] - np.arange(len(times))), 0)
    delayed, eased = weights @ actions, (share + share**2 * (3 - 2 * share)) / 2
    delayed[..., :9] = poses.encode(_moves(grasp, offsets, eased) @ poses.decode(delayed[..., :9]))
    return delayed


def _moves(grasp: np.ndarray, offsets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(B, N, 4, 4): these shares (B, N) of each offset, as motions in the present TCP's frame."""
    parts = (offsets[:, None] * shares[..., None]).reshape(-1, 4)
    own = poses.from_rotation_vector(parts[:, :3], parts[:, 3:] * (0, 0, 1)).reshape(*shares.shape, 4, 4)
    return grasp[:, None] @ own @ poses.invert(grasp)[:, None]
