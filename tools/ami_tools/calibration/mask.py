"""A mask for what a wrist camera carries along: the parts of its image that never change."""

from collections.abc import Iterable
from itertools import islice

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.sensors.images import Mask, visible

HEIGHT = 240
MIN_IMAGES, MAX_IMAGES = 8, 600
MIN_CHANGE = 10.0
"""Grey levels by which the moving parts of the image must vary."""
STILL_SHARE = 0.25
MIN_AREA = 0.005


def find_mask(images: Iterable[np.ndarray]) -> Mask:
    """Still regions that reach the image's edge. The fingers stay visible if they open and close meanwhile."""
    stack = [_small(image) for image in islice(images, MAX_IMAGES)]
    if len(stack) < MIN_IMAGES or len({image.shape for image in stack}) > 1:
        raise AmiError(f"a mask needs {MIN_IMAGES} or more images of one size, from different poses of the arm.")
    change = np.std(stack, axis=0, dtype=np.float32).max(axis=-1)
    if (typical := np.percentile(change, 75)) < MIN_CHANGE:
        raise AmiError("the images are too similar. Swing the camera over a varied scene, and work the fingers.")
    still = (change < STILL_SHARE * typical).astype(np.uint8)
    still = cv2.morphologyEx(still, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    _, regions = cv2.connectedComponents(still)
    on_edge = np.unique(np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
    return _outlined(np.isin(regions, on_edge[on_edge > 0]))


def painted_mask(image: np.ndarray) -> Mask:
    """From an image of the camera's in which the parts to hide are painted pure magenta."""
    return _outlined(np.abs(_small(image).astype(int) - (255, 0, 255)).max(axis=-1) < 60)


def preview(mask: Mask, image: np.ndarray) -> np.ndarray:
    hidden = visible(mask.polygons, image.shape[1], image.shape[0]) == 0
    return np.where(hidden, image // 2 + np.array([127, 0, 127], np.uint8), image)


def _small(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (round(HEIGHT * image.shape[1] / image.shape[0]), HEIGHT), interpolation=cv2.INTER_AREA)


def _outlined(hidden: np.ndarray) -> Mask:
    """A ring, such as the dark around a fisheye's circle, is cut in two, because a polygon has no holes."""
    height, width = hidden.shape
    polygons = []
    for left, half in ((0, hidden[:, : width // 2 + 1]), (width // 2, hidden[:, width // 2 :])):
        grown = cv2.dilate(np.pad(half, 1).astype(np.uint8), np.ones((3, 3), np.uint8))
        for outline in cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            corners = cv2.approxPolyDP(outline, 1.0, closed=True).reshape(-1, 2) + np.array([left - 0.5, -0.5])
            if cv2.contourArea(outline) > MIN_AREA * hidden.size and len(corners) > 2:
                polygons.append(((corners - (width / 2, height / 2)) / height).round(4).tolist())
    if not polygons:
        raise AmiError("nothing to mask was found. Paint it magenta (255, 0, 255) in one image, and give --painted.")
    return Mask(polygons=tuple(polygons))
