"""Textured materials, and the pieces from which the objects' textures are drawn."""

from collections.abc import Sequence
from typing import Any

import cv2
import mujoco
import numpy as np

PRINT_SIZE = 128
"""The side in pixels of a small object's texture."""


def add_material(spec: mujoco.MjSpec, name: str, pixels: np.ndarray, specular: float = 0.0) -> None:
    """Add an RGB uint8 texture, and a material of the same name. A geom's colour multiplies the texture."""
    height, width = pixels.shape[:2]
    texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height, nchannel=3)
    texture.data = pixels.tobytes()
    spec.add_material(name=name, specular=specular).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name


def set_texture(model: mujoco.MjModel, name: str, pixels: np.ndarray) -> None:
    """Replace a compiled texture's pixels, resized to fit."""
    texture = model.texture(name)
    fitted = cv2.resize(np.ascontiguousarray(pixels), (int(texture.width[0]), int(texture.height[0])))
    model.tex_data[texture.adr[0] : texture.adr[0] + fitted.size] = fitted.ravel()


def banded(bands: Sequence[tuple[float, Any]], is_round: bool = False) -> np.ndarray:
    """A block's texture with bands around its sides.

    Each band is (depth, colour), and lasts until the next. Depth is -1 at the middle of the top face, 0 at its edge,
    and 1 at the bottom. A colour is RGB or a grey level, from 0 to 255.
    """
    offsets = 2 * (np.indices((PRINT_SIZE, PRINT_SIZE)) + 0.5) / PRINT_SIZE - 1
    depth = 2 * np.linalg.norm(offsets, 2 if is_round else np.inf, axis=0) - 1
    colours = np.array([np.broadcast_to(colour, 3) for _, colour in bands], np.uint8)
    return colours[np.digitize(depth, [start for start, _ in bands[1:]])]


def write(pixels: np.ndarray, text: str, origin: tuple[int, int], scale: float, grey: int) -> None:
    cv2.putText(pixels, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (grey,) * 3, 1, cv2.LINE_AA)


def grainy(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The texture with the uneven tone of used plastic."""
    stains = cv2.resize(rng.normal(size=(9, 9)), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    tone = 1 + 0.025 * stains + 0.02 * rng.normal(size=stains.shape)
    return np.clip(pixels * tone[..., None], 0, 255).astype(np.uint8)
