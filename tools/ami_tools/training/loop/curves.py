"""Loss curves, kept up to date while training runs: losses.png, losses.csv and TensorBoard events."""

import csv
import shutil
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from ami_core.common.outputs import replacing
from ami_tools.common.plots import save

COLUMNS = ("stage", "step", "loss", "validation_loss", "information", "surfaces", "landmarks")

LossPoint = dict[str, float]


class LossCurves:
    """The logged points of each stage. Under torchrun, only the main process is `writing`."""

    def __init__(self, folder: Path, writing: bool) -> None:
        self.stages: dict[str, list[LossPoint]] = {}
        self._folder, self._writing = folder, writing
        if writing:  # A resumed run replays its points, so old events would appear twice.
            shutil.rmtree(folder / "tensorboard", ignore_errors=True)
            self._events = SummaryWriter(folder / "tensorboard")

    def extend(self, stage: str, points: list[LossPoint]) -> None:
        self.stages.setdefault(stage, []).extend(points)
        if not self._writing:
            return
        for point in points:
            for name in point.keys() - {"step"}:
                self._events.add_scalar(f"{stage}/{name}", point[name], point["step"])
        self._events.flush()
        with replacing(self._folder / "losses.csv") as temporary, temporary.open("w", newline="") as file:
            table = csv.DictWriter(file, COLUMNS)
            table.writeheader()
            table.writerows({"stage": name, **point} for name, rows in self.stages.items() for point in rows)

    def draw(self) -> None:
        if not self._writing:
            return
        figure = Figure(figsize=(3.4 * len(self.stages), 3.2), layout="constrained")
        panels = figure.subplots(1, len(self.stages), sharey=True, squeeze=False)[0]
        for axes, (stage, points) in zip(panels, self.stages.items(), strict=True):
            steps = [point["step"] for point in points]
            for name, label in (("loss", "training"), ("validation_loss", "held-out episodes")):
                if name in points[0]:
                    axes.semilogy(steps, [point[name] for point in points], label=label)
            if "information" in points[0]:
                right = axes.twinx()
                right.plot(steps, [point["information"] for point in points], ":", color="grey")
                right.set_ylabel("Î(X; Z) in nats, dotted")
            axes.set(title=stage, xlabel="step")
        panels[0].set_ylabel("loss")
        panels[0].legend()
        save(figure, self._folder / "losses.png")

    def close(self) -> None:
        if self._writing:
            self._events.close()
