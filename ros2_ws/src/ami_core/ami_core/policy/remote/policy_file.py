"""The policy file: where a server is, what it must be sent, and what its actions mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from ami_core.common.names import Name
from ami_core.common.settings_files import Strict, Versioned, read_yaml
from ami_core.policy.bundle import Bundle, Contract, Manifest, Provenance, sha256
from ami_core.policy.spaces import Spaces, StateName
from ami_core.policy.units import Units
from ami_core.robot import Robot
from ami_core.robot.rig import Rig
from ami_core.sensors.images import View

Key = Annotated[str, Field(min_length=1, max_length=200)]
Side = Annotated[int, Field(ge=16, le=1920)]
Part = Literal["joints", "pose", "gripper"]
MEASUREMENTS: dict[Part, StateName] = {"joints": "joints", "pose": "tcp_pose", "gripper": "gripper_width"}


class RemoteCamera(Strict):
    key: Key
    size: tuple[Side, Side]
    """(width, height). The largest centred crop of this shape is resized to it."""
    pad_to: tuple[Side, Side] | None = None
    """Centre that image on a black one of this size, as openpi's `resize_with_pad` does."""
    channels_first: bool = False

    @model_validator(mode="after")
    def _has_room(self) -> "RemoteCamera":
        if self.pad_to and any(outer < inner for outer, inner in zip(self.pad_to, self.size, strict=True)):
            raise ValueError("pad_to is smaller than size. Make it at least as wide and as high")
        return self


class RemoteActions(Strict):
    """Each row is the joints or a pose, and then the gripper, which is never relative."""

    key: Key = "actions"
    space: Literal["joints", "pose"]
    relative_to: Literal["nothing", "observation", "previous"]
    """What each row is an offset from: the observed state, or the row before it."""
    frame: Literal["base", "tcp"] | None = None
    """The axes of a relative pose."""

    @model_validator(mode="after")
    def _names_its_frame(self) -> "RemoteActions":
        if (self.space == "pose" and self.relative_to != "nothing") != bool(self.frame):
            raise ValueError("relative poses need 'frame: base' or 'frame: tcp', and no other actions take one")
        return self


class PolicyFile(Versioned):
    """docs/remote-policies.md explains each key."""

    server: str
    rate: Annotated[float, Field(ge=1, le=100)]
    horizon: Annotated[int, Field(ge=3, le=127)]
    history: Annotated[int, Field(ge=1, le=8)] = 1
    prompt: Annotated[str, Field(max_length=10_000)] | None = None
    cameras: Annotated[dict[Name, RemoteCamera], Field(min_length=1, max_length=8)]
    state: Annotated[dict[Key, Annotated[tuple[Part, ...], Field(min_length=1)]], Field(max_length=16)]
    actions: RemoteActions
    units: Units
    trained_in_simulation: bool = False

    @field_validator("server")
    @classmethod
    def _is_an_address(cls, server: str) -> str:
        parts = urlsplit(server)
        if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0 or parts.username:
            raise ValueError("give an address such as ws://127.0.0.1:8000")
        return server

    @model_validator(mode="after")
    def _is_complete(self) -> "PolicyFile":
        if "pose" in self.parts and not self.units.rotation:
            raise ValueError("a pose needs units.rotation: xyzw, wxyz, rotation_vector, roll_pitch_yaw or matrix_rows")
        keys = [*(camera.key for camera in self.cameras.values()), *self.state, *["prompt"] * bool(self.prompt)]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"two inputs have the key '{twice[0]}'. Give each its own")
        return self

    @property
    def parts(self) -> set[Part]:
        """All that must be measured, for the state and for the actions."""
        return {self.actions.space, *(part for parts in self.state.values() for part in parts)}


@dataclass(frozen=True)
class RemoteBundle(Bundle):
    """A policy file as the contract of a bundle with no graph. `folder` is the file, and the hash is that file's."""

    file: PolicyFile
    stroke: float
    """The width of the robot's open gripper, in metres."""

    @classmethod
    def read(cls, path: Path, robot: Robot) -> "RemoteBundle":
        file = read_yaml(path, PolicyFile)
        spaces = Spaces(
            cameras={name: View.uncalibrated(*camera.size) for name, camera in file.cameras.items()},
            rate=file.rate,
            image_history=file.history,
            state_history=file.history,
            states=tuple(MEASUREMENTS[part] for part in sorted(file.parts)),
            horizon=1 + file.horizon,
            action_space="joints" if file.actions.space == "joints" else "relative_pose",
            joints=robot.arm.joints if "joints" in file.parts else (),
        )
        rig, stroke = Rig.of(robot).model_copy(update={"simulated": file.trained_in_simulation}), robot.gripper.stroke
        provenance = Provenance(task="", rig=rig, episodes=0, start_poses=(), start_width=stroke)
        contract = Contract(spaces=spaces, inputs=(), outputs=(), provenance=provenance, network={})
        return cls(path, Manifest(model_sha256=sha256(path), check_sha256="", contract=contract), file, stroke)
