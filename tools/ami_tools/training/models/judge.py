"""The judge: a small network on the policy's latent, which says how far the task is and whether it is going wrong."""

import torch
from torch import Tensor, nn

from ami_core.policy.stages import STAGES

WIDTH, PROTOTYPES = 128, 512
END_SHARPNESS = 100.0


class Judge(nn.Module):
    prototypes: Tensor
    """The centres of the demonstrations' latents."""
    threshold: Tensor
    """The distance from the nearest of them at which the risk is 1."""
    end_states: Tensor | None
    """(2, S): the lowest and the highest normalised state in which the task can be done. Only raw vectors have it:
    of an arm's gripper, the monitor knows whether it holds something."""

    def __init__(self, latent: int, raw_state: int = 0, follows_stages: bool = False) -> None:
        super().__init__()
        self.layers = _perceptron(latent, 2)
        self.stages = _perceptron(latent, STAGES) if follows_stages else None
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES, latent))
        self.register_buffer("threshold", torch.ones(1))
        self.register_buffer("end_states", torch.zeros(2, raw_state) if raw_state else None)

    def forward(self, latent: Tensor, doubt: Tensor | None = None, state: Tensor | None = None) -> Tensor:
        """(B, 4 + any stages): a `Judgement`. Of AMI's two embeddings it reads only the invariant one."""
        latent = latent[:, : self.prototypes.shape[1]]
        squared_distances = (latent[:, None] - self.prototypes).square().sum(2)
        nearest = (-(-squared_distances).amax(1, keepdim=True)).sqrt()
        doubt = 0 * nearest if doubt is None else doubt
        scores = self.layers(latent).sigmoid()
        if self.end_states is not None and state is not None:
            outside = torch.cat([self.end_states[0] - state, state - self.end_states[1]], dim=1).amax(1, keepdim=True)
            scores = torch.cat([scores[:, :1], scores[:, 1:] * (-END_SHARPNESS * outside).sigmoid()], dim=1)
        stages = [self.stages(latent).softmax(1)] if self.stages else []
        return torch.cat([scores, nearest / self.threshold, doubt, *stages], dim=1)


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, outputs)
    )
