"""Training a chunk to carry on from the steps that the arm is already committed to."""

import torch
from torch import Tensor

SHARE = 0.6
MOST_ERROR = 0.4
"""Of a prefix, a step, as a share of how far a step usually goes."""
RETURN_STEPS = 2.2


def rehearse(actions: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """A prefix (B, steps, A + 1) of steps 1 and on, each with a last column that is 1 if it counts, and its chunk.

    On a robot the prefix is the policy's own last guess. Shown only true ones, it would extend its mistakes and stop
    looking. So the prefix drifts from the demonstration, and the chunk follows it and then eases back.
    """
    count, device = len(actions), actions.device
    if not steps:
        return actions.new_zeros(count, 0, actions.shape[2] + 1), actions
    step = torch.arange(actions.shape[1], device=device)[:, None]
    length = torch.randint(1, steps + 1, (count, 1, 1), device=device) * (
        torch.rand(count, 1, 1, device=device) < SHARE
    )
    size = (actions[:, 2] - actions[:, 1]).std(0) * MOST_ERROR * torch.rand(count, 1, 1, device=device) * (length > 0)
    offset, drift = torch.randn(2, count, 1, actions.shape[2], device=device) * size
    fading = (-(((step - length).clamp(min=0) / RETURN_STEPS) ** 2)).exp() * (step > 0)
    chunk = actions + (offset + step * drift) * fading
    counts = (step <= length).float()
    return torch.cat([chunk * counts, counts], dim=2)[:, 1 : steps + 1], chunk
