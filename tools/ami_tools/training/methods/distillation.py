"""Distillation into one or two denoising steps. Of an AMI teacher's two encoders, the student keeps the invariant."""

import copy

import torch

from ami_tools.training.batches.latents import cached_latents
from ami_tools.training.loop.objective import Batch, Losses, Objective
from ami_tools.training.methods.base import Method, StagePlan
from ami_tools.training.models.action_prefix import draw_prefix
from ami_tools.training.models.encoders import AmiEncoder
from ami_tools.training.models.network import PolicyNetwork


class Distillation(Method):
    def plan(self, stage: str) -> StagePlan:
        assert self.parent is not None
        teacher, student = self.parent.policy(), PolicyNetwork(self.settings, self.spaces, two_encoders=False)
        encoder = teacher.encoder.invariant if isinstance(teacher.encoder, AmiEncoder) else teacher.encoder
        student.encoder.load_state_dict(encoder.state_dict())
        student.copy_normalisation(teacher)
        student.copy_denoiser(teacher)
        batches = self.latent_batches(cached_latents(teacher, self.parent.run.settings, self.batches, self.accelerator))
        return StagePlan(DistillationLoss(student, teacher), batches, self.settings.fine_tuning.distill_steps)


class DistillationLoss(Objective):
    """The distance between the chunks that student and teacher sample from the same noise.

    Each draw of noise keeps its own chunk, so the student keeps the modes of the demonstrations apart.
    """

    network: PolicyNetwork

    def __init__(self, student: PolicyNetwork, teacher: PolicyNetwork) -> None:
        super().__init__(student)
        self.teacher = copy.deepcopy(teacher).requires_grad_(False)
        student.encoder.requires_grad_(False)

    def forward(self, batch: Batch) -> Losses:
        student, teacher, latent, actions = self.network, self.teacher, batch["latent"], batch["actions"]
        if isinstance(teacher.encoder, AmiEncoder):
            latent = teacher.encoder.standardised(latent)
        noise, prefix = torch.randn_like(actions), draw_prefix(actions, student.settings.prefix_steps)[0]
        with torch.no_grad(), torch.autocast(latent.device.type, enabled=False):
            target = teacher.sample(latent, noise, prefix)
        chunk = student.sample(latent[:, : student.latent_size], noise, prefix, clipped=False)
        # The norm, not its square, which would favour the mean of two modes where the teacher switches between them.
        loss = ((chunk - target).square().mean((1, 2)) + 1e-5).sqrt().mean()
        return {"total": loss, "loss": loss}
