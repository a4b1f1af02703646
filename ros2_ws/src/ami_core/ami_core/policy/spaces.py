"""A policy's observations and actions. Training and deployment both build them here."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from ami_core.common import poses, topics
from ami_core.common.names import Name
from ami_core.common.settings_files import Strict
from ami_core.control.chunks import Chunk
from ami_core.robot.joint_states import SENSORS, JointStates, interpolate
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.depth.channel import Depth
from ami_core.sensors.images import View

POSE_SIZE = 9
StateName = Literal["tcp_motion", "tcp_pose", "gravity", "gripper_width", "joints", "wrench", "imu"]
ActionSpace = Literal["relative_pose", "joints"]
"""A pose relative to the present TCP, or absolute joint angles. The commanded width follows either."""


class Motion(NamedTuple):
    """The robot at a series of H times, oldest first."""

    tcp: np.ndarray
    """(..., H, 4, 4)"""
    widths: np.ndarray
    """(..., H)"""
    joints: np.ndarray
    """(..., H, J)"""
    sensors: Mapping[str, np.ndarray] = MappingProxyType({})
    """(..., H, 6) each: force and torque, or acceleration and turn rate."""

    @classmethod
    def measured(cls, states: JointStates, kinematics: Kinematics, times: np.ndarray) -> "Motion":
        joints = states.arm.at(times)
        sensors = {name: series.at(times) for name, series in states.sensors.items() if len(series)}
        return cls(kinematics.forward(joints), states.width.at(times)[:, 0], joints, sensors)

    def named(self) -> dict[str, np.ndarray]:
        """By the names of `Spaces.state_shapes`."""
        return {"tcp_pose": self.tcp, "gripper_width": self.widths, "joints": self.joints, **self.sensors}


_STATES: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "tcp_motion": ("tcp_pose", lambda tcp: poses.encode(poses.relative(tcp[..., -1:, :, :], tcp[..., :-1, :, :]))),
    "tcp_pose": ("tcp_pose", lambda tcp: poses.encode(tcp[..., -1, :, :])),
    "gravity": ("tcp_pose", lambda tcp: -tcp[..., -1, 2, :3]),
    "gripper_width": ("gripper_width", np.asarray),
    "joints": ("joints", lambda joints: joints[..., -1, :]),
    "wrench": ("wrench", np.asarray),
    "imu": ("imu", np.asarray),
}
"""For each part of a state vector: the measurement that it needs, and its values from that measurement's history."""


