"""What gets exported: from a camera's bytes to a chunk in metres, whole or in two parts."""

import torch
from torch import Tensor, nn

from ami_tools.training.models.action_prefix import joined
from ami_tools.training.models.network import PolicyNetwork, to_images


class Frames(nn.Module):
    """Each camera's uint8 images (B, T, H, W, C) to its features (B, T, F). Then the newest frames' novelty."""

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


class Chunks(nn.Module):
    """Each camera's features, the state, the noise and, if the policy takes one, the prefix, to actions."""

    def __init__(self, network: PolicyNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        network = self.network
        *features, state, noise = inputs[:-1] if network.settings.prefix_steps else inputs
        latent = network.encoder.fused(features, network.normalised(state))
        chunk = network.action_range.restore(network.sample(latent, noise, inputs[-1]))
        return joined(chunk, inputs[-1]) if network.settings.prefix_steps else chunk


class Whole(Frames):
    """The images and the other inputs, to the actions and the novelty."""

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        cameras = len(inputs) - 2 - bool(self.network.settings.prefix_steps)
        seen = super().forward(*inputs[:cameras])
        return [Chunks(self.network)(*seen[:cameras], *inputs[cameras:]), *seen[cameras:]]
