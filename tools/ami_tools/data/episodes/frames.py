"""One camera's frames in an episode. They are decoded only when they are asked for."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.sensors import images
from ami_core.sensors.depth import depth_images
from ami_core.sensors.images import View

MAX_BAD_FRAMES = 30
"""With more unreadable frames than this in one camera, the episode is left out."""
SIZE_VOTES = 5

Read = Callable[[Sequence[int]], Iterator[np.ndarray]]
"""Yields the uint8 RGB images (H, W, 3) at these rising indices, and raises AmiError at one that does not decode."""


@dataclass(frozen=True)
class Frames:
    """One camera's images in an episode. `all()` and `read(indices)` decode them, as uint8 RGB arrays (H, W, 3)."""

    view: View
    """The camera's intrinsics at the stored size, and its mask."""
    times: np.ndarray
    """(N,) capture times, in seconds."""
    read: Read
    depths: Mapping[int, Any] = field(default_factory=dict)
    """By frame index, the PNG of the depth image that was measured with it. `depth` decodes one."""

    @classmethod
    def of(cls, view: View, times: np.ndarray, read: Read, source: object) -> "Frames":
        """Wrap `read` so that an image with another aspect ratio than the calibration's counts as unreadable."""
        lens = view.lens

        def checked(indices: Sequence[int]) -> Iterator[np.ndarray]:
            for index, image in zip(indices, read(indices), strict=False):
                height, width = image.shape[:2]
                if not lens.has_shape(width, height):
                    raise AmiError(f"frame {index} of {source} is {width}×{height}, not {lens.width}×{lens.height}.")
                yield image

        return cls(view, times, checked)

    def depth(self, index: int) -> np.ndarray:
        """The measured depth (H, W) of a frame, in metres. Raises KeyError unless `index` is in `depths`."""
        return depth_images.from_png(self.depths[index], f"the depth of frame {index}")

    def all(self) -> Iterator[np.ndarray]:
        """Decode every image, in order."""
        return self.read(range(len(self.times)))

    def take(self, kept: np.ndarray) -> "Frames":
        """Only the frames at these indices, in their order."""
        if np.array_equal(kept, np.arange(len(self.times))):
            return self

        def read(indices: Sequence[int]) -> Iterator[np.ndarray]:
            wanted = kept[list(indices)].tolist()
            stored = zip(sorted(wanted), self.read(sorted(wanted)), strict=True)
            early: dict[int, np.ndarray] = {}
            for index in wanted:
                while index not in early:
                    early.update([next(stored)])
                yield early.pop(index)

        depths = {new: self.depths[old] for new, old in enumerate(kept.tolist()) if old in self.depths}
        return replace(self, times=self.times[kept], read=read, depths=depths)

    def unreadable(self) -> dict[int, AmiError]:
        """Decode every frame, and return the error of each that fails, by index. Raises if too many fail."""
        errors: dict[int, AmiError] = {}
        index, count = 0, len(self.times)
        while index < count:
            try:
                for _ in self.read(range(index, count)):
                    index += 1
                break
            except AmiError as error:
                errors[index], index = error, index + 1
            if len(errors) > min(MAX_BAD_FRAMES, count // 2):
                raise next(iter(errors.values()))
        return errors


def file_reader(files: Sequence[Any], source: object) -> Read:
    """A `Read` for frames that are each stored as the bytes of a JPEG, PNG or similar file."""
    return lambda indices: (images.from_camera_file(files[i], f"frame {i} of {source}") for i in indices)


def usual_size(read: Read, count: int) -> tuple[int, int]:
    """The most common width and height among the first `SIZE_VOTES` frames, so that one odd frame does not set it."""
    sizes, errors = Counter[tuple[int, int]](), []
    for index in range(min(count, SIZE_VOTES)):
        try:
            height, width = next(read([index])).shape[:2]
            sizes[width, height] += 1
        except AmiError as error:
            errors.append(error)
        if 2 in sizes.values():
            break
    if not sizes:
        raise errors[0]
    return sizes.most_common(1)[0][0]
