"""The data map: the YAML file given with `--map`, which says what the streams of a foreign dataset are."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

from pydantic import Field, model_validator

from ami_core.common.errors import UnknownName
from ami_core.common.names import MAX_NAME_LENGTH, Name
from ami_core.common.settings_files import LocalPath, Strict, Versioned, read_yaml
from ami_core.policy.units import Units
from ami_core.robot import Camera, Robot

Column = Annotated[int | str, Field(union_mode="left_to_right")]
"""A column's name, or its position from 0."""
LATER_KEYS = ("columns", "units")
"""The first release had none of these, so a fingerprint holds them only where a map sets them."""


class ArmColumns(Strict):
    """Where an arm is in a LeRobot dataset's state and action."""

    joints: tuple[Column, ...] = ()
    """In the order of the robot file's `arm.joints`."""
    pose: tuple[Column, ...] = ()
    """The TCP in the base frame. Without it, the pose is computed from the joints."""
    gripper: Column
    commanded_gripper: Column | None = None
    """In the action. By default the column that is named as `gripper` is, if there is one."""

    @model_validator(mode="after")
    def _places_the_arm(self) -> "ArmColumns":
        if not (self.joints or self.pose):
            raise ValueError("give 'joints', or 'pose', or both")
        return self


class DataMap(Versioned):
    """docs/datasets.md explains each key."""

    cameras: dict[Name, str] | None = None
    calibration: dict[Name, LocalPath] = Field(default_factory=dict)
    rate: Annotated[float, Field(ge=1, le=1000)] | None = None
    state: tuple[str, ...] | None = None
    action: str = "action"
    robot: LocalPath | None = None
    joint_states: tuple[str, ...] | None = None
    tcp_pose: str | None = None
    gripper_command: str | None = None
    columns: ArmColumns | None = None
    units: Units | None = None

    @model_validator(mode="after")
    def _columns_are_complete(self) -> "DataMap":
        if (self.columns or self.units) and not self.robot:
            raise ValueError("'columns' and 'units' need 'robot', the file of the robot that made the data")
        if self.columns and self.columns.pose:
            if not (self.units and self.units.rotation):
                raise ValueError("columns.pose needs units.rotation, such as xyzw or rotation_vector")
            if len(self.columns.pose) != self.units.pose_size:
                raise ValueError(f"a pose with {self.units.rotation} has {self.units.pose_size} columns. List them all")
        return self

    @cached_property
    def robot_config(self) -> Robot | None:
        """The content of the robot file, if the map names one."""
        return read_yaml(self.robot, Robot) if self.robot else None

    @property
    def robot_cameras(self) -> Mapping[str, Camera]:
        return self.robot_config.cameras if self.robot_config else {}

    def given_keys(self) -> list[str]:
        return list(self.model_dump(exclude_defaults=True, exclude={"format_version"}))

    def name_cameras(
        self, streams: Sequence[str], colour: Sequence[str], stored: Mapping[str, str], source: object
    ) -> dict[str, str]:
        """The stream to read for each camera name: the map's `cameras`, or else every stream in `colour`.

        A default name is the one in `stored`, the robot file's name for that topic, or one derived from the stream's.
        """
        if self.cameras is not None:
            for stream in self.cameras.values():
                if stream not in streams:
                    raise UnknownName(f"camera stream of {source}", stream, streams)
            return self.cameras
        named: dict[str, str] = {}
        for stream in colour:
            name = base = stored.get(stream) or self._robots_name(stream) or _camera_name(stream)
            while name in named and _transport_of(named[name]) != _transport_of(stream):
                name = f"{base}_{len(named) + 1}" if name == base else f"{name}_"
            if name not in named or not self._is_robots_topic(named[name]):
                named[name] = stream
        return named

    def robots_camera(self, name: str, stream: str) -> Camera | None:
        """The robot file's camera of that name, or else of that topic."""
        return self.robot_cameras.get(name) or self.robot_cameras.get(self._robots_name(stream) or "")

    def _robots_name(self, stream: str) -> str | None:
        cameras = self.robot_cameras.items()
        return next((name for name, c in cameras if c.topic and _transport_of(c.topic) == _transport_of(stream)), None)

    def _is_robots_topic(self, stream: str) -> bool:
        return any(camera.topic and absolute(camera.topic) == stream for camera in self.robot_cameras.values())


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def is_named_depth(stream: str) -> bool:
    """Whether a stream's name marks it as depth. This catches depth that was stored as a false-colour image."""
    return "depth" in stream.lower() and not re.search("depth.*(colou?r|rgb)(?![a-z])", stream.lower())


def _transport_of(topic: str) -> str:
    """The base topic, which a camera's raw and compressed image transports share."""
    return absolute(topic).removesuffix("/compressed")


def _camera_name(stream: str) -> str:
    if stream == "camera0_rgb":
        return "wrist"
    name = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"^observation\.(images\.)?|_rgb$|/compressed$", "", stream)).strip("_")
    return (name if name[:1].isalpha() else f"camera_{name}")[: MAX_NAME_LENGTH - 16]
