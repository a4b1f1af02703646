"""A mask for what a wrist camera carries along: the parts of its picture that never change."""

from collections.abc import Iterable
from itertools import islice

import cv2
import numpy as np

from ami_core.errors import AmiError
from ami_core.pictures import Mask, visible

HEIGHT = 240
MIN_PICTURES, MAX_PICTURES = 8, 600
MIN_CHANGE = 10.0
"""Grey levels by which the moving parts of the picture must vary."""
STILL_SHARE = 0.25
MIN_AREA = 0.005


def find_mask(pictures: Iterable[np.ndarray]) -> Mask:
    """Still regions that reach the picture's edge. The fingers stay visible if they open and close meanwhile."""
    stack = [_small(picture) for picture in islice(pictures, MAX_PICTURES)]
    if len(stack) < MIN_PICTURES or len({picture.shape for picture in stack}) > 1:
        raise AmiError(f"a mask needs {MIN_PICTURES} or more pictures of one size, from different poses of the arm.")
    change = np.std(stack, axis=0, dtype=np.float32).max(axis=-1)
    if (typical := np.percentile(change, 75)) < MIN_CHANGE:
        raise AmiError("the pictures are too similar. Swing the camera over a varied scene, and work the fingers.")
    still = (change < STILL_SHARE * typical).astype(np.uint8)
    still = cv2.morphologyEx(still, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    _, regions = cv2.connectedComponents(still)
    on_edge = np.unique(np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
    return _outlined(np.isin(regions, on_edge[on_edge > 0]))


def painted_mask(picture: np.ndarray) -> Mask:
    """From a picture of the camera's in which the parts to hide are painted pure magenta."""
    return _outlined(np.abs(_small(picture).astype(int) - (255, 0, 255)).max(axis=-1) < 60)


def preview(mask: Mask, picture: np.ndarray) -> np.ndarray:
    hidden = visible(mask.polygons, picture.shape[1], picture.shape[0]) == 0
    return np.where(hidden, picture // 2 + np.array([127, 0, 127], np.uint8), picture)


def _small(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(
        picture, (round(HEIGHT * picture.shape[1] / picture.shape[0]), HEIGHT), interpolation=cv2.INTER_AREA
    )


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
        raise AmiError("nothing to mask was found. Paint it magenta (255, 0, 255) in one picture, and give --painted.")
    return Mask(polygons=tuple(polygons))
