"""Where a wrist camera sits on the flange, from images of a board that stays put."""

from itertools import combinations

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.sensors.intrinsics import Lens
from ami_tools.calibration.board import Board, Sighting, board_pose, reprojection_errors, rms, to_poses, to_vector
from ami_tools.calibration.touches import require_varied_turns

MIN_VIEWS = 6
MAX_RMS_SHARE = 0.003
"""The largest RMS error, as a share of the image's height. It exceeds a lens fit's, because the arm errs too."""


def calibrate_hand_eye(
    flanges: np.ndarray, images: list[np.ndarray], board: Board, lens: Lens
) -> tuple[np.ndarray, float, int]:
    """The optical frame on the flange, the RMS in pixels, and how many views were used."""
    seen = {index: sighting for index, image in enumerate(images) if (sighting := board.find(image))}
    if len(seen) < MIN_VIEWS:
        raise AmiError(
            f"too few views: the board shows in {len(seen)} of {len(images)} images, and {MIN_VIEWS} are needed. "
            "Check --board, and take about 15 poses."
        )
    flanges = flanges[list(seen)]
    require_varied_turns(flanges)
    sightings = _numbered_alike(list(seen.values()), flanges, board, lens)
    boards = np.array([board_pose(sighting, lens) for sighting in sightings])
    mount = _closed_form(flanges, boards)

    def errors(terms: np.ndarray) -> np.ndarray:
        camera, placed = to_poses(terms)
        in_view = poses.relative(flanges @ camera, placed)
        misses = [reprojection_errors(view, lens, pose) for view, pose in zip(sightings, in_view, strict=True)]
        return np.concatenate(misses).ravel()

    start = np.concatenate([to_vector(mount), to_vector(flanges[0] @ mount @ boards[0])])
    solution = least_squares(errors, start, x_scale="jac")
    if not (error := rms(solution.fun)) <= max(MAX_RMS_SHARE * lens.height, 1):
        raise AmiError(
            f"the fit failed: it misses the corners by {error:.1f} px RMS, so nothing was written. Check --square and "
            "the lens's calibration, and that the board stayed put."
        )
    return to_poses(solution.x)[0], error, len(seen)


def _numbered_alike(sightings: list[Sighting], flanges: np.ndarray, board: Board, lens: Lens) -> list[Sighting]:
    """A chessboard may be numbered from either end. The camera must turn by the angle that the flange does."""
    if board.charuco:
        return sightings
    chosen, placed = sightings[:1], [board_pose(sightings[0], lens)]
    for index, sighting in enumerate(sightings[1:], 1):
        turns = poses.angle(flanges[:index], flanges[index])
        flipped = sighting._replace(pixels=sighting.pixels[::-1].copy())
        options = [(view, board_pose(view, lens)) for view in (sighting, flipped)]
        mismatches = [np.abs(poses.angle(np.array(placed), pose) - turns).sum() for _, pose in options]
        view, pose = options[int(np.argmin(mismatches))]
        chosen.append(view)
        placed.append(pose)
    return chosen


def _closed_form(flanges: np.ndarray, boards: np.ndarray) -> np.ndarray:
    """AX = XB over every pair of views: the rotation from their axes, then the position by least squares."""
    i, j = np.transpose(list(combinations(range(len(flanges)), 2)))
    arm, camera = poses.relative(flanges[i], flanges[j]), boards[i] @ poses.invert(boards[j])
    turn = Rotation.align_vectors(*(Rotation.from_matrix(m[:, :3, :3]).as_rotvec() for m in (arm, camera)))[0]
    offsets = turn.apply(camera[:, :3, 3]) - arm[:, :3, 3]
    position = np.linalg.lstsq((arm[:, :3, :3] - np.eye(3)).reshape(-1, 3), offsets.ravel(), rcond=None)[0]
    return poses.compose(position, turn.as_matrix())
