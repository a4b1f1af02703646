"""Compares an image with a reference made from the demonstrations' first images, to find a moved camera or new light.

The reference holds what is the same in all of them: the gripper for a wrist camera, and the room for a fixed one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import CHECK, Bundle, load_arrays
from ami_core.policy.monitor import parallax
from ami_core.sensors.images import View, visible

EDGE_CONTRAST = 0.05
STEADY, MOST_POINTS, FEWEST_POINTS = 0.5, 200, 20
SEARCH = np.repeat([np.radians(8), 0.08], 3)
"""The search's first standard deviations: radians of rotation, then translation in `parallax`'s units."""
ROUNDS, CANDIDATES, KEPT = 12, 400, 24
FOUND, TRIES = 0.5, 3
TABLE = np.array([0, 0.75, 1])
MOVED = 0.012
"""The least mean shift that counts as a moved camera, as a share of the image's height."""
RELIT, RELIT_SHARE = 1.2, 0.85


def edges(image: np.ndarray) -> np.ndarray:
    """(H, W, 2): each edge's doubled angle, of length up to 1. Neither light nor which side is darker changes it."""
    grey = np.log(image[..., :3].max(axis=2).astype(np.float32) + 2)
    x, y = (cv2.Sobel(grey, cv2.CV_32F, *order) / 8 for order in ((1, 0), (0, 1)))
    return np.dstack([x * x - y * y, 2 * x * y]) / (x * x + y * y + EDGE_CONTRAST**2)[..., None]


def summarise(images: np.ndarray) -> np.ndarray:
    """(H, W, 6) from first images (N, H, W, 3): their median, their spread about it, and their mean edges."""
    median = np.median(images, axis=0)
    spread = np.percentile(np.abs(images - median).max(axis=3) / (median.max(axis=2) + 10), 80, axis=0)
    return np.dstack([median, spread, np.mean([edges(image) for image in images], axis=0)]).astype(np.float32)


class Bump(NamedTuple):
    """An estimate of how a camera has moved on its mount."""

    motion: np.ndarray
    """(6,): a rotation vector and a translation, as `parallax.moved` takes them."""
    found: bool
    """Whether the reference's edges are in the image at all."""
    shift: float
    """How far they have moved, as a share of the image's height."""


