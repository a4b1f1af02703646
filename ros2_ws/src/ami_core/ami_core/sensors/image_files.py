"""JPEG, PNG and similar files. Their size is read from the header, and checked, before any pixel is decoded."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import refuse_pointer
from ami_core.robot.fields import MAX_SIDE

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Our own limit is lower than Pillow's.


class TooLarge(AmiError):
    def __init__(self, name: object) -> None:
        super().__init__(f"{name} is over the limit of {MAX_SIDE} pixels a side. Shrink or remove it.")


def require_size(width: float, height: float, name: object) -> None:
    if max(width, height) > MAX_SIDE:
        raise TooLarge(name)


def decode(data: bytes | np.ndarray, name: str, flags: int) -> np.ndarray:
    """The pixels as `cv2.imdecode` gives them with these flags."""
    raw = np.frombuffer(data, np.uint8)
    refuse_pointer(raw[:64].tobytes(), name)
    try:
        with Image.open(io.BytesIO(raw.data), formats=_FORMATS) as header:
            require_size(*header.size, name)
        pixels = cv2.imdecode(raw, flags)
    except Image.DecompressionBombError:
        raise TooLarge(name) from None
    except (OSError, ValueError, cv2.error):
        pixels = None
    if pixels is None:
        raise AmiError(f"{name} is not a readable image. Replace or remove it.")
    return pixels
