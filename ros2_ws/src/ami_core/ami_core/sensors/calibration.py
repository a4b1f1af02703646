"""Loads the calibration and the masks that the robot file names for a camera."""

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml
from ami_core.robot import Camera
from ami_core.sensors.images import Mask, Polygon
from ami_core.sensors.intrinsics import Lens, load_lens


def frame_size(camera: Camera) -> tuple[int, int]:
    """The (width, height) in pixels to ask of the device."""
    lens = load_lens(camera.calibration)
    return camera.size or (lens.width, lens.height)


def load_mask(camera: Camera) -> tuple[Polygon, ...]:
    return tuple(polygon for path in camera.masks for polygon in read_yaml(path, Mask).polygons)


def lens_for(camera: Camera, width: int, height: int) -> Lens:
    """The camera's intrinsics, scaled to frames of this size."""
    lens = load_lens(camera.calibration)
    if camera.fit == "exact" and not lens.has_shape(width, height):
        raise AmiError(
            f"{camera.calibration} is for {lens.width}×{lens.height}, but the frames are {width}×{height}, "
            "another shape. Calibrate at that size or, if the frames are the same view cropped or padded "
            "equally left and right, set 'fit: centred' for this camera."
        )
    return lens.rescaled(width, height)
