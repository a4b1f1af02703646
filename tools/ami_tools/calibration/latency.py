"""Latencies, as the delays that best explain each sensed signal by the one that caused it."""

from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.control.executor import TICK
from ami_core.control.latency_excitation import ARM_SECONDS

DELAYS = np.arange(-0.05, 0.8, 0.001)
MIN_EXPLAINED = 0.7
IMAGE_DEGREE = 4
"""Each pixel of a thumbnail is taken to be a polynomial of the joint's angle."""


def fit_latencies(series: dict[str, Any], cameras: list[str]) -> dict[str, tuple[float, float]]:
    """For `arm`, `gripper` and `camera/NAME`: the delay, and the share of the signal that it explains."""
    arrays = {name: np.array(rows, float) for name, rows in series.items()}
    began = arrays["began"].item()
    joint = arrays["arm/measured"] = _sorted(arrays["arm/measured"])
    arrays["gripper/commanded"][:, 0] += TICK / 2  # Each command stands for one tick.

    def between(name: str, start: float, stop: float) -> np.ndarray:
        rows = arrays[name]
        return rows[(rows[:, 0] > began + start) & (rows[:, 0] < began + stop)]

    arm, gripper = between("arm/measured", 1, ARM_SECONDS), between("gripper/measured", ARM_SECONDS, np.inf)
    found = {"arm": _delay("the arm", arrays["arm/commanded"], arm, 1)}
    found["gripper"] = _delay("the gripper", arrays["gripper/commanded"], gripper, 1)
    for name in cameras:
        frames = between(f"camera/{name}", 1.5, ARM_SECONDS - 0.5)
        found[f"camera/{name}"] = _delay(f"camera '{name}'", joint, frames, IMAGE_DEGREE)
    return found


def _delay(what: str, cause: np.ndarray, effect: np.ndarray, degree: int) -> tuple[float, float]:
    """Fit the delay between two signals. Each row of a signal is a time, followed by its values."""
    values = effect[:, 1:] - effect[:, 1:].mean(axis=0) if len(effect) > 4 * degree else np.zeros(1)
    explained = np.zeros(len(DELAYS))
    if (total := np.sum(values**2)) > 0:
        for index, delay in enumerate(DELAYS):
            earlier = np.interp(effect[:, 0] - delay, cause[:, 0], cause[:, 1] - cause[:, 1].mean())
            explained[index] = np.sum((np.linalg.qr(np.vander(earlier, degree + 1))[0].T @ values) ** 2) / total
    if explained.max() < MIN_EXPLAINED:
        raise AmiError(
            f"{what} did not follow the motion, so nothing was written. Check its driver, and give a camera a "
            "still, well-lit scene with detail in it."
        )
    return max(round(float(DELAYS[explained.argmax()]), 3), 0.0), float(explained.max())


def _sorted(rows: np.ndarray) -> np.ndarray:
    return rows[rows[:, 0].argsort()]
