"""`ami bench drip`: DRIP's six forms on people's wrist IMU recordings, each person left out in turn."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from ami_core.common.errors import AmiError
from ami_core.common.npz import read_npz
from ami_core.policy.bundle import MAX_FILE_BYTES
from ami_tools.common.progress import track
from ami_tools.common.workers import on_cores
from ami_tools.training.augmentations import drip
from ami_tools.training.models import three_axis

FORMS = ("plain", "channel", "patch", "pixel", "projection", "norm", "vae")
WINDOW, HOP, PATCH, RATE = 128, 64, 64, 0.2
"""The DRIP paper's window, hop and patch in samples, and its rate in Hz."""
BATCH, WIDTH, LAYERS = 64, 32, 3
KEYS = ("samples", "recording_ends", "exercise", "subject")


class Windows(NamedTuple):
    signals: np.ndarray
    """(N, channels, WINDOW)"""
    labels: np.ndarray
    people: np.ndarray


def bench_drip(path: Path, steps: int, workers: int) -> list[dict[str, Any]]:
    windows = _read(path)
    jobs = [(form, person) for form in FORMS for person in np.unique(windows.people).tolist()]
    scores = np.array(list(track(on_cores(partial(_fit, windows, steps), jobs, workers), "Training", len(jobs))))
    by_form, rows = scores.reshape(len(FORMS), -1, 3), []
    for form, own in zip(FORMS, by_form, strict=True):
        gains = own[:, 0] - by_form[0, :, 0]
        half = float(stats.t.isf(0.025, len(gains) - 1) * stats.sem(gains))
        means = dict(zip(("accuracy", "macro_f1", "training_loss"), own.mean(0).tolist(), strict=True))
        rows.append({"form": form, **means, "gain": float(gains.mean()), "gain_95": half, "people": len(gains)})
    return rows


def _read(path: Path) -> Windows:
    path = path / "watch.npz" if path.is_dir() else path
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AmiError(f"{path} is over the limit of 2 GiB. Give fewer recordings.")
    arrays = read_npz(path, KEYS, MAX_FILE_BYTES) or {}
    try:
        samples, ends, labels, people = (arrays[key] for key in KEYS)
        recordings = zip(np.split(samples.astype(np.float32), ends[:-1]), labels, people, strict=True)
        cut = [(r[i : i + WINDOW].T, *rest) for r, *rest in recordings for i in range(0, len(r) - WINDOW + 1, HOP)]
        signals, labels, people = map(np.array, zip(*cut, strict=True))
        usable = signals.shape[1] % 3 == 0 and np.isfinite(signals).all() and len(set(people)) > 1
    except (LookupError, TypeError, ValueError):
        usable = False
    if not usable:
        raise AmiError(f"{path} must hold {', '.join(KEYS)}: finite three-axis signals of two people or more.")
    return Windows(signals, np.unique(labels, return_inverse=True)[1], people)


def _fit(windows: Windows, steps: int, job: tuple[str, int]) -> tuple[float, float, float]:
    """Accuracy and macro F1 on the person left out, and the converged training loss. That person tunes nothing."""
    form, person = job
    torch.set_num_threads(1)
    torch.manual_seed(0)
    signals, labels, known = torch.tensor(windows.signals), torch.tensor(windows.labels), windows.people != person
    if form in ("norm", "vae"):  # These change what a signal is, so they apply in use too.
        reduce = three_axis.norm if form == "norm" else three_axis.Vae(*signals.shape[1:]).fit(signals[known])
        signals = reduce(signals)
    mean, deviation = signals[known].mean((0, 2))[:, None], signals[known].std((0, 2))[:, None]
    network, rows, losses = _classifier(signals.shape[1], int(labels.max()) + 1), np.flatnonzero(known), []
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(steps):
        chosen = rows[torch.randint(len(rows), (BATCH,))]
        batch = ((three_axis.project(signals[chosen]) if form == "projection" else signals[chosen]) - mean) / deviation
        if form in _DROPOUTS:
            batch = _DROPOUTS[form](batch[:, None], RATE)[:, 0]
        loss = nn.functional.cross_entropy(network(batch), labels[chosen])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    with torch.no_grad():
        said, true = network.eval()((signals[~known] - mean) / deviation).argmax(1), labels[~known]
    f1 = [2 * ((said == k) & (true == k)).sum() / ((said == k).sum() + (true == k).sum()) for k in true.unique()]
    return float((said == true).float().mean()), float(np.mean(f1)), float(np.mean(losses[-max(steps // 10, 1) :]))


_DROPOUTS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "channel": drip.drop_channels,
    "patch": partial(drip.drop_patches, side=PATCH),
    "pixel": drip.drop_pixels,
}


class _Residual(nn.Sequential):
    def forward(self, signals: Tensor) -> Tensor:
        return signals + super().forward(signals)


def _classifier(channels: int, classes: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv1d(channels, WIDTH, 4, 2, 1)]
    for _ in range(LAYERS):
        block = _Residual(nn.Conv1d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm1d(WIDTH), nn.ReLU(), nn.Dropout1d(0.2))
        layers += [nn.AvgPool1d(2), block]
    layers += [nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(WIDTH, 128), nn.ReLU(), nn.Linear(128, classes)]
    return nn.Sequential(*layers)
