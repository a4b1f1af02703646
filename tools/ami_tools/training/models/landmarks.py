"""Landmarks: keypoints that are taught where to be, around the place of the grasp and at the open fingertips."""

import torch
from torch import Tensor, nn

GRASP_POINTS = ((0, 0, 0), (0.035, 0, 0), (-0.035, 0, 0), (0, 0.035, 0), (0, -0.035, 0))
"""Metres, in the TCP's frame at the grasp. Their image shows the grasp's position, distance and heading."""
HAND_POINTS = ((0.045, 0, 0), (-0.045, 0, 0))
"""In the present TCP's frame. They move in the image only if the camera has moved on its mount."""
COUNT = len(GRASP_POINTS) + len(HAND_POINTS)
GAIN, DISTANCE_WEIGHT = 5.0, 5.0


class Landmarks(nn.Module):
    """Feature maps (B, channels, h, w) to points (B, COUNT, 2), where the image runs from −1 to 1.

    Each cell of the maps scores its four quarters.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.keypoints = nn.Conv2d(channels, 4 * COUNT, 1)

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):  # bfloat16 would round them to a quarter of a pixel.
            return self._scores(maps.float()).softmax(-1) @ _places(maps)

    def loss(self, maps: Tensor, truth: Tensor) -> Tensor:
        """A heat map's cross-entropy, which favours one peak, plus the distance. Points that are NaN do not count."""
        is_known, truth = truth.isfinite().all(-1), truth.nan_to_num().clamp(-1, 1)
        with torch.autocast(maps.device.type, enabled=False):
            scores, places = self._scores(maps.float()), _places(maps)
            per_unit = truth.new_tensor([maps.shape[3] - 0.5, maps.shape[2] - 0.5])
            target = (1 - (truth[:, :, None] - places).abs() * per_unit).relu().prod(-1)
            distance = (scores.softmax(-1) @ places - truth).abs().mean(-1)
            errors = DISTANCE_WEIGHT * distance - (target * scores.log_softmax(-1)).sum(-1)
        return (errors * is_known).sum() / is_known.sum().clamp(min=1)

    def _scores(self, maps: Tensor) -> Tensor:
        return self.keypoints(maps).reshape(len(maps), COUNT, -1)


def seen_from_the_hand(points: Tensor) -> Tensor:
    """(B, 2·COUNT + 2): the points relative to the middle of the fingertips, and that middle."""
    middle = points[:, len(GRASP_POINTS) :].mean(1, keepdim=True)
    return torch.cat([GAIN * (points - middle), middle], dim=1).flatten(1)


def _places(maps: Tensor) -> Tensor:
    """(4·h·w, 2): where each quarter of each cell is, in the order of the scores."""
    y, x = (torch.linspace(-1, 1, 2 * side, device=maps.device).view(side, 2).T for side in maps.shape[2:])
    return torch.stack(torch.broadcast_tensors(x[None, :, None, :], y[:, None, :, None]), dim=-1).reshape(-1, 2)
