"""The cache of every sample's latents under frozen encoders, for AMI's mixing stage and for distillation."""

import hashlib
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from accelerate import Accelerator
from pydantic_core import to_json
from safetensors.torch import save

from ami_core.common.caches import cached
from ami_tools.common.progress import track
from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.batches.samples import Batches, encoder_inputs, offsets_of_views
from ami_tools.training.models.encoders import AmiEncoder
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings import Settings


def cached_latents(network: PolicyNetwork, settings: Settings, batches: Batches, accelerator: Accelerator) -> RowFile:
    """`cached_views` rows for each sample: the recorded view, then augmented ones. AMI's are not yet standardised."""
    views, flat = settings.ami.cached_views, settings.flat()
    weights = {name: weight.cpu().contiguous() for name, weight in network.encoder.named_parameters()}
    others = {name: flat[name] for name in ("seed", "zoom", "balance", "batch_size", "subtraction")}
    relevant = to_json(settings.augmentation.model_dump(mode="json") | others).decode()
    arithmetic = f"{accelerator.device.type} {accelerator.mixed_precision}"
    recipe = f"{batches.samples.key} {views} {relevant} {arithmetic}"
    key = hashlib.sha256(save(weights | network.state_range.state_dict()) + recipe.encode())
    count = views * len(batches.samples)

    def table(folder: Path, mode: Literal["rb", "wb"]) -> RowFile:
        return RowFile((folder / "latents").open(mode), "float32", (network.latent_size,))

    def read(folder: Path) -> RowFile:
        if len(latents := table(folder, "rb")) != count:
            raise ValueError("the cached latents are cut short")
        return latents

    def build(folder: Path) -> None:
        _encode(network, settings, batches, accelerator, table(folder, "wb"))

    with accelerator.main_process_first():
        return cached("latents", key.hexdigest()[:24], build, read, 4 * network.latent_size * count)


@torch.no_grad()
def _encode(
    network: PolicyNetwork, settings: Settings, batches: Batches, accelerator: Accelerator, latents: RowFile
) -> None:
    encoder, device = network.to(accelerator.device).encoder, accelerator.device
    encode = encoder.raw if isinstance(encoder, AmiEncoder) else encoder
    augmenter = Augmenter(batches.samples, settings.augmentation, settings.model.zoom)
    pieces = batches.split(np.arange(len(batches.samples)))
    offsets = offsets_of_views(len(batches.samples), settings.ami.cached_views) if batches.grasps else np.empty(0)
    torch.manual_seed(settings.optimiser.seed)
    for rows in track(pieces, "Encoding the samples", len(pieces)):
        arrays = batches.samples.batch(rows)
        batch = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        views = [batch, *(augmenter(batch) for _ in range(settings.ami.cached_views - 1))]
        for number, view in enumerate(views):
            if batches.grasps:
                shift = batches.grasps.labels(rows, arrays, offsets[rows, number])["landmark_shift"]
                view["landmark_shift"] = torch.from_numpy(shift).to(device)
        with accelerator.autocast():
            encoded = [encode(*encoder_inputs(network, view), view.get("landmark_shift")) for view in views]
        latents.append(torch.stack(encoded, dim=1).cpu().numpy())
