"""Conversions of image tensors, which the networks and the augmentations share."""

from torch import Tensor

LEVELS = 32
"""Bins along each channel of the colour histogram."""
_MEAN, _DEVIATION = (0.485, 0.456, 0.406, 0.5), (0.229, 0.224, 0.225, 0.25)
"""ImageNet's, and then depth's."""


def to_images(image: Tensor) -> Tensor:
    """uint8 (B, history, H, W, C) to float (B, history, C, H, W) in 0..1, still channels-last in memory.

    The cast comes first, because TensorRT takes uint8 only as an input.
    """
    return image.float().div_(255).permute(0, 1, 4, 2, 3)


def zoomed_side(side: int, zoom: float) -> int:
    """The pixels across the middle 1/`zoom` of an image, with the same margin on either side."""
    return side - 2 * round((side - side / zoom) / 2)


def middle(images: Tensor, side: int) -> Tensor:
    """The central square of square images (..., H, W). Images that are no larger stay as they are."""
    margin = (images.shape[-1] - side) // 2
    return images[..., margin:-margin, margin:-margin] if margin > 0 else images


def as_imagenet(images: Tensor) -> Tensor:
    """Standardise images (B, C, H, W) in 0..1 as the pretrained backbones expect."""
    mean, deviation = (images.new_tensor(values[: images.shape[1]])[:, None, None] for values in (_MEAN, _DEVIATION))
    return (images - mean) / deviation


def bins_of(colours: Tensor) -> Tensor:
    """The histogram bin (...) of each of the colours (..., 3) in 0..1."""
    red, green, blue = colours.mul(255 / 256 * LEVELS).add_(0.05).int().unbind(-1)
    return (red * LEVELS + green) * LEVELS + blue
