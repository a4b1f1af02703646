"""A chessboard or ChArUco board: finding its corners in an image, and its pose from their rays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.errors import AmiError, UnknownName, warn
from ami_core.sensors.intrinsics import Lens

DICTIONARIES = {
    name[5:].lower(): getattr(cv2.aruco, name) for name in dir(getattr(cv2, "aruco", cv2)) if re.match(r"DICT_\d", name)
}
MIN_CORNERS = 12
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
"""Clockwise from the top left, which is the order of a detected marker's corners."""


class Sighting(NamedTuple):
    points: np.ndarray
    """(N, 3) on the board, in metres."""
    pixels: np.ndarray


@dataclass(frozen=True)
class Board:
    columns: int
    rows: int
    """Of inner corners: one fewer than the squares, each way."""
    square: float
    charuco: str | None = None
    marker_share: float = 0.75

    @classmethod
    def parse(cls, size: str, square: float, charuco: str | None, marker: float | None) -> "Board":
        match = re.fullmatch(r"\s*(\d{1,2})\s*[xX×]\s*(\d{1,2})\s*", size)
        if not match or min(map(int, match.groups())) < 3:
            raise AmiError(f"--board is '{size}'. Give the inner corners, 3 or more each way, such as 10x7.")
        if not 0.003 <= square <= 0.3:
            raise AmiError(f"--square is {square:g}. Give a square's side in metres, not millimetres, such as 0.025.")
        if marker is not None and not 0.3 * square < marker < square:
            raise AmiError(f"--marker is {marker:g}. Give a marker's side in metres; it is smaller than a square.")
        if marker is not None and charuco is None:
            warn("--marker has no effect without --charuco: the board is taken for a plain chessboard.")
        if charuco is not None and not DICTIONARIES:
            raise AmiError(f"this build of OpenCV {cv2.__version__} has no ArUco module. Use a chessboard.")
        if charuco is not None and (charuco := charuco.lower().removeprefix("dict_")) not in DICTIONARIES:
            raise UnknownName("ArUco dictionary", charuco, DICTIONARIES)
        return cls(int(match[1]), int(match[2]), square, charuco, marker / square if marker else cls.marker_share)

    @property
    def points(self) -> np.ndarray:
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        return self.square * np.column_stack([column, row, 0 * row])

    def find(self, image: np.ndarray) -> Sighting | None:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if self.charuco:
            return self._find_charuco(grey, self.charuco)
        size = (self.columns, self.rows)
        flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_FAST_CHECK
        found, corners = cv2.findChessboardCorners(grey, size, flags=flags | cv2.CALIB_CB_NORMALIZE_IMAGE)
        if not found:  # Equalising the histogram hides many a board from Ubuntu 22.04's OpenCV.
            found, corners = cv2.findChessboardCorners(grey, size, flags=flags)
        if not found:
            return None
        grid = corners.reshape(self.rows, self.columns, 2)
        spacing = min(np.linalg.norm(np.diff(grid, axis=axis), axis=-1).min() for axis in (0, 1))
        return Sighting(self.points, _refine(grey, corners, 0.4 * spacing))

    def _find_charuco(self, grey: np.ndarray, dictionary: str) -> Sighting | None:
        markers = cv2.aruco.getPredefinedDictionary(DICTIONARIES[dictionary])
        if hasattr(cv2.aruco, "CharucoDetector"):
            board = cv2.aruco.CharucoBoard((self.columns + 1, self.rows + 1), 1, self.marker_share, markers)
            corners, ids, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(grey)
        else:
            outlines, names, _ = cv2.aruco.detectMarkers(grey, markers)  # type: ignore[attr-defined, unused-ignore]
            corners, ids = self._corners_between(grey, outlines, names)
        if ids is None or len(ids) < MIN_CORNERS:
            return None
        points = self.points[ids.ravel().astype(int)]
        is_one_line = np.linalg.matrix_rank(points - points[0], tol=1e-6) < 2
        return None if is_one_line else Sighting(points, corners.reshape(-1, 2).astype(float))

    def _corners_between(
        self, grey: np.ndarray, outlines: Sequence[np.ndarray], names: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pixels and indices of the inner corners whose two neighbouring markers were both detected.

        This is for OpenCV before 4.7, as Ubuntu 22.04 and 24.04 package it. Its own ChArUco functions lay a board out
        differently from one version to the next. Here the top left square is black, as OpenCV draws it today.
        """
        white = [(x, y) for y in range(self.rows + 1) for x in range(self.columns + 1) if (x + y) % 2]
        guesses: dict[int, list[tuple[np.ndarray, float]]] = {}
        for outline, name in zip(outlines, [] if names is None else names.ravel(), strict=True):
            if name >= len(white):
                continue
            to_pixels = cv2.getPerspectiveTransform(0.5 + self.marker_share * (SQUARE - 0.5), outline[0])
            around = cv2.perspectiveTransform(SQUARE[None], to_pixels)[0]
            for (x, y), pixel, inner in zip(SQUARE.astype(int) + white[name] - 1, around, outline[0], strict=True):
                if 0 <= x < self.columns and 0 <= y < self.rows:
                    guesses.setdefault(y * self.columns + x, []).append((pixel, np.abs(pixel - inner).max()))
        found = {}
        for index, pair in sorted(guesses.items()):
            pixels, clearances = zip(*pair, strict=True)
            centre = np.mean(pixels, axis=0)
            if len(pair) == 2 and (centre > 0).all() and (centre < grey.shape[::-1]).all():
                found[index] = _refine(grey, centre, min(clearances) - 1)  # The window must not reach a marker.
        return np.array(list(found.values())), np.array(list(found))


def _refine(grey: np.ndarray, corners: np.ndarray, reach: float) -> np.ndarray:
    """(N, 2) corners to a fraction of a pixel, each found within about `reach` pixels of its guess."""
    window = (int(np.clip(reach, 2, 7)),) * 2
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 50, 1e-3)
    return cv2.cornerSubPix(grey, corners.reshape(-1, 1, 2), window, (-1, -1), criteria).reshape(-1, 2).astype(float)


def board_pose(sighting: Sighting, lens: Lens) -> np.ndarray:
    """The board in the optical frame. The rays are first turned to face it, so it may lie past 90°."""
    rays = lens.unproject(sighting.pixels)
    if not np.isfinite(rays).all():
        raise AmiError("a corner lies outside what the calibration covers. Calibrate the lens again, out to the edges.")
    x, y, z = rays.mean(axis=0)
    facing = Rotation.from_quat([y, -x, 0, z + np.linalg.norm([x, y, z])]).as_matrix()  # The least turn onto the axis.
    turned = rays @ facing.T
    _, turn, shift = cv2.solvePnP(sighting.points, turned[:, :2] / turned[:, 2:].clip(min=0.05), np.eye(3), np.zeros(4))
    return poses.compose(np.zeros(3), facing.T) @ poses.from_rotation_vector(shift.ravel(), turn.ravel())


def reprojection_errors(sighting: Sighting, lens: Lens, pose: np.ndarray) -> np.ndarray:
    """(N, 2) pixels from each corner as seen to where the lens would draw it."""
    return lens.project(sighting.points @ pose[:3, :3].T + pose[:3, 3]) - sighting.pixels


def to_vector(pose: np.ndarray) -> np.ndarray:
    return np.concatenate([pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_rotvec()])


def to_poses(vectors: np.ndarray) -> np.ndarray:
    rows = vectors.reshape(-1, 6)
    return poses.from_rotation_vector(rows[:, :3], rows[:, 3:])


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.sum(errors.reshape(-1, 2) ** 2, axis=1))))
