"""The TCP and the table, from poses in which the closed fingertips touch something."""

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.robot import Robot

MIN_TOUCHES = 4
MIN_TURN = np.radians(5)
"""The least that any direction in the flange must vary by, as an RMS over the poses."""
MIN_SPREAD = 0.03
MAX_MISS = 0.003
MAX_SLOPE = 0.2


def calibrate_tcp(flanges: np.ndarray, robot: Robot) -> tuple[np.ndarray, float]:
    """The TCP's position, from touches of one fixed point, and the worst miss. Its axes stay as they are."""
    _require_enough(flanges)
    require_varied_turns(flanges)
    system = np.concatenate([flanges[:, :3, :3], np.broadcast_to(-np.eye(3), (len(flanges), 3, 3))], axis=2)
    solution = np.linalg.lstsq(system.reshape(-1, 6), -flanges[:, :3, 3].ravel(), rcond=None)[0]
    miss = _worst(np.linalg.norm(system @ solution + flanges[:, :3, 3], axis=1), "the point")
    return solution[:3] - robot.gripper.finger_overhang * robot.arm.tcp.matrix()[:3, 2], miss


def calibrate_table(flanges: np.ndarray, robot: Robot) -> tuple[float, np.ndarray, float]:
    """The plane's height and slope, and the worst miss. It is raised to the highest touch."""
    _require_enough(flanges)
    tips = (flanges @ robot.arm.tcp.matrix() @ (0, 0, robot.gripper.finger_overhang, 1))[:, :3]
    if np.linalg.svd(tips[:, :2] - tips[:, :2].mean(axis=0), compute_uv=False)[-1] < MIN_SPREAD * np.sqrt(len(tips)):
        raise AmiError("the touches are too similar: close together, or on one line. Touch the work area's corners.")
    system = np.column_stack([tips[:, :2], np.ones(len(tips))])
    plane = np.linalg.lstsq(system, tips[:, 2], rcond=None)[0]
    above = tips[:, 2] - system @ plane
    miss = _worst(np.abs(above), "a plane")
    if np.abs(plane[:2]).max() > MAX_SLOPE:
        raise AmiError("the table is over 11° from level in arm.base_frame. Choose a base frame whose z points up.")
    return float(plane[2] + above.max()), plane[:2], miss


def require_varied_turns(flanges: np.ndarray) -> None:
    """Turns about one axis leave the offset along it unknown."""
    turns = flanges[:, :3, :3]
    least_spread = np.linalg.svd((turns - turns.mean(axis=0)).reshape(-1, 3), compute_uv=False)[-1]
    if least_spread < MIN_TURN * np.sqrt(len(turns)):
        raise AmiError("the poses are too similar. Tilt the tool by 20° or more, about two different axes.")


def _require_enough(flanges: np.ndarray) -> None:
    if len(flanges) < MIN_TOUCHES:
        raise AmiError(f"too few touches: there are {len(flanges)}, and {MIN_TOUCHES} are needed. Take six or more.")


def _worst(distances: np.ndarray, what: str) -> float:
    if distances.max() > MAX_MISS:
        raise AmiError(
            f"touch {distances.argmax() + 1} misses {what} by {1000 * distances.max():.1f} mm, so nothing was written. "
            "Remove it from poses.yaml, or take the touches again."
        )
    return float(distances.max())
