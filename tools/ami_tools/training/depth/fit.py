"""`ami depth fit`: train a Depth Anything head on measured depth, or a student on another model's estimates."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ami_core.common.caches import cache_root, make_room
from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming, is_occupied, publishing_folder
from ami_core.common.settings_files import Versioned, read_yaml, write_yaml
from ami_core.policy.depth_model import DepthModel
from ami_tools.common.progress import say
from ami_tools.data.samples.rgbd import no_frames, read_groups
from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.depth import export, pretrained
from ami_tools.training.depth.networks import STUDENT_STRIDE, Student, Transformer
from ami_tools.training.loop.curves import LossCurves
from ami_tools.training.loop.device import accelerator_for
from ami_tools.training.loop.objective import Batch, BatchSource, Losses, Objective, split_by_episode
from ami_tools.training.loop.store import TensorStore
from ami_tools.training.loop.trainer import Trainer
from ami_tools.training.settings import DINOV2_PATCH
from ami_tools.training.settings.groups import OptimiserSettings

RECORD, WORK, CHECKPOINT = "fit.yaml", "training", "checkpoint"
BATCH_SIZE = {"teacher": 8, "student": 16}
LEARNING_RATE = {"teacher": 1e-3, "student": 2e-3}
HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 16
LEAST_KNOWN = 0.05
PAIRS_PER_CHECK = 64


class Fit(Versioned):
    """The options of a fit. They are stored, and a resumed fit must have the same."""

    size: int
    steps: int
    frames: int
    teacher: str | None
    backbone: str
    pictures: str | None = None
    """A hash of the images that it learns from. Fits of version 0.1 have none."""


class Pairs(BatchSource):
    """Images and inverse depth, on disk. NaN is unknown."""

    def __init__(
        self, paths: Sequence[Path], size: int, most: int, teacher: DepthModel | None, batch_size: int
    ) -> None:
        cache_root().mkdir(parents=True, exist_ok=True)
        self._images, self._targets = (
            RowFile(tempfile.TemporaryFile(dir=cache_root()), kind, shape)  # noqa: SIM115
            for kind, shape in (("uint8", (size, size, 3)), ("float32", (size, size)))
        )
        self._batch_size, digest = batch_size, hashlib.sha256()
        groups: list[int] = []
        pair_bytes = (3 + 4) * size * size
        for index, group in enumerate(read_groups(paths, size, most, with_depth=not teacher, training=True)):
            for image, metres, valid in group:
                inverse = teacher.estimate(image) if teacher else 1 / np.asarray(metres)
                if (known := valid & np.isfinite(inverse)).mean() > LEAST_KNOWN:
                    if len(groups) % PAIRS_PER_CHECK == 0:
                        make_room(PAIRS_PER_CHECK * pair_bytes, written=len(groups) * pair_bytes)
                    digest.update(image.tobytes())
                    self._images.append(image)
                    self._targets.append(np.where(known, inverse, np.nan))
                    groups.append(index)
        if not groups:
            raise no_frames(paths)
        self._training, held_out = split_by_episode(np.unique(groups, return_inverse=True)[1], HELD_OUT_SHARE, 0)
        self._held_out = np.random.default_rng(0).permutation(held_out)[:MAX_HELD_OUT]
        self.digest = digest.hexdigest()
        self.count, self.examples = len(groups), self._images[self._training[: export.EXAMPLES]]

    def __getitem__(self, seed: int) -> Batch:
        return self._at(np.random.default_rng(seed).choice(self._training, self._batch_size))

    def validation(self) -> Iterator[Batch]:
        if len(self._held_out):
            yield self._at(self._held_out)

    def _at(self, rows: np.ndarray) -> Batch:
        return {"images": torch.from_numpy(self._images[rows]), "inverse": torch.from_numpy(self._targets[rows])}


class DepthLoss(Objective):
    """A scale- and shift-invariant L1 loss on inverse depth, plus the same on its gradients."""

    def forward(self, batch: Batch) -> Losses:
        known = batch["inverse"].isfinite()
        estimate = self.network(_augmented(batch["images"]) if self.training else batch["images"])
        error = _standardised(estimate, known) - _standardised(batch["inverse"].nan_to_num(), known)
        loss = total = error.abs().sum() / known.sum()
        for axis in (1, 2):
            both = known.narrow(axis, 1, known.shape[axis] - 1) & known.narrow(axis, 0, known.shape[axis] - 1)
            total = total + (error.diff(dim=axis).abs() * both).sum() / known.sum()
        return {"total": total, "loss": loss}


def fit(paths: Sequence[Path], out: Path, plan: Fit, resume: bool) -> dict[str, Any]:
    """Train the model and write its bundle. Return the number of images, the final losses and the export's error."""
    with claiming(out):
        return _fit(paths, out, plan, resume)