@dataclass(frozen=True)
class SceneBaseline:
    view: View
    plane: np.ndarray | None
    summary: np.ndarray

    @classmethod
    def of(cls, bundle: Bundle, camera: str) -> "SceneBaseline":
        if not bundle.contract.shape("novelty"):
            raise AmiError(f"{bundle.folder} has no scene monitor and no reference image. Train it with ami again.")
        (summary,) = load_arrays(bundle.folder / CHECK, [f"reference_{camera}"]).values()
        plane = parallax.gripper_plane(bundle.contract.provenance.rig, camera)
        return cls(bundle.spaces.cameras[camera], plane, summary)

    def bump(self, image: np.ndarray) -> Bump:
        """The camera motion that best aligns the reference's edges with the image's, by the cross-entropy method."""
        lens, rng, wanted = self.view.lens, np.random.default_rng(0), self.summary[..., 4:]
        rays = lens.unproject(lens.pixels)
        unmasked = cv2.erode(visible(self.view.mask, lens.width, lens.height)[..., 0], np.ones((5, 5))) > 0
        steady = np.flatnonzero((np.linalg.norm(wanted, axis=2) > STEADY) & unmasked & np.isfinite(rays[..., 0]))
        if len(steady) < FEWEST_POINTS:
            return Bump(np.zeros(6), False, 0.0)
        steady = rng.permutation(steady)[:MOST_POINTS]
        rays, wanted, seen = rays.reshape(-1, 3)[steady], wanted.reshape(-1, 2)[steady], edges(image)
        near, mean, covariance = self._nearness(rays), np.zeros(6), np.diag(SEARCH**2)
        for blur in np.geomspace(lens.height / 24, 0.3, ROUNDS):
            motions = rng.multivariate_normal(mean, covariance, CANDIDATES)
            where = parallax.moved(lens, rays, near, motions).astype(np.float32)
            there = cv2.remap(cv2.GaussianBlur(seen, (0, 0), blur), where, None, cv2.INTER_LINEAR)
            matches = (there * wanted).sum((1, 2)) / np.square(wanted).sum()
            best = motions[matches.argsort()[-KEPT:]]
            mean, covariance = best.mean(0), 1.2 * np.cov(best.T) + 0.15 * covariance
        shift = np.linalg.norm(parallax.moved(lens, rays, near, mean) - lens.project(rays), axis=1).mean() / lens.height
        return Bump(mean, bool(matches.max() > FOUND), float(shift))

    def correction_map(self, bump: Bump) -> np.ndarray | None:
        """The `cv2.remap` map (H, W, 2) that compensates for a bump, or None if it is too small or was not found."""
        if not bump.found or bump.shift < MOVED:
            return None
        lens = self.view.lens
        rays = lens.unproject(lens.pixels).reshape(-1, 3)
        where = parallax.moved(lens, np.nan_to_num(rays), self._nearness(np.nan_to_num(rays)), bump.motion)
        return np.where(np.isnan(rays[:, :1]), -1, where).reshape(lens.height, lens.width, 2).astype(np.float32)

    def undo(self, where: np.ndarray | None, image: np.ndarray) -> np.ndarray:
        """A prepared image, or its depth, as the camera would have seen it from its old place."""
        if where is None:
            return image
        if image.ndim == 2:
            return cv2.remap(image, where, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        moved = cv2.remap(image, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return moved * visible(self.view.mask, self.view.lens.width, self.view.lens.height)

    def changes(self, image: np.ndarray) -> list[str]:
        """The likely causes, as phrases for the user, of an image that is out of distribution."""
        bump, found = self.bump(image), []
        if (where := self.correction_map(bump)) is not None:
            found.append(f"the camera has moved, by {100 * bump.shift:.0f}% of its image")
        usual, spread = self.summary[..., :3], self.summary[..., 3]
        if self.plane is not None:  # A plain table is steady too, so look where the gripper is.
            rays = np.nan_to_num(self.view.lens.unproject(self.view.lens.pixels))
            spread = np.where(rays @ self.plane > 1.2, spread, np.inf)
        still = (spread < 0.08) & (usual.max(axis=2) > 0)
        gains = (self.undo(where, image[..., :3])[still] + 2.0) / (usual[still] + 2)
        if still.any() and (np.abs(np.log(gains)).max(axis=1) > np.log(RELIT)).mean() > RELIT_SHARE:
            red, green, blue = np.median(gains, axis=0)
            found.append(f"the light has changed: red ×{red:.1f}, green ×{green:.1f}, blue ×{blue:.1f}")
        unsure = "" if bump.found else ", or the camera has moved far, or the arm is not at its start"
        return found or [f"the table, the room or an object looks different{unsure}"]

    def _nearness(self, rays: np.ndarray) -> np.ndarray:
        return parallax.nearness(rays, TABLE, 3) if self.plane is None else parallax.nearness(rays, self.plane, 1)


class Realigner:
    """Estimates the bump once, from the first image that shows the reference, and undoes it from then on."""

    def __init__(self, bundle: Bundle, camera: str) -> None:
        self._reference = SceneBaseline.of(bundle, camera)
        self._where: np.ndarray | None = None
        self._tries_left = TRIES
        self.bump: Bump | None = None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self._tries_left and image.ndim == 3 and image.max() > 0:
            self.bump = self._reference.bump(image)
            self._where = self._reference.correction_map(self.bump)
            self._tries_left = 0 if self.bump.found else self._tries_left - 1
        return self._reference.undo(self._where, image)
