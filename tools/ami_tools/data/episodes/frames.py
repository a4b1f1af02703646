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
"""With more unreadable frames than this, the camera counts as unreadable."""
SIZE_VOTES = 5

Read = Callable[[Sequence[int]], Iterator[np.ndarray]]
"""Gives the RGB images at these rising indices, and raises at one that is unreadable."""


@dataclass(frozen=True)
class Frames:
    view: View
    """The lens at the stored size, and the mask to apply."""
    times: np.ndarray
    read: Read
    depths: Mapping[int, Any] = field(default_factory=dict)
    """By a frame's index, the PNG of the depth that was measured with it."""

    @classmethod
    def of(cls, view: View, times: np.ndarray, read: Read, source: object) -> "Frames":
        """A frame of another shape than the lens's counts as unreadable, since the lens says nothing of it."""
        lens = view.lens

        def checked(indices: Sequence[int]) -> Iterator[np.ndarray]:
            for index, image in zip(indices, read(indices), strict=False):
                height, width = image.shape[:2]
                if not lens.has_shape(width, height):
                    raise AmiError(f"frame {index} of {source} is {width}×{height}, not {lens.width}×{lens.height}.")
                yield image

        return cls(view, times, checked)

    def depth(self, index: int) -> np.ndarray:
        return depth_images.from_png(self.depths[index], f"the depth of frame {index}")

    def all(self) -> Iterator[np.ndarray]:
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
        """By index, why each such frame is so. It decodes them all."""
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
    """For frames that are each the bytes of a JPEG, PNG or similar file."""
    return lambda indices: (images.from_camera_file(files[i], f"frame {i} of {source}") for i in indices)


def usual_size(read: Read, count: int) -> tuple[int, int]:
    """The width and height of most of the first frames, so that an odd first frame decides nothing."""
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