def _fit(paths: Sequence[Path], out: Path, plan: Fit, resume: bool) -> dict[str, Any]:
    role = "student" if plan.teacher else "teacher"
    export.require_size(plan.size, STUDENT_STRIDE if plan.teacher else DINOV2_PATCH)
    began = read_yaml(out / WORK / RECORD, Fit) if resume and (out / WORK / RECORD).is_file() else None
    if began and began.model_copy(update={"pictures": None}) != plan:
        raise AmiError(f"{out} began with other options: see {WORK}/{RECORD} in it. Resume with the same ones.")
    only_begun = (out / WORK).is_dir() and not is_occupied(out / WORK) and len(list(out.iterdir())) == 1
    if not (began or only_begun) and is_occupied(out):
        raise AmiError(f"{out} exists. Choose another --out, or add --resume to continue a fit in it.")
    settings = OptimiserSettings(learning_rate=LEARNING_RATE[role], ema_decay=0.98)
    accelerator = accelerator_for(settings)
    torch.manual_seed(settings.seed)
    teacher = DepthModel(export.find_depth_model(plan.teacher, plan.size)) if plan.teacher else None
    network: nn.Module = Student() if teacher else _frozen_backbone(plan)
    pairs = Pairs(paths, plan.size, plan.frames, teacher, BATCH_SIZE[role])
    if began and began.pictures not in (None, pairs.digest):
        raise AmiError(f"{out} began on other images. Resume with the same ones, or choose another --out.")
    say(f"Fitting a {role} to {pairs.count} images, on {accelerator.device}.")
    store = TensorStore(out / WORK)
    write_yaml(store.folder / RECORD, plan.model_copy(update={"pictures": pairs.digest}))
    with closing(LossCurves(store.folder, writing=True)) as curves:
        if not store.path(role).exists():
            Trainer(role, DepthLoss(network), pairs, plan.steps, settings, store, accelerator, curves).fit()
            curves.draw()
        last = store.restore(role, network.cpu())[-1]
        if teacher:
            known = teacher.bundle.manifest
            expected = export.run(network, pairs.examples)
            name = f"a student of {known.name}"
            error = export.write_bundle(network, pairs.examples, expected, name, known.licence, out)
        else:
            error = _save_teacher(network, plan, out)
    return {
        "pictures": pairs.count,
        "final_loss": last["loss"],
        "validation_loss": last.get("validation_loss"),
        "max_error": error,
    }


def _frozen_backbone(plan: Fit) -> nn.Module:
    network = Transformer(pretrained.untrained(plan.backbone)).fix_size(plan.size)
    network.model.backbone.requires_grad_(False)
    for name, weight in network.model.neck.fusion_stage.layers[0].named_parameters():
        weight.requires_grad_("residual_layer1" not in name)  # The coarsest level has nothing to add.
    return network


def _save_teacher(network: Any, plan: Fit, out: Path) -> float:
    """Save it as a transformers checkpoint, which suits any size, and export that like any other."""
    model = pretrained.untrained(plan.backbone)
    model.neck, model.head = network.model.neck, network.model.head
    licence = pretrained.licence_of(pretrained.fetch(plan.backbone, "dinov2"))
    with publishing_folder(out / CHECKPOINT, pretrained.CONFIG) as new:
        model.save_pretrained(new)
        (new / pretrained.CARD).write_text(f"---\nlicense: {licence}\n---\nWritten by `ami depth fit`.\n")
    return export.export_checkpoint(str(out / CHECKPOINT), plan.size, out, "DINOv2 with a fitted depth head")


def _standardised(depth: Tensor, known: Tensor) -> Tensor:
    count = known.sum((1, 2), keepdim=True)
    centred = (depth - (depth * known).sum((1, 2), keepdim=True) / count) * known
    return centred / (centred.abs().sum((1, 2), keepdim=True) / count).clamp(min=1e-6)


def _augmented(images: Tensor) -> Tensor:
    """Vary brightness and colour, and sharpness too, since a policy's image may be smaller than the model's."""
    planes, size = images.float().permute(0, 3, 1, 2), images.shape[1]
    small = nn.functional.interpolate(planes, round(size * (0.5 + 0.5 * torch.rand(()).item())), mode="area")
    planes = nn.functional.interpolate(small, size, mode="bilinear")
    brightness, colour = (torch.rand(len(planes), count, 1, 1, device=planes.device) for count in (1, 3))
    return (planes * (0.6 + brightness) * (0.7 + 0.3 * colour)).clamp(max=255).permute(0, 2, 3, 1)
