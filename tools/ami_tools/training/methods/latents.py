"""What frozen encoders make of every sample, in several scenes. It is cached, for Stage 2 and for distilling."""

import hashlib
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save

from ami_core.common.caches import cached
from ami_tools.common.progress import track
from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.batches import Batches
from ami_tools.training.methods.objectives import observe
from ami_tools.training.models.encoders import AmiEncoder
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings import Augmentation


def encode_all(network: PolicyNetwork, batches: Batches, views: int, accelerator: Accelerator) -> RowFile:
    """Each sample's views in turn, the first as it was recorded. AMI's are not yet standardised."""
    settings = network.settings
    weights = {name: weight.cpu().contiguous() for name, weight in network.encoder.named_parameters()}
    facts = settings.model_dump_json(
        include={*Augmentation.model_fields, "seed", "subtraction", "balance", "batch_size"}
    )
    arithmetic = f"{accelerator.device.type} {accelerator.mixed_precision}"
    key = hashlib.sha256(
        save(weights | network.state_range.state_dict())
        + f"{batches.samples.key} {views} {facts} {arithmetic}".encode()
    )
    count = views * len(batches.samples)

    def table(folder: Path, mode: Literal["rb", "wb"]) -> RowFile:
        return RowFile((folder / "latents").open(mode), "float32", (network.latent_size,))

    def read(folder: Path) -> RowFile:
        if len(latents := table(folder, "rb")) != count:
            raise ValueError("the cached latents are cut short")
        return latents

    def build(folder: Path) -> None:
        _encode(network, batches, views, accelerator, table(folder, "wb"))

    with accelerator.main_process_first():
        return cached("latents", key.hexdigest()[:24], build, read, 4 * network.latent_size * count)


@torch.no_grad()
def _encode(network: PolicyNetwork, batches: Batches, views: int, accelerator: Accelerator, latents: RowFile) -> None:
    encoder, device = network.to(accelerator.device).encoder, accelerator.device
    encode = encoder.raw if isinstance(encoder, AmiEncoder) else encoder
    augmenter, pieces = Augmenter(batches.samples, network.settings), batches.pieces(np.arange(len(batches.samples)))
    torch.manual_seed(network.settings.seed)
    for rows in track(pieces, "Encoding the samples", len(pieces)):
        batch = {name: torch.from_numpy(array).to(device) for name, array in batches.samples.batch(rows).items()}
        scenes = [batch, *(augmenter(batch) for _ in range(views - 1))]
        with accelerator.autocast():
            latents.append(torch.stack([encode(*observe(network, scene)) for scene in scenes], dim=1).cpu().numpy())
