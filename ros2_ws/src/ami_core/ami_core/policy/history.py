"""Builds observations for a caller that has its images and its state at one time: an environment, or `import ami`."""

import math
from collections import deque
from collections.abc import Collection, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.interface import Observation
from ami_core.policy.spaces import Spaces, nearest
from ami_core.robot.joint_states import interpolate
from ami_core.sensors import image_files
from ami_core.sensors.depth.channel import BadDepth

RIGID_TOLERANCE = 1e-3
MAX_WIDTH = 0.5


class _Step(NamedTuple):
    time: float
    images: dict[str, np.ndarray]
    state: dict[str, np.ndarray]


class ObservationHistory:
    """Checks and preprocesses one episode's measurements, and stacks the newest into an `Observation`.

    Until there are enough of them, the first is repeated, as on the robot. `speed` below 1 stretches the history.
    """

    def __init__(self, spec: Spaces, depth_model: DepthModel | None = None, speed: float = 1.0) -> None:
        self._spec, self._depth_model, self._speed = spec, depth_model, speed
        self._steps: deque[_Step] = deque()

    @property
    def time(self) -> float:
        """Of the newest measurements, in seconds."""
        return self._steps[-1].time

    def add(
        self,
        images: Mapping[str, np.ndarray],
        state: Mapping[str, ArrayLike],
        depths: Mapping[str, np.ndarray] | None = None,
        time: float | None = None,
    ) -> None:
        """Add the measurements of one moment, or raise an `AmiError` and add nothing.

        `images` are uint8 RGB frames (H, W, 3) of any size, and `state` has the names and shapes of `state_shapes`.
        `depths` are (H, W) in metres, for the cameras in `sensed_depth`. `time` is in seconds, and by default one
        period of the policy after the last.
        """
        spec, steps, depths = self._spec, self._steps, {} if depths is None else depths
        period = 1 / (spec.rate * self._speed)
        if time is None:
            time = self.time + period if steps else 0.0
        if not (isinstance(time, Real) and math.isfinite(time)) or (steps and time <= self.time):
            raise AmiError(f"time is {time!r}. Give seconds that rise from call to call, or reset for a new episode.")
        _require_names("images", images, spec.cameras)
        _require_names("depths", depths, spec.sensed_depth)
        _require_names("state", state, spec.state_shapes)
        values = {name: _checked_state(name, state[name], shape) for name, shape in spec.state_shapes.items()}
        prepared = {camera: self._prepare(camera, images[camera], depths.get(camera)) for camera in spec.cameras}
        steps.append(_Step(float(time), prepared, values))
        while len(steps) > 1 and steps[1].time < time - max(spec.image_history, spec.state_history) * period:
            steps.popleft()

    def observation(self) -> Observation:
        """The policy's input at the time of the last `add`."""
        spec, steps = self._spec, self._steps
        times = (np.array([step.time for step in steps]) - self.time) * self._speed
        frames = nearest(times, spec.image_offsets)
        images = {camera: np.stack([steps[index].images[camera] for index in frames]) for camera in spec.cameras}
        rows = {name: np.stack([step.state[name] for step in steps]) for name in spec.state_shapes}
        return Observation(images, {name: _resample(name, spec.state_offsets, times, rows[name]) for name in rows})

    def _prepare(self, camera: str, frame: np.ndarray, metres: np.ndarray | None) -> np.ndarray:
        spec, view = self._spec, self._spec.cameras[camera]
        if not (isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,) and frame.size):
            raise AmiError(f"images['{camera}'] is {_describe(frame)}. Give a uint8 RGB array (height, width, 3).")
        image_files.require_size(frame.shape[1], frame.shape[0], f"images['{camera}']")
        image = view.prepare(frame)
        if camera not in spec.depth_cameras:
            return image
        if camera not in spec.sensed_depth:
            assert self._depth_model is not None
            depth = self._depth_model.estimate(image)
        elif isinstance(metres, np.ndarray) and metres.dtype.kind == "f" and metres.shape == frame.shape[:2]:
            depth = view.prepare_depth(metres.astype(np.float32))
        else:
            raise AmiError(
                f"depths['{camera}'] is {_describe(metres)}. Give a float array {frame.shape[:2]} in metres."
            )
        try:
            return spec.with_depth(camera, image, depth)
        except BadDepth as error:
            raise AmiError(f"the depth of camera '{camera}' is unusable: {error}. Check the camera's view.") from None


def _resample(name: str, wanted: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if name == "state":  # A column of a raw vector may be an angle that wraps, or a switch.
        return rows[nearest(times, wanted)]
    if name == "tcp_pose":
        return poses.decode(interpolate(wanted, times, poses.encode(rows)))
    return interpolate(wanted, times, rows.reshape(len(rows), -1)).reshape(len(wanted), *rows.shape[1:])


def _require_names(argument: str, given: object, expected: Collection[str]) -> None:
    takes = f"The policy takes {'exactly these: ' + ', '.join(expected) if expected else 'none'}."
    if not isinstance(given, Mapping):
        raise AmiError(f"{argument} is {_describe(given)}, not a dict by name. {takes}")
    problems = [f"lacks {name!r}" for name in expected if name not in given]
    if problems := problems + [f"has the unknown name {name!r}" for name in given if name not in expected]:
        raise AmiError(f"{argument} {' and '.join(problems)}. {takes}")


def _checked_state(name: str, value: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:  # Rows of unequal length.
        array = np.asarray(None)
    if array.dtype.kind not in "fiu" or array.shape != shape:
        expected = f"numbers of shape {shape}" if shape else "one number"
        raise AmiError(f"state['{name}'] is {_describe(array if array.ndim else value)}. Give {expected}.")
    if not np.isfinite(array).all():
        raise AmiError(f"state['{name}'] holds NaN or infinity. Give finite numbers.")
    if name == "tcp_pose" and not np.abs(poses.decode(poses.encode(array)) - array).max() <= RIGID_TOLERANCE:
        raise AmiError(
            "state['tcp_pose'] is not a rigid pose. Give a 4×4 matrix with a rotation at the top left, the position "
            "in its last column, and 0 0 0 1 as its last row."
        )
    if name == "gripper_width" and abs(array) > MAX_WIDTH:
        raise AmiError(f"state['gripper_width'] is {float(array):g}, which is past {MAX_WIDTH} m. Give metres.")
    return array.astype(float)


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return f"of type {type(value).__name__}"
