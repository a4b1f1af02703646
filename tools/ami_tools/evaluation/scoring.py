"""How far a policy's chunks are from the demonstrated ones, beside a policy that stands still."""

from collections import defaultdict
from typing import Any

import numpy as np

from ami_core.common import poses
from ami_core.policy.spaces import Spaces

SIDES = ("policy", "still")
MIN_GRIP_TRAVEL = 0.01


class Scores:
    def __init__(self, spaces: Spaces) -> None:
        self.spaces, self.episodes = spaces, 0
        self._sums: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(spaces.horizon))
        self._counts = np.zeros(spaces.horizon)
        self._timings: dict[str, list[float]] = defaultdict(list)

    def add(self, predicted: np.ndarray, target: np.ndarray, imitate: np.ndarray) -> None:
        """Add one episode's chunks (N, horizon, A), at the steps where `imitate` (N, horizon) is true.

        The baseline that stands still repeats the first step of each demonstrated chunk.
        """
        self.episodes += 1
        self._counts += imitate.sum(axis=0)
        for side, chunks in zip(SIDES, (predicted, np.broadcast_to(target[:, :1], target.shape)), strict=True):
            for name, errors in self._errors(chunks, target).items():
                self._sums[name, side] += (errors * imitate).sum(axis=0)
            if not self.spaces.raw:
                self._timings[side] += self._grip_timing(chunks[..., -1], target[..., -1], imitate[:, -1])

    def curves(self) -> dict[str, dict[str, np.ndarray]]:
        """By measure and side, the mean error at each step of a chunk."""
        curves: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for (name, side), sums in self._sums.items():
            curves[name][side] = sums / np.maximum(self._counts, 1)
        return curves

    def summary(self) -> dict[str, Any]:
        """Means over every step but the first, which is the present."""
        means: dict[str, Any] = defaultdict(dict)
        for (name, side), sums in self._sums.items():
            means[name][side] = float(sums[1:].sum() / max(self._counts[1:].sum(), 1))
        if self._timings["policy"]:
            means["grip_timing_s"] = {side: float(np.mean(self._timings[side])) for side in SIDES}
        return dict(means)

    def _errors(self, chunks: np.ndarray, target: np.ndarray) -> dict[str, np.ndarray]:
        differences = np.abs(chunks - target)
        if self.spaces.raw:
            return {"action": differences.mean(axis=-1)}
        width = {"width_mm": 1000 * differences[..., -1]}
        if self.spaces.action_space == "joints":
            return {"joints_deg": np.degrees(differences[..., :-1].mean(axis=-1))} | width
        ours, theirs = (poses.decode(actions[..., :9]) for actions in (chunks, target))
        turn = np.nan_to_num(poses.angle(ours, theirs), nan=np.pi)
        return {"position_mm": 1000 * poses.distance(ours, theirs), "rotation_deg": np.degrees(turn)} | width

    def _grip_timing(self, widths: np.ndarray, target: np.ndarray, whole: np.ndarray) -> list[float]:
        """Seconds between the predicted and the demonstrated crossing of half the gripper's travel, for each chunk.

        Only chunks with a demonstrated crossing count. A prediction with none counts as crossing at the chunk's end.
        """
        if np.ptp(target) < MIN_GRIP_TRAVEL:
            return []
        middle = (target.min() + target.max()) / 2
        passed, wanted = ((rows > middle) != (target[:, :1] > middle) for rows in (widths, target))
        steps, right = (
            np.where(rows.any(axis=1), rows.argmax(axis=1), self.spaces.horizon) for rows in (passed, wanted)
        )
        return (np.abs(steps - right)[wanted.any(axis=1) & whole] / self.spaces.rate).tolist()
