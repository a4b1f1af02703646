"""Training a chunk to carry on from the steps that the arm is already committed to."""

import torch
from torch import Tensor, nn

SHARE, LATE_SHARE = 0.7, 0.25
MOST_ERROR = 0.4
"""Of a prefix, a step, as a share of how far a step usually goes."""
RETURN_STEPS = 2.2


def rehearse(actions: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """A prefix (B, steps, A + 1) of steps 1 and on, each with a last column that is 1 if it counts, and its chunk.

    On a robot the prefix is the policy's own last guess. Shown only true ones, it would extend its mistakes and stop
    looking. So the prefix drifts from the demonstration, and the chunk follows it and then eases back.
    An arm at rest is committed to staying there, so some chunks wait through part of their prefix, and begin late.
    """
    count, device = len(actions), actions.device
    if not steps:
        return actions.new_zeros(count, 0, actions.shape[2] + 1), actions
    step = torch.arange(actions.shape[1], device=device)[:, None]
    length = torch.randint(1, steps + 1, (count, 1, 1), device=device) * (
        torch.rand(count, 1, 1, device=device) < SHARE
    )
    size = (actions[:, 2] - actions[:, 1]).std(0) * MOST_ERROR * torch.rand(count, 1, 1, device=device) * (length > 0)
    late = (torch.rand(count, 1, 1, device=device) * length).ceil() * (
        torch.rand(count, 1, 1, device=device) < LATE_SHARE
    )
    actions = actions.gather(1, (step - late).clamp(min=0).long().expand_as(actions))
    offset, drift = torch.randn(2, count, 1, actions.shape[2], device=device) * size
    fading = _fading(step, length) * (step > 0)
    chunk = actions + (offset + step * drift) * fading * (late == 0)
    counts = (step <= length).float()
    return torch.cat([chunk * counts, counts], dim=2)[:, 1 : steps + 1], chunk


def joined(chunk: Tensor, prefix: Tensor) -> Tensor:
    """The chunk with exactly its prefix. A network copies it only to a millimetre or two, and the rest fades out."""
    steps, counts = prefix.shape[1], prefix[..., -1:]
    step, length = torch.arange(chunk.shape[1], device=chunk.device)[:, None], counts.sum(1, keepdim=True)
    errors = nn.functional.pad((prefix[..., :-1] - chunk[:, 1 : steps + 1]) * counts, (0, 0, 1, len(step) - steps - 1))
    last = (errors * (step == length)).sum(1, keepdim=True)
    return chunk + errors + last * _fading(step, length) * (step > length)


def _fading(step: Tensor, length: Tensor) -> Tensor:
    return (-((step - length).clamp(min=0) / RETURN_STEPS).square()).exp()
