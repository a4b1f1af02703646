"""AMI and its baselines, as stages of the one loop.

warm ─┬─ normal ─────┬─ mixing      dp ends at normal, invariant at invariant,
      └─ invariant ──┘              ami-soft and ami-hard at mixing
"""

import tempfile
from dataclasses import dataclass, replace

import numpy as np
import torch
from accelerate import Accelerator

from ami_core.files import cache_root
from ami_tools.data.table import Table
from ami_tools.learning.batches import Batches
from ami_tools.learning.checkpoint import Checkpoint
from ami_tools.learning.curves import Curves
from ami_tools.learning.encoders import AmiEncoder, Encoder
from ami_tools.learning.loop import Stage, seed_for
from ami_tools.learning.network import PolicyNetwork
from ami_tools.learning.objectives import Bottleneck, Imitation, Mixing, observe
from ami_tools.progress import say, track


@dataclass
class Method:
    checkpoint: Checkpoint
    batches: Batches
    accelerator: Accelerator
    curves: Curves
    parent: Checkpoint | None = None

    def __post_init__(self) -> None:
        self._settings, self._spaces = self.checkpoint.run.settings, self.checkpoint.run.spaces

    def train(self) -> None:
        """Run every stage that has not finished yet."""
        for name in self.checkpoint.run.stages:
            if self.checkpoint.path(name).exists():
                self.curves.extend(name, self.checkpoint.read(name)[1])
            else:
                torch.manual_seed(seed_for(self._settings.seed, name))
                checkpoint, snapshots = self.checkpoint, self.checkpoint.run.snapshots
                Stage(
                    name, *self._plan(name), self._settings, checkpoint, self.accelerator, self.curves, snapshots
                ).fit()
                self.accelerator.wait_for_everyone()
            last = self.curves.stages[name][-1]
            say(f"{name}: " + ", ".join(f"{key.replace('_', ' ')} {value:.5g}" for key, value in last.items()))
            self.curves.draw()

    def _plan(self, name: str) -> tuple[Imitation, Batches, int]:
        settings = self._settings
        if self.parent:  # It keeps its normalisation, and every weight learns.
            network = PolicyNetwork(settings, self._spaces, settings.mixes)
            network.load_state_dict(self.parent.policy().state_dict())
            return (Mixing if settings.mixes else Imitation)(network), self.batches, settings.tune_steps
        if name == "warm":
            return Imitation(self._untrained(two_encoders=False)), self.batches, settings.warm_steps
        if name == "normal":
            return Imitation(self._trained("warm")), self.batches, settings.branch_steps
        if name == "invariant":
            return Bottleneck(self._trained("warm"), self._spaces), self.batches, settings.branch_steps

        network = self._untrained(two_encoders=True)
        encoder = network.encoder
        assert isinstance(encoder, AmiEncoder)
        encoder.subtract(self._trained("normal").encoder, self._trained("invariant").encoder)
        latents = self._encode_all(network)
        encoder.fit(latents.spread())
        encoder.requires_grad_(not settings.freeze_encoders)
        batches = replace(self.batches, latents=latents) if settings.freeze_encoders else self.batches
        return Mixing(network), batches, settings.mixing_steps

    def _untrained(self, two_encoders: bool) -> PolicyNetwork:
        network = PolicyNetwork(self._settings, self._spaces, two_encoders)
        by_deviation = self._settings.normalise == "deviation"
        network.state_range.fit(self.batches.samples.spread("state"), by_deviation)
        network.action_range.fit(self.batches.samples.spread("actions"), by_deviation)
        if isinstance(network.encoder, Encoder):
            network.encoder.load_pretrained(self._settings.pretrained)
        return network

    def _trained(self, stage: str) -> PolicyNetwork:
        network = PolicyNetwork(self._settings, self._spaces, two_encoders=False)
        self.checkpoint.restore(stage, network)
        return network

    @torch.no_grad()
    def _encode_all(self, network: PolicyNetwork) -> Table:
        """Each sample's views in turn, the first unaugmented. In full precision, as a robot computes them."""
        device, count = self.accelerator.device, len(self.batches.samples)
        views = self._settings.cached_views if self._settings.freeze_encoders else 1
        latents = Table(tempfile.TemporaryFile(dir=cache_root()), "float32", (2 * self._settings.latent,))  # noqa: SIM115
        network.to(device).eval()
        pieces = self.batches.pieces(np.arange(count))
        for rows in track(pieces, "Encoding the samples", len(pieces)):
            batch = {name: torch.from_numpy(a).to(device) for name, a in self.batches.samples.batch(rows).items()}
            encoded = [network.encoder(*observe(network, batch, augmented=view > 0)) for view in range(views)]
            latents.append(torch.stack(encoded, dim=1).cpu().numpy())
        return latents
