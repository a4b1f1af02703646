"""Fits the equidistant model to views of a board.

OpenCV's own fit cannot take a corner past 90°, and can end far off without an error, so this one
minimises the same pixel errors through `Lens.project`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from ami_core.common.errors import AmiError
from ami_core.sensors.intrinsics import Lens
from ami_tools.calibration.board import Board, Sighting, board_pose, reprojection_errors, rms, to_poses, to_vector

MIN_VIEWS, MAX_VIEWS, MAX_IMAGES = 8, 40, 2000
DISTINCT = 0.02
"""Two views are one unless the board's outline differs by this share of the image's height."""
MIN_TILT = np.radians(20)
MAX_RMS_SHARE = 0.001
"""The largest RMS error, as a share of the image's height: about 1 px at 1080p."""
MAX_FOCAL_ERROR = 0.01
LENS_TERMS = 8


@dataclass(frozen=True)
class Fit:
    lens: Lens
    sightings: list[Sighting]
    errors: list[np.ndarray]
    widest_angle: float
    """The largest angle between a corner and the optical axis. Beyond it the model extrapolates."""

    @property
    def rms(self) -> float:
        return rms(np.concatenate(self.errors))


def calibrate_fisheye(images: Iterable[np.ndarray], board: Board) -> Fit:
    sightings, (height, width) = _distinct_views(images, board)
    fit, focal_error = _fit(sightings, width, height)
    typical = np.median([rms(errors) for errors in fit.errors])
    sharp = [view for view, errors in zip(sightings, fit.errors, strict=True) if rms(errors) < max(3 * typical, 0.5)]
    if MIN_VIEWS <= len(sharp) < len(sightings):
        fit, focal_error = _fit(sharp, width, height)
    if not fit.rms <= max(MAX_RMS_SHARE * height, 0.5):
        raise AmiError(
            f"the fit failed: it misses the corners by {fit.rms:.2f} px RMS, so nothing was written. Use a flat board, "
            "sharp images and one lens setting, with stabilisation off."
        )
    normals = np.array([board_pose(view, fit.lens)[:3, 2] for view in fit.sightings])
    if np.abs(normals @ normals.T).min() > np.cos(MIN_TILT) or not focal_error <= MAX_FOCAL_ERROR:
        raise AmiError(
            "the views are too similar to fix the focal length, so nothing was written. Tilt the board by 30° or "
            "more each way, and take it to the image's edges."
        )
    return fit


def _distinct_views(images: Iterable[np.ndarray], board: Board) -> tuple[list[Sighting], tuple[int, ...]]:
    sightings: list[Sighting] = []
    outlines: list[np.ndarray] = []
    shape: tuple[int, ...] = ()
    count = found = 0
    for count, image in enumerate(images, 1):
        if count > MAX_IMAGES:
            raise AmiError(f"there are over {MAX_IMAGES} images. Give a shorter video; a minute is plenty.")
        if image.shape[:2] != (shape := shape or image.shape[:2]):
            raise AmiError(f"image {count} is not {shape[1]}×{shape[0]}, as the first is. Use images of one size.")
        if (sighting := board.find(image)) is None:
            continue
        found += 1
        diagonals = sighting.pixels @ [[1, 0, 0.7, 0.7], [0, 1, 0.7, -0.7]]
        outline = np.concatenate([diagonals.min(axis=0), diagonals.max(axis=0)]) / shape[0]
        if all(np.abs(outline - other).max() > DISTINCT for other in outlines):
            sightings.append(sighting)
            outlines.append(outline)
    if found < MIN_VIEWS:
        raise AmiError(
            f"too few views: a board of {board.columns}x{board.rows} inner corners shows in {found} of {count} "
            f"images, and {MIN_VIEWS} are needed. Count inner corners, not squares, and take 20 or more images."
        )
    if len(sightings) < MIN_VIEWS:
        raise AmiError(
            f"the views are too similar: only {len(sightings)} of {found} differ, and {MIN_VIEWS} must. Move and tilt "
            "the board between images."
        )
    return [sightings[i] for i in np.unique(np.linspace(0, len(sightings) - 1, MAX_VIEWS).astype(int))], shape


def _fit(sightings: list[Sighting], width: int, height: int) -> tuple[Fit, float]:
    """The fit, and the standard error of its focal length as a share of it."""

    def lens_of(terms: np.ndarray) -> Lens:
        fx, fy, cx, cy, *k = terms[:LENS_TERMS].tolist()
        return Lens.model_construct(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, k=tuple(k))

    def errors_of(terms: np.ndarray) -> list[np.ndarray]:
        lens, boards = lens_of(terms), to_poses(terms[LENS_TERMS:])
        return [reprojection_errors(view, lens, pose) for view, pose in zip(sightings, boards, strict=True)]

    def flat(terms: np.ndarray) -> np.ndarray:
        return np.concatenate(errors_of(terms)).ravel()

    def jacobian(terms: np.ndarray) -> np.ndarray:
        """Each view's errors depend on its own pose alone, so one nudge serves all the views."""
        here, step = flat(terms), 1e-7
        view = np.repeat(np.arange(len(sightings)), [sighting.pixels.size for sighting in sightings])
        result = np.zeros((len(here), len(terms)))
        for term in range(LENS_TERMS + 6):
            nudged = terms.copy()
            nudged[term if term < LENS_TERMS else slice(term, None, 6)] += step
            result[np.arange(len(here)), term + 6 * view * (term >= LENS_TERMS)] = (flat(nudged) - here) / step
        return result

    def guess(focal: float) -> np.ndarray:
        terms = np.array([focal, focal, (width - 1) / 2, (height - 1) / 2, 0, 0, 0, 0])
        return np.concatenate([terms, *(to_vector(board_pose(view, lens_of(terms))) for view in sightings)])

    focals = np.geomspace(np.hypot(width, height) / 6, 2 * height, 12)
    start = min(map(guess, focals), key=lambda terms: np.nan_to_num(rms(flat(terms)), nan=np.inf))
    solution = least_squares(flat, start, jacobian, x_scale="jac", max_nfev=60)
    lens, scaled = lens_of(solution.x), solution.jac / np.linalg.norm(solution.jac, axis=0)
    spread = np.sqrt(np.linalg.pinv(scaled.T @ scaled)[0, 0]) / np.linalg.norm(solution.jac[:, 0])
    rays = lens.unproject(np.concatenate([view.pixels for view in sightings]))
    if not (np.isfinite(rays).all() and min(lens.fx, lens.fy) > 0):
        raise AmiError("the fit failed: its lens folds back on itself, so nothing was written. Take more views.")
    fit = Fit(lens, sightings, errors_of(solution.x), float(np.arccos(rays[:, 2].min())))
    return fit, float(spread * fit.rms / lens.fx)
