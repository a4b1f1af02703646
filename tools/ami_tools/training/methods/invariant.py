"""AMI's Invariant Net: a diffusion policy with an information bottleneck on its latent."""

import torch
from torch import nn

from ami_core.policy.spaces import Spaces
from ami_tools.training.batches.samples import encoder_inputs
from ami_tools.training.loop.objective import Batch, Losses
from ami_tools.training.methods.base import StagePlan
from ami_tools.training.methods.dp import DiffusionPolicy, ImitationLoss
from ami_tools.training.models.mine import MineCritic
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings.groups import LossSettings

THUMBNAIL = 16
"""The side, in pixels, at which the critic sees each image."""


class Invariant(DiffusionPolicy):
    def plan(self, stage: str) -> StagePlan:
        if stage != "invariant":
            return super().plan(stage)
        settings = self.settings
        objective = BottleneckLoss(self.checkpoint.network("warm"), settings.loss, self.spaces, settings.ami.beta)
        return StagePlan(objective, self.image_batches(stage), settings.stages.branch_steps)


class BottleneckLoss(ImitationLoss):
    """The diffusion loss plus β·Î(X; Z), for observation X and latent Z. The same step trains the critic to raise Î."""

    def __init__(self, network: PolicyNetwork, settings: LossSettings, spaces: Spaces, beta: float) -> None:
        super().__init__(network, settings)
        pixels = sum(map(spaces.channels, spaces.cameras)) * spaces.image_history * THUMBNAIL**2
        self._beta, self.critic = beta, MineCritic(pixels + spaces.state_size, network.settings.latent)

    def forward(self, batch: Batch) -> Losses:
        images, state = encoder_inputs(self.network, batch)
        latent, maps = self.network.encoder.encoded(images, state, batch.get("landmark_shift"))
        losses = self.losses(self.diffusion_loss(latent, batch), maps, batch)
        thumbnails = [nn.functional.adaptive_avg_pool2d(frames.flatten(0, 1), THUMBNAIL) for frames in images]
        observation = torch.cat([*(2 * frames.reshape(len(state), -1) - 1 for frames in thumbnails), state], dim=1)
        information = self.critic(observation, latent.detach())
        total = losses["total"] + self._beta * self.critic.penalty(observation, latent) - information
        return losses | {"total": total, "information": information.clamp(min=0)}
