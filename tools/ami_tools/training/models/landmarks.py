"""Landmarks: keypoints that are taught where to be, around the place of the grasp and at the open fingertips."""

import torch
from torch import Tensor, nn

GRASP_POINTS = ((0, 0, 0), (0.035, 0, 0), (-0.035, 0, 0), (0, 0.035, 0), (0, -0.035, 0))
"""Metres, in the TCP's frame at the grasp. Their image shows the grasp's position, distance and heading."""
HAND_POINTS = ((0.045, 0, 0), (-0.045, 0, 0))
"""In the present TCP's frame. They move in the image only if the camera has moved on its mount."""
COUNT = len(GRASP_POINTS) + len(HAND_POINTS)
MIRRORED = (0, 2, 1, 3, 4, 6, 5)
"""Each landmark's counterpart on the other side of the hand."""
GAIN, DISTANCE_WEIGHT, OFFSET_WEIGHT, OFFSET_SCALE = 5.0, 7.5, 10.0, 0.1
DECISIVENESS = 30.0
"""How sharply the likeliest place is preferred to the next."""


class Landmarks(nn.Module):
    """Finds the landmarks in feature maps (B, channels, h, w) of the central 1/`zoom` of an image.

    Each cell scores its four quarters as each landmark. It also says where the grasp's outer points would lie around
    its centre. Those are taken from the likeliest centre, so all come from one object, even if two look alike.
    """

    def __init__(self, channels: int, zoom: float) -> None:
        super().__init__()
        self.scores = nn.Conv2d(channels, 4 * COUNT, 1)
        self.offsets = nn.Conv2d(channels, 2 * (len(GRASP_POINTS) - 1), 1)
        self._reach = 1 / zoom

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The points (B, COUNT, 2), where the whole image runs from −1 to 1, and the doubt (B, 1).

        The doubt is the probability that the grasp is not at the place that was chosen.
        """
        with torch.autocast(maps.device.type, enabled=False):  # bfloat16 would round them to a quarter of a pixel.
            maps, places = maps.float(), self._places(maps)
            chances = self._scores(maps).softmax(-1)
            around = _summed_around(chances[:, :1], maps)
            best = around.amax(-1, keepdim=True)
            weights = chances[:, :1] * _summed_around((DECISIVENESS * around / best).softmax(-1), maps)
            weights = weights / weights.sum(-1, keepdim=True)
            centre = weights @ places
            hand = chances[:, len(GRASP_POINTS) :] @ places
            return torch.cat([centre, centre + self._offsets(maps, weights), hand], dim=1), 1 - best[:, 0]

    def loss(self, maps: Tensor, truth: Tensor) -> Tensor:
        """The heat maps' cross-entropy, which favours one peak, plus the distances. A NaN point does not count."""
        peaks = truth.clamp(-self._reach, self._reach)
        with torch.autocast(maps.device.type, enabled=False):
            maps, places, aims = maps.float(), self._places(maps), peaks.nan_to_num()
            scores, per_unit = self._scores(maps), truth.new_tensor([maps.shape[3] - 0.5, maps.shape[2] - 0.5])
            target = (1 - (aims[:, :, None] - places).abs() * per_unit / self._reach).relu().prod(-1)
            distance = (scores.softmax(-1) @ places - aims).abs().mean(-1)
            errors = DISTANCE_WEIGHT * distance - (target * scores.log_softmax(-1)).sum(-1)
            offsets = truth[:, 1 : len(GRASP_POINTS)] - truth[:, :1]
            misses = (self._offsets(maps, target[:, :1]) - offsets.nan_to_num()).abs().mean(-1)
        return _mean_where_known(errors, peaks) + OFFSET_WEIGHT * _mean_where_known(misses, offsets)

    def _scores(self, maps: Tensor) -> Tensor:
        """(B, COUNT, 4·h·w), row by row."""
        scores = self.scores(maps).unflatten(1, (-1, 2, 2))
        return scores.permute(0, 1, 4, 2, 5, 3).flatten(2)

    def _offsets(self, maps: Tensor, weights: Tensor) -> Tensor:
        """(B, 4, 2): the cells' offsets, averaged by `weights` (B, 1, 4·h·w)."""
        by_cell = weights.reshape(-1, maps.shape[2], 2, maps.shape[3], 2).sum((2, 4))
        return OFFSET_SCALE * (self.offsets(maps) * by_cell[:, None]).sum((2, 3)).unflatten(1, (-1, 2))

    def _places(self, maps: Tensor) -> Tensor:
        """(4·h·w, 2): where each quarter of each cell is."""
        y, x = (torch.linspace(-self._reach, self._reach, 2 * side, device=maps.device) for side in maps.shape[2:])
        return torch.stack(torch.broadcast_tensors(x[None, :], y[:, None]), dim=-1).reshape(-1, 2)


def seen_from_the_hand(points: Tensor) -> Tensor:
    """(B, 2·COUNT + 2): the points relative to the middle of the fingertips, and that middle."""
    middle = points[:, len(GRASP_POINTS) :].mean(1, keepdim=True)
    return torch.cat([GAIN * (points - middle), middle], dim=1).flatten(1)


def _summed_around(values: Tensor, maps: Tensor) -> Tensor:
    """For each quarter in `values` (B, 1, 4·h·w), the sum over it and its eight neighbours."""
    grid = values.unflatten(2, (2 * maps.shape[2], -1))
    return nn.functional.conv2d(grid, grid.new_ones(1, 1, 3, 3), padding=1).flatten(2)


def _mean_where_known(errors: Tensor, points: Tensor) -> Tensor:
    is_known = points.isfinite().all(-1)
    return (errors * is_known).sum() / is_known.sum().clamp(min=1)
