"""AMI and its baselines, as stages of the one loop.

warm ─┬─ normal ─────┬─ mixing      dp ends at normal, invariant at invariant,
      └─ invariant ──┘              ami-soft and ami-hard at mixing
"""

from dataclasses import dataclass, replace
from typing import cast

import torch
from accelerate import Accelerator
from torch import nn

from ami_tools.common.progress import say
from ami_tools.data.samples.row_file import RowFile
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.batches import Batches
from ami_tools.training.checkpoint import DISTIL, MONITOR, Checkpoint
from ami_tools.training.curves import Curves
from ami_tools.training.loop import Stage, seed_for
from ami_tools.training.methods.latents import encode_all
from ami_tools.training.methods.objectives import Bottleneck, Distillation, Imitation, Mixing, Objective, WarmStart
from ami_tools.training.models.encoders import AmiEncoder, Encoder
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.models.scene_monitor import Monitor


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
        self._learn_scene()
        for name in self.checkpoint.run.stages:
            if self.checkpoint.path(name).exists():
                self.curves.extend(name, self.checkpoint.read(name)[1])
            else:
                torch.manual_seed(seed_for(self._settings.seed, name))
                checkpoint, snapshots = self.checkpoint, self.checkpoint.run.snapshots
                plan, descent = self._plan(name), self._settings.descent(name)
                Stage(name, *plan, descent, checkpoint, self.accelerator, self.curves, snapshots).fit()
                self.accelerator.wait_for_everyone()
            last = self.curves.stages[name][-1]
            say(f"{name}: " + ", ".join(f"{key.replace('_', ' ')} {value:.5g}" for key, value in last.items()))
            self.curves.draw()

    def _learn_scene(self) -> None:
        """A student keeps its teacher's monitor, and a policy that learns on adds the new images to its own."""
        cameras = self._spaces.cameras
        if self.checkpoint.path(MONITOR).exists() or not (cameras and self.accelerator.is_main_process):
            return
        monitors = self.parent.monitors() if self.parent else nn.ModuleList(map(Monitor, cameras.values()))
        for camera, monitor in zip(() if self.checkpoint.run.distilled else cameras, monitors, strict=False):
            cast(Monitor, monitor).learn(self.batches, camera)
        if monitors:
            self.checkpoint.write(MONITOR, monitors.state_dict())

    def _plan(self, name: str) -> tuple[Objective, Batches, int]:
        settings = self._settings
        if name == DISTIL:
            return self._distillation()
        if name == "mixing":
            return self._mixing()
        batches = replace(self.batches, augmenter=Augmenter(self.batches.samples, settings.augmentation(name)))
        if self.parent:  # It keeps its normalisation, and every weight learns.
            network = PolicyNetwork(settings, self._spaces, settings.mixes)
            network.load_state_dict(self.parent.policy().state_dict())
            return (Mixing if settings.mixes else Imitation)(network), batches, settings.tune_steps
        if name == "warm":
            return WarmStart(self._untrained()), batches, settings.warm_steps
        warm = self._trained("warm")
        return Imitation(warm) if name == "normal" else Bottleneck(warm, self._spaces), batches, settings.branch_steps

    def _mixing(self) -> tuple[Objective, Batches, int]:
        settings, network = self._settings, PolicyNetwork(self._settings, self._spaces, two_encoders=True)
        encoder, frozen, invariant = network.encoder, settings.freeze_encoders, self._trained("invariant")
        assert isinstance(encoder, AmiEncoder)
        encoder.subtract(self._trained("warm").encoder, self._trained("normal").encoder, invariant.encoder)
        network.take_ranges(invariant)
        if settings.inherit_denoiser:
            network.take_denoiser(invariant)
        latents = encode_all(network, self.batches, settings.cached_views, self.accelerator)
        encoder.fit(latents.spread())
        encoder.requires_grad_(not frozen)
        if frozen:
            return Mixing(network), self._cached(latents), settings.mixing_steps
        return (
            Mixing(network),
            replace(self.batches, augmenter=Augmenter(self.batches.samples, settings)),
            settings.mixing_steps,
        )

    def _distillation(self) -> tuple[Objective, Batches, int]:
        """An AMI student keeps the Invariant Net alone, and its denoiser learns to do without NIe."""
        assert self.parent is not None
        settings, teacher = self._settings, self.parent.policy()
        student = PolicyNetwork(settings, self._spaces, two_encoders=False)
        encoder = teacher.encoder.invariant if isinstance(teacher.encoder, AmiEncoder) else teacher.encoder
        student.encoder.load_state_dict(encoder.state_dict())
        student.take_ranges(teacher)
        student.take_denoiser(teacher)
        latents = encode_all(teacher, self.batches, teacher.settings.cached_views, self.accelerator)
        return Distillation(student, teacher), self._cached(latents), settings.distill_steps

    def _cached(self, latents: RowFile) -> Batches:
        """With no images to encode, a step's cost is mostly fixed, so its batch can be larger."""
        larger = {"batch_size": max(self._settings.batch_size, self._settings.cached_batch_size)}
        return replace(self.batches, settings=self._settings.model_copy(update=larger), latents=latents)

    def _untrained(self) -> PolicyNetwork:
        network = PolicyNetwork(self._settings, self._spaces, two_encoders=False)
        network.fit(self.batches.samples.table("state"), self.batches.samples.table("actions"))
        assert isinstance(network.encoder, Encoder)
        network.encoder.load_pretrained(self._settings.pretrained)
        return network

    def _trained(self, stage: str) -> PolicyNetwork:
        network = PolicyNetwork(self._settings, self._spaces, two_encoders=False)
        self.checkpoint.restore(stage, network)
        return network
