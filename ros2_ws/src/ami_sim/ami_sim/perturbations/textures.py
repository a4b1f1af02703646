"""Test textures for the table, floor and walls: procedural, or from the user's photos. Training never uses them."""

import hashlib
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.sensors.images import decompress
from ami_sim.world import room

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
MAX_PHOTOS, MAX_PHOTO_BYTES = 500, 50 << 20


@cache
def load_photos(folder: Path) -> tuple[np.ndarray, ...]:
    """The middle square of each image in the folder, in the order of their names."""
    if not folder.is_dir():
        raise AmiError(f"{folder} is not a folder. Give a folder of photos for the textures.")
    paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
    if not 1 <= len(paths) <= MAX_PHOTOS:
        raise AmiError(f"{folder} holds {len(paths)} images. Put 1 to {MAX_PHOTOS} there: {' '.join(SUFFIXES)}")
    return tuple(map(_load_photo, paths))


def _load_photo(path: Path) -> np.ndarray:
    if path.stat().st_size > MAX_PHOTO_BYTES:
        raise AmiError(f"{path} is over the limit of 50 MiB for a texture. Shrink it.")
    photo = decompress(path.read_bytes(), str(path))
    side = min(photo.shape[:2])
    top, left = ((length - side) // 2 for length in photo.shape[:2])
    square = photo[top : top + side, left : left + side]
    return cv2.resize(square, (room.TEXTURE_SIZE, room.TEXTURE_SIZE), interpolation=cv2.INTER_AREA)


def plain_or_wood(rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return np.full((room.TEXTURE_SIZE, room.TEXTURE_SIZE, 3), rng.integers(30, 226, 3), np.uint8)
    return room.wood(rng, rng.uniform(0.3, 0.9) * np.array([1, rng.uniform(0.6, 0.85), rng.uniform(0.35, 0.6)]))


def pattern(rng: np.random.Generator) -> np.ndarray:
    """Stripes, checks or blobs, in any colours."""
    size, cells = room.TEXTURE_SIZE, int(rng.integers(8, 40))
    y, x = np.indices((size, size)) * cells / size
    turn = rng.uniform(0, np.pi)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    blobs = 1.5 * cv2.resize(rng.normal(size=(cells, cells)), (size, size), interpolation=cv2.INTER_CUBIC)
    regions = (along, np.floor(along) + np.floor(across), blobs)[rng.integers(3)]
    palette = rng.integers(0, 256, (rng.integers(2, 5), 3), np.uint8)
    return palette[np.floor(regions).astype(int) % len(palette)]


def fingerprint(folder: Path) -> str:
    return hashlib.sha256(np.array(load_photos(folder)).tobytes()).hexdigest()[:16]
