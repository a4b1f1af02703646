"""What frozen encoders make of every sample, in several scenes. It is cached, for Stage 2 and for distilling."""

import hashlib

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save

from ami_core.files import cache_root, replacing
from ami_tools.data.table import Table
from ami_tools.learning.augment import Augmenter
from ami_tools.learning.batches import Batches
from ami_tools.learning.encoders import AmiEncoder
from ami_tools.learning.network import PolicyNetwork
from ami_tools.learning.objectives import observe
from ami_tools.progress import track
from ami_tools.settings import Augmentation


def encode_all(network: PolicyNetwork, batches: Batches, views: int, accelerator: Accelerator) -> Table:
    """Each sample's views in turn, the first as it was recorded. AMI's are not yet standardised."""
    settings = network.settings
    weights = {name: weight.cpu().contiguous() for name, weight in network.encoder.named_parameters()}
    facts = settings.model_dump_json(
        include={*Augmentation.model_fields, "seed", "subtraction", "balance", "batch_size"}
    )
    key = hashlib.sha256(
        save(weights | network.state_range.state_dict()) + f"{batches.samples.key} {views} {facts}".encode()
    )
    path = cache_root() / "latents" / key.hexdigest()[:24]
    with accelerator.main_process_first():
        if not path.is_file() or path.stat().st_size != 4 * network.latent_size * views * len(batches.samples):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                _encode(
                    network, batches, views, accelerator, Table(temporary.open("wb"), "float32", (network.latent_size,))
                )
    return Table(path.open("rb"), "float32", (network.latent_size,))


@torch.no_grad()
def _encode(network: PolicyNetwork, batches: Batches, views: int, accelerator: Accelerator, latents: Table) -> None:
    encoder, device = network.to(accelerator.device).encoder, accelerator.device
    encode = encoder.raw if isinstance(encoder, AmiEncoder) else encoder
    augmenter, pieces = Augmenter(batches.samples, network.settings), batches.pieces(np.arange(len(batches.samples)))
    torch.manual_seed(network.settings.seed)
    for rows in track(pieces, "Encoding the samples", len(pieces)):
        batch = {name: torch.from_numpy(array).to(device) for name, array in batches.samples.batch(rows).items()}
        scenes = [batch, *(augmenter(batch) for _ in range(views - 1))]
        with accelerator.autocast():
            latents.append(torch.stack([encode(*observe(network, scene)) for scene in scenes], dim=1).cpu().numpy())
