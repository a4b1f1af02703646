"""The one training loop. It can be killed at any moment, and resumes to the same result."""

import copy
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator

from ami_core.common.errors import AmiError
from ami_tools.common.progress import say, track
from ami_tools.training.loop.curves import LossCurves, LossPoint
from ami_tools.training.loop.objective import Batch, BatchSource, Objective
from ami_tools.training.loop.store import TensorStore, snapshot_name
from ami_tools.training.settings.groups import OptimiserSettings

SAVE_SECONDS = 30.0
POINTS_PER_STAGE = 20
WARM_UP_SHARE = 0.03
GPU_LOADERS = 4


def seed_for(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode())


@dataclass
class Trainer:
    """Trains one stage, and saves its progress in `store` every `SAVE_SECONDS`."""

    name: str
    objective: Objective
    batches: BatchSource
    steps: int
    settings: OptimiserSettings
    store: TensorStore
    accelerator: Accelerator
    curves: LossCurves
    snapshots: Container[int] = ()
    """The steps after which the moving average is also saved as a snapshot."""

    def fit(self) -> None:
        """Train to the last step. The objective's network ends as its moving average, saved under `name`."""
        accelerator, network = self.accelerator, self.objective.network
        self.objective.to(accelerator.device)
        self._average = copy.deepcopy(self.objective).eval().requires_grad_(False)
        self._optimiser = self._new_optimiser()
        self._points: list[LossPoint] = []
        done = self._resume()
        self.curves.extend(self.name, self._points)
        model, optimiser = accelerator.prepare(self.objective.train(), self._optimiser)

        seeds = [seed_for(self.settings.seed, self.name, i, accelerator.process_index) for i in range(self.steps)]
        on_gpu = accelerator.device.type == "cuda"
        loader = torch.utils.data.DataLoader(
            self.batches, batch_size=None, sampler=seeds[done:], num_workers=GPU_LOADERS * on_gpu, pin_memory=on_gpu
        )
        self._keep_snapshot(done)
        logged, loading_seconds = defaultdict(list), 0.0
        began = saved_at = stepped_at = time.monotonic()
        for step, batch in enumerate(track(loader, f"Training the {self.name} stage", self.steps, done), done):
            torch.manual_seed(seeds[step])
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * self._schedule(step)
            augmented = self.batches.augmented(self._on_device(batch))
            loading_seconds += time.monotonic() - stepped_at
            torch.manual_seed(seeds[step] + 1)  # Runs that differ in augmentation alone then meet the same noise.
            losses = model(augmented)
            accelerator.backward(losses.pop("total"))
            accelerator.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            self._update_average(step)
            self._keep_snapshot(step + 1)
            for name, value in losses.items():
                logged[name].append(value.detach())
            if (step + 1) % math.ceil(self.steps / POINTS_PER_STAGE) == 0 or step + 1 == self.steps:
                self._log(step + 1, {name: torch.stack(values).mean().item() for name, values in logged.items()})
                logged.clear()
            if time.monotonic() - saved_at > SAVE_SECONDS:
                self._save(step + 1)
                saved_at = time.monotonic()
            stepped_at = time.monotonic()

        if elapsed := stepped_at - began:  # A GPU works asynchronously, so only the whole of its step can be timed.
            share = "" if on_gpu else f", {loading_seconds / elapsed:.0%} of it loading and augmenting"
            say(f"{self.name}: {1000 * elapsed / (self.steps - done):.0f} ms a step{share}")
        network.load_state_dict(self._average.network.state_dict())
        if accelerator.is_main_process:
            self.store.write(self.name, network.state_dict(), self._points)
            self.store.path(self._partial).unlink(missing_ok=True)
        accelerator.free_memory()

    @property
    def _partial(self) -> str:
        return f"{self.name}.partial"

    def _new_optimiser(self) -> torch.optim.Optimizer:
        settings = self.settings
        groups = defaultdict(list)
        for name, weight in self.objective.named_parameters():
            if weight.requires_grad:
                groups[settings.backbone_learning_rate if ".trunks." in name else settings.learning_rate].append(weight)
        listed = [{"params": weights, "peak": rate} for rate, weights in groups.items()]
        return torch.optim.AdamW(listed, betas=(0.9, 0.99), weight_decay=1e-4, fused=True)

    def _schedule(self, step: int) -> float:
        return min(1, (step + 1) / (WARM_UP_SHARE * self.steps)) * (1 + math.cos(math.pi * step / self.steps)) / 2

    @torch.no_grad()
    def _update_average(self, step: int) -> None:
        decay = min(self.settings.ema_decay, (1 + step) / (10 + step))
        pairs = zip(self._average.parameters(), self.objective.parameters(), strict=True)
        averages, weights = zip(*((average, weight) for average, weight in pairs if weight.requires_grad), strict=True)
        torch._foreach_lerp_(averages, weights, 1 - decay)

    def _keep_snapshot(self, step: int) -> None:
        if step in self.snapshots and self.accelerator.is_main_process:
            self.store.write(snapshot_name(self.name, step), self._average.network.state_dict())

    def _on_device(self, batch: Batch) -> Batch:
        return {name: tensor.to(self.accelerator.device, non_blocking=True) for name, tensor in batch.items()}

    def _log(self, step: int, means: dict[str, float]) -> None:
        if not math.isfinite(means["loss"]):
            raise AmiError(
                f"the loss is not finite by step {step} of the {self.name} stage. "
                "Train again with a lower learning_rate, or with --set mixed_precision=false."
            )
        torch.manual_seed(0)
        with torch.no_grad(), self.accelerator.autocast():
            held_out = [self._average(self._on_device(batch))["loss"].item() for batch in self.batches.validation()]
        point = {"step": step, **means} | ({"validation_loss": float(np.mean(held_out))} if held_out else {})
        self._points.append(point)
        self.curves.extend(self.name, [point])

    def _save(self, step: int) -> None:
        if not self.accelerator.is_main_process:
            return
        tensors = self.objective.state_dict(prefix="model/") | self._average.state_dict(prefix="average/")
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
        self.store.write(self._partial, tensors, {"step": step, "points": self._points})

    def _resume(self) -> int:
        """Load the saved progress, if there is any, and return the number of steps already done."""
        if not self.store.path(self._partial).exists():
            return 0
        tensors, notes = self.store.read(self._partial)
        parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            part, name = key.split("/")
            parts[part][name] = tensor
        self.objective.load_state_dict(parts.pop("model"))
        self._average.load_state_dict(parts.pop("average"))
        moments = {int(index): state for index, state in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._points = notes["points"]
        return notes["step"]
