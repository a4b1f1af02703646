"""The judge: a small network on the policy's latent, which says how far the task is and whether it is going wrong."""

import torch
from torch import Tensor, nn

WIDTH, PROTOTYPES = 128, 512


class Judge(nn.Module):
    prototypes: Tensor
    """The centres of the demonstrations' latents."""
    threshold: Tensor
    """The distance from the nearest of them at which the risk is 1."""

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(latent, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 2)
        )
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES, latent))
        self.register_buffer("threshold", torch.ones(1))

    def forward(self, latent: Tensor, doubt: Tensor | None = None) -> Tensor:
        """(B, 4): the fields of a `Judgement`. Of AMI's two embeddings it reads only the invariant one."""
        latent = latent[:, : self.prototypes.shape[1]]
        squared_distances = (latent[:, None] - self.prototypes).square().sum(2)
        nearest = (-(-squared_distances).amax(1, keepdim=True)).sqrt()
        doubt = 0 * nearest if doubt is None else doubt
        return torch.cat([self.layers(latent).sigmoid(), nearest / self.threshold, doubt], dim=1)
