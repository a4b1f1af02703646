"""The action prefix (real-time chunking): a chunk must continue the steps that the arm is already committed to."""

import torch
from torch import Tensor, nn

PREFIX_SHARE, LATE_SHARE = 0.7, 0.25
"""The share of the chunks that get a prefix, and the share of those that begin late."""
MOST_ERROR = 0.4
"""The largest error added to each step of a prefix, as a share of a step's usual length."""
RETURN_STEPS = 2.2
"""The scale, in steps, over which an error fades after the prefix."""


def draw_prefix(actions: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Draw a random prefix for each of the demonstrated chunks (B, horizon, A), and the chunk to train on with it.

    The prefix (B, steps, A + 1) begins at step 1, and its last column is 1 for the steps that are valid. On a robot it
    is the policy's own last prediction, and a policy trained on exact prefixes would extend its mistakes and ignore
    the images. So the prefix drifts from the demonstration, and the chunk follows it and then eases back. An arm at
    rest is committed to staying there, so some chunks wait through part of their prefix, and begin late.
    """
    count, device = len(actions), actions.device
    if not steps:
        return actions.new_zeros(count, 0, actions.shape[2] + 1), actions
    step = torch.arange(actions.shape[1], device=device)[:, None]

    def uniform() -> Tensor:
        return torch.rand(count, 1, 1, device=device)

    length = torch.randint(1, steps + 1, (count, 1, 1), device=device) * (uniform() < PREFIX_SHARE)
    size = (actions[:, 2] - actions[:, 1]).std(0) * MOST_ERROR * uniform() * (length > 0)
    late = (uniform() * length).ceil() * (uniform() < LATE_SHARE)
    actions = actions.gather(1, (step - late).clamp(min=0).long().expand_as(actions))
    offset, drift = torch.randn(2, count, 1, actions.shape[2], device=device) * size
    fading = _fading(step, length) * (step > 0)
    chunk = actions + (offset + step * drift) * fading * (late == 0)
    valid = (step <= length).float()
    return torch.cat([chunk * valid, valid], dim=2)[:, 1 : steps + 1], chunk


def with_exact_prefix(chunk: Tensor, prefix: Tensor) -> Tensor:
    """Overwrite the start of the chunk with its prefix, and fade the correction out over the following steps.

    The network copies a prefix only to within a millimetre or two.
    """
    steps, valid = prefix.shape[1], prefix[..., -1:]
    step, length = torch.arange(chunk.shape[1], device=chunk.device)[:, None], valid.sum(1, keepdim=True)
    errors = nn.functional.pad((prefix[..., :-1] - chunk[:, 1 : steps + 1]) * valid, (0, 0, 1, len(step) - steps - 1))
    last = (errors * (step == length)).sum(1, keepdim=True)
    return chunk + errors + last * _fading(step, length) * (step > length)


def _fading(step: Tensor, length: Tensor) -> Tensor:
    return (-((step - length).clamp(min=0) / RETURN_STEPS).square()).exp()