class Raw(Strict):
    """A dataset's own state and action vectors, whose meaning ami does not know."""

    state_size: Annotated[int, Field(ge=1, le=1024)]
    action_size: Annotated[int, Field(ge=1, le=256)]
    angles: tuple[int, ...] = ()
    """Columns of the state that wrap around. The policy sees their sine and cosine."""
    relative_to: tuple[int | None, ...] = ()
    """For each column of an action, the column of the present state that it is an offset from, if any."""
    columns: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The names of the columns of `state` and `action`, if the dataset gave any."""

    @model_validator(mode="after")
    def _columns_exist(self) -> "Raw":
        if not all(0 <= (column or 0) < self.state_size for column in (*self.angles, *self.relative_to)):
            raise ValueError(f"angles and relative_to must name columns 0 to {self.state_size - 1} of the state")
        if len(self.relative_to) not in (0, self.action_size):
            raise ValueError(f"relative_to needs one column, or null, for each of an action's {self.action_size}")
        return self

    def state(self, history: np.ndarray) -> np.ndarray:
        """The model's state vector (..., S), from the dataset's vectors (..., H, state_size) at `state_offsets`."""
        angles = history[..., list(self.angles)]
        columns = np.concatenate([np.delete(history, self.angles, axis=-1), np.sin(angles), np.cos(angles)], axis=-1)
        columns[..., :-1, :] -= columns[..., -1:, :]  # As changes, which normalisation then brings to scale.
        return columns.reshape(*history.shape[:-2], -1).astype(np.float32)

    def origin(self, history: np.ndarray) -> np.ndarray:
        """(..., 1, A): what to add to the model's output to get the dataset's own actions."""
        columns = self.relative_to or (None,) * self.action_size
        present = history[..., -1:, [column or 0 for column in columns]]
        return np.where([column is None for column in columns], 0, present)


class Spaces(Strict):
    """A policy's observation space and action space."""

    cameras: dict[Name, View]
    """The first camera's frames set the time of an observation. Images are RGB."""
    rate: Annotated[float, Field(ge=1, le=100)]
    """Steps a second, of the histories and of the actions."""
    image_history: Annotated[int, Field(ge=1, le=8)]
    state_history: Annotated[int, Field(ge=1, le=8)]
    states: Annotated[tuple[StateName, ...], Field(min_length=1)]
    horizon: Annotated[int, Field(ge=4, le=128)]
    """The steps in a chunk."""
    action_space: ActionSpace = "relative_pose"
    joints: tuple[str, ...] = ()
    """The joints' names, if the states or the actions use them. Without them, a policy runs on any arm."""
    raw: Raw | None = None
    """In place of `states` and `action_space`. No robot runs such a policy."""
    depth: Depth | None = None

    @model_validator(mode="after")
    def _names_its_joints(self) -> "Spaces":
        if "joints" in (self.action_space, *self.states) and not self.joints:
            raise ValueError("joint states or actions need the joints' names, and the recordings hold none")
        return self

    @property
    def action_size(self) -> int:
        if self.raw:
            return self.raw.action_size
        return 1 + (len(self.joints) if self.action_space == "joints" else POSE_SIZE)

    @property
    def sensors(self) -> tuple[str, ...]:
        return () if self.raw else tuple(name for name in self.states if name in SENSORS)

    @property
    def depth_cameras(self) -> tuple[str, ...]:
        return self.depth.cameras if self.depth else ()

    @property
    def sensed_depth(self) -> tuple[str, ...]:
        """The cameras whose depth must come from a sensor."""
        return self.depth.cameras if self.depth and not self.depth.sha256 else ()

    def channels(self, camera: str) -> int:
        return 3 + (camera in self.depth_cameras)

    def with_depth(self, camera: str, image: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """(H, W, 4): a prepared image, with its depth as the fourth channel."""
        assert self.depth is not None
        return self.depth.join(self.cameras[camera], image, depth)

    def depth_topic(self, camera: str) -> str:
        return (topics.relative_depth if self.depth and self.depth.sha256 else topics.depth)(camera)

    @property
    def lead_camera(self) -> str:
        return next(iter(self.cameras))

    @property
    def image_offsets(self) -> np.ndarray:
        return np.arange(1 - self.image_history, 1) / self.rate

    @property
    def state_offsets(self) -> np.ndarray:
        return np.arange(1 - self.state_history, 1) / self.rate

    @property
    def action_offsets(self) -> np.ndarray:
        """Seconds from the observation to each step of a chunk. Step 0 is the present."""
        return np.arange(self.horizon) / self.rate

    @property
    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """The measurements that the policy needs, each with its shape at one time.

        `tcp_pose` is in the base frame and `gripper_width` in metres. `joints` are radians, in the order of
        `self.joints`. `wrench` is force (N) and torque (N·m), and `imu` is acceleration (m/s²) and turn rate (rad/s).
        A raw policy takes only `state`, the dataset's own vector.
        """
        if self.raw:
            return {"state": (self.raw.state_size,)}
        shapes = {"tcp_pose": (4, 4), "gripper_width": (), "joints": (len(self.joints),), "wrench": (6,), "imu": (6,)}
        names = ["tcp_pose"] * (self.action_space == "relative_pose") + [_STATES[name][0] for name in self.states]
        return {name: shapes[name] for name in names}

    @property
    def state_size(self) -> int:
        return len(self.state({n: np.zeros((self.state_history, *shape)) for n, shape in self.state_shapes.items()}))

    @property
    def width_column(self) -> int | None:
        """Where the newest gripper width is in the state vector, if it is there."""
        marked = {name: np.zeros((self.state_history, *shape)) for name, shape in self.state_shapes.items()}
        marked["gripper_width"] = np.full(self.state_history, np.nan)
        return max(np.flatnonzero(np.isnan(self.state(marked))).tolist(), default=None)

    def state(self, past: Mapping[str, np.ndarray]) -> np.ndarray:
        """The model's state vector (..., S), from each of `state_shapes` at `state_offsets`. The sensors come last."""
        if self.raw:
            return self.raw.state(past["state"])
        first, shape = next(iter(self.state_shapes.items()))
        batch = past[first].shape[: -1 - len(shape)]
        sources = [_STATES[name] for name in sorted(self.states, key=SENSORS.__contains__)]
        parts = [encode(past[measurement]) for measurement, encode in sources]
        flat = [part.reshape(*batch, -1) for part in parts if part.size]
        return np.concatenate([np.empty((*batch, 0)), *flat], axis=-1).astype(np.float32)

    def actions(self, present: np.ndarray, future: Motion) -> np.ndarray:
        """(..., N, A) from the present TCP pose (..., 4, 4) and the motion at `action_offsets`."""
        if self.action_space == "joints":
            return np.concatenate([future.joints, future.widths[..., None]], axis=-1)
        return to_actions(present, future.tcp, future.widths)

    def chunk(
        self, actions: np.ndarray, stamp: float, present: np.ndarray, speed: float, kinematics: Kinematics | None
    ) -> Chunk:
        """Actions (N, A) as absolute poses, from the TCP pose `present` at `stamp`. `speed` below 1 stretches time."""
        offsets, actions = self.action_offsets / speed, actions.astype(float)
        if self.action_space == "joints":
            assert kinematics is not None
            return Chunk.of_joints(stamp, offsets, actions[:, :-1], actions[:, -1], kinematics)
        return Chunk(stamp, offsets, *from_actions(present, actions))

    def prefix(self, earlier: Chunk, times: np.ndarray, present: np.ndarray) -> np.ndarray:
        """(N, A): an earlier chunk at `times`, as actions from the present TCP pose."""
        tcp, widths = earlier.at(times)
        joints = np.empty(0) if earlier.joints is None else interpolate(times, earlier.times, earlier.joints)
        return self.actions(present, Motion(tcp, widths, joints))


def nearest(frame_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each of `times`, the index of the nearest of the rising `frame_times`."""
    return ((frame_times[:-1] + frame_times[1:]) / 2).searchsorted(times)


def to_actions(present: np.ndarray, tcp: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """(..., N, 10) from the present pose (..., 4, 4), and future poses (..., N, 4, 4) and widths (..., N)."""
    relative = poses.encode(poses.relative(present[..., None, :, :], tcp))
    return np.concatenate([relative, widths[..., None]], axis=-1)


def from_actions(present: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo `to_actions`: absolute poses and widths."""
    return present[..., None, :, :] @ poses.decode(actions[..., :9]), actions[..., 9].astype(float)
