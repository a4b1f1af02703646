"""Photometric augmentations of whole images."""

import math

import torch
from torch import Tensor

from ami_tools.training.augmentations.draws import chance, uniform
from ami_tools.training.augmentations.patterns import Patterns


def relight(images: Tensor, patterns: Patterns) -> Tensor:
    """Change the light's strength and colour, add shadows, then clip and round as an 8-bit sensor does."""
    tint = uniform(images, -2, 0, channels=3).mul_(uniform(images, 0.3, 1.3)).exp_()
    gain = tint / tint.amax(2, keepdim=True) * uniform(images, math.log(0.2), math.log(3)).exp_()
    shadow = patterns.shade(len(images), images.shape[3:]).mul_(-uniform(images, 0.2, 0.7) * chance(images, 0.7))
    return (images * shadow.add_(1)).mul_(255 * gain).clamp_(max=255).round_().div_(255)


def overlay(images: Tensor, patterns: Patterns) -> Tensor:
    return images.lerp(patterns.paint(len(images), images.shape[3:]), uniform(images, 0.1, 0.6))


def colour_jitter(images: Tensor) -> Tensor:
    """The usual brightness, contrast, saturation and hue, as one matrix."""
    grey, same = images.new_full((3, 3), 1 / 3), torch.eye(3, device=images.device)
    across = (same.roll(1, 0) - same.roll(1, 1)) / math.sqrt(3)  # The cross product with the axis of greys.
    hue = uniform(images, -math.pi, math.pi)[:, 0] * uniform(images, 0, 1)[:, 0]
    turned = hue.cos() * (same - grey) + hue.sin() * across
    changed = ((grey + uniform(images, 0.5, 1.5)[:, 0] * turned) @ images.flatten(3)).view(images.shape)
    mean = changed.mean((1, 2, 3, 4), keepdim=True)
    return changed.sub_(mean).mul_(uniform(images, 0.6, 1.4)).add_(mean).mul_(uniform(images, 0.4, 1.6)).clamp_(0, 1)


def corrupt_depth(depth: Tensor, patterns: Patterns) -> Tensor:
    """Add false relief, as a depth model or sensor does when paint and shadows change. Holes stay holes.

    Otherwise a policy would learn to trust a channel that fails in the same scenes as colour.
    """
    count, size = len(depth), depth.shape[3:]
    false = patterns.paint(count, size)[:, :, :1].lerp(patterns.shade(count, size), uniform(depth, 0, 0.7))
    return depth.lerp(false, uniform(depth, 0, 1)).clamp_(min=1 / 255) * (depth > 0)
