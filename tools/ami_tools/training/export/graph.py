"""The modules that are exported: from uint8 images to a chunk in the dataset's units, as one graph or as two."""

import torch
from torch import Tensor, nn

from ami_tools.training.models.action_prefix import with_exact_prefix
from ami_tools.training.models.images import to_images
from ami_tools.training.models.judge import Judge
from ami_tools.training.models.network import PolicyNetwork


class EncoderGraph(nn.Module):
    """Maps each camera's uint8 images (B, T, H, W, C) to features (B, T, F), and scores its newest for novelty."""

    def __init__(self, network: PolicyNetwork, monitors: nn.ModuleList) -> None:
        super().__init__()
        self.network, self.monitors = network, monitors

    def forward(self, *images: Tensor) -> list[Tensor]:
        features = [
            self.network.encoder.features(camera, to_images(image).flatten(0, 1)).unflatten(0, image.shape[:2])
            for camera, image in enumerate(images)
        ]
        scores = [monitor(image.float()[:, -1, ..., :3]) for monitor, image in zip(self.monitors, images, strict=False)]
        return [*features, torch.stack(scores, dim=1)] if scores else features


class ActionGraph(nn.Module):
    """Maps each camera's features, the state, the noise and any prefix to actions (B, horizon, A) and any judgement."""

    def __init__(self, network: PolicyNetwork, judge: Judge | None = None) -> None:
        super().__init__()
        self.network, self.judge = network, judge

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        network = self.network
        *features, state, noise = inputs[:-1] if network.settings.prefix_steps else inputs
        state = network.normalised(state)
        latent = network.encoder.fused(features, state)
        chunk = network.action_range.restore(network.sample(latent, noise, inputs[-1]))
        actions = with_exact_prefix(chunk, inputs[-1]) if network.settings.prefix_steps else chunk
        return [actions, self.judge(latent, network.encoder.doubt(features, state), state)] if self.judge else [actions]


class PolicyGraph(EncoderGraph):
    """Both graphs in one: from the images and the other inputs to the actions, the judgement and the novelty scores."""

    def __init__(self, network: PolicyNetwork, monitors: nn.ModuleList, judge: Judge | None = None) -> None:
        super().__init__(network, monitors)
        self.judge = judge

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        cameras = len(inputs) - 2 - bool(self.network.settings.prefix_steps)
        encoded = super().forward(*inputs[:cameras])
        return [*ActionGraph(self.network, self.judge)(*encoded[:cameras], *inputs[cameras:]), *encoded[cameras:]]
