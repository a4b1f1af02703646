"""What a stereo camera makes of the true depth: blotches that grow with the distance, and holes at the edges."""

import cv2
import numpy as np

BLOTCHES = 48
"""Along the image's height. Stereo matches windows of pixels, so neighbours err together."""
EDGE = 0.1
"""Neighbouring depths that differ by more than this share hide each other from one of the two views."""
LOST = 0.02
"""The share of the blotches in which no match is found."""


def stereo_depth(depth: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Metres, with NaN for a hole. The error's deviation is `noise` times the square of the distance."""
    height, width = depth.shape
    draws = rng.standard_normal((BLOTCHES, BLOTCHES * width // height), np.float32)
    errors, is_lost = (
        cv2.resize(field, (width, height), interpolation=cv2.INTER_NEAREST)
        for field in (draws, (rng.random(draws.shape) < LOST).astype(np.uint8))
    )
    is_edge = np.abs(np.diff(depth, axis=1, prepend=depth[:, :1])) > EDGE * depth
    measured = depth + noise * depth**2 * errors
    return np.where(is_edge | (is_lost > 0) | (measured <= 0), np.float32("nan"), measured)
