"""A plain diffusion policy. AMI shares its two stages: the warm start, and the Normal Net."""

import torch
from torch import Tensor, nn

from ami_tools.training.augmentations.palette import SURFACES
from ami_tools.training.batches.samples import encoder_inputs, per_camera
from ami_tools.training.loop.objective import Batch, Losses, Objective
from ami_tools.training.methods.base import Method, StagePlan
from ami_tools.training.models import diffusion
from ami_tools.training.models.action_prefix import draw_prefix
from ami_tools.training.models.encoders import Encoded, Encoder
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings.groups import LossSettings

SMOOTH_BELOW = 0.01
"""The absolute loss is rounded off below this error, so that it has a gradient at zero."""


class DiffusionPolicy(Method):
    def plan(self, stage: str) -> StagePlan:
        settings, batches = self.settings, self.image_batches(stage)
        if stage == "normal":
            warm = self.checkpoint.network("warm")
            return StagePlan(ImitationLoss(warm, settings.loss), batches, settings.stages.branch_steps)
        network = PolicyNetwork(settings, self.spaces, two_encoders=False)
        network.fit_normalisation(batches.samples.table("state"), batches.samples.table("actions"))
        assert isinstance(network.encoder, Encoder)
        network.encoder.load_pretrained(settings.model.pretrained)
        objective = WarmStartLoss(network, settings.loss, settings.augmentation.surface_loss)
        return StagePlan(objective, batches, settings.stages.warm_steps)


class ImitationLoss(Objective):
    """The diffusion loss, and that of any landmarks."""

    network: PolicyNetwork

    def __init__(self, network: PolicyNetwork, settings: LossSettings) -> None:
        super().__init__(network)
        self._settings = settings

    def forward(self, batch: Batch) -> Losses:
        latent, maps = self.encoded(batch)
        return self.losses(self.diffusion_loss(latent, batch), maps, batch)

    def encoded(self, batch: Batch) -> Encoded:
        return self.network.encoder.encoded(*encoder_inputs(self.network, batch), batch.get("landmark_shift"))

    def losses(self, loss: Tensor, maps: list[Tensor], batch: Batch) -> Losses:
        """The diffusion loss, with the landmarks' own in every stage that trains the backbone."""
        if not ((landmarks := self.network.encoder.landmarks) and maps):
            return {"total": loss, "loss": loss}
        finding = landmarks.loss(maps[0], batch["landmarks"])
        return {"total": loss + finding, "loss": loss, "landmarks": finding}

    def diffusion_loss(self, latent: Tensor, batch: Batch, with_prefix: bool = True) -> Tensor:
        """The mean over the steps that the batch's `imitate` mask selects."""
        network, settings = self.network, self._settings
        latent, actions, imitate = (
            torch.cat([each] * settings.noise_draws) for each in (latent, batch["actions"], batch["imitate"])
        )
        prefix, actions = draw_prefix(actions, network.settings.prefix_steps) if with_prefix else (None, actions)
        denoise, clean = network.conditioned(latent, prefix), network.action_range(actions)
        errors = diffusion.squared_errors(denoise, clean, network.settings.prediction, settings.noise_bias)
        if settings.loss == "absolute":
            errors = (errors + SMOOTH_BELOW**2).sqrt() - SMOOTH_BELOW
        return (errors.mean(-1) * imitate).sum() / imitate.sum()


class WarmStartLoss(ImitationLoss):
    """The diffusion loss, plus a loss for segmenting the augmented image into the palette's surfaces.

    Segmentation supervises the backbone at every pixel, and the actions only once an image. No action prefix is shown,
    because the denoiser would rely on it before the encoder has learnt anything.
    """

    def __init__(self, network: PolicyNetwork, settings: LossSettings, surface_weight: float) -> None:
        super().__init__(network, settings)
        assert isinstance(network.encoder, Encoder)
        self._surface_weight, widths = surface_weight, network.encoder.widths if surface_weight else []
        self.heads = nn.ModuleList(nn.Sequential(nn.Conv2d(n, 4 * SURFACES, 1), nn.PixelShuffle(2)) for n in widths)

    def forward(self, batch: Batch) -> Losses:
        latent, maps = self.encoded(batch)
        losses = self.losses(self.diffusion_loss(latent, batch, with_prefix=False), maps, batch)
        if not (self.heads and (surfaces := per_camera(batch, "surfaces_"))):
            return losses
        cameras = zip(self.heads, maps, surfaces, strict=True)
        segmentation = torch.stack([_segmentation_loss(head(each), truth) for head, each, truth in cameras]).mean()
        return losses | {"total": losses["total"] + self._surface_weight * segmentation, "surfaces": segmentation}


def _segmentation_loss(scores: Tensor, surfaces: Tensor) -> Tensor:
    """Cross-entropy, with more weight on the rare surfaces: they are the objects."""
    truth = nn.functional.adaptive_avg_pool2d(surfaces, (scores.shape[2], scores.shape[3]))
    weighted = truth * (truth.mean((0, 2, 3), keepdim=True) + 0.005).rsqrt()
    return -(weighted * scores[:, : truth.shape[1]].float().log_softmax(1)).sum() / weighted.sum()
