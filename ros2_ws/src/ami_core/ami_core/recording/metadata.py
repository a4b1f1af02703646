"""What a recording says about itself, in its MCAP metadata record named `ami`."""

from typing import Annotated, Literal

from pydantic import Field

from ami_core.common.names import Name
from ami_core.common.settings_files import Strict, Versioned
from ami_core.robot import Gripper, Placement, Robot
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import Lens

RECORD_NAME = "ami"

Outcome = Literal["success", "corrected", "failure", "discarded", "unjudged", "unfinished"]


class Rig(Strict):
    """The hardware that data came from. A policy only transfers to a rig like it."""

    simulated: bool
    gripper: str
    tcp: Placement
    camera_mounts: dict[Name, Placement]
    handheld: bool = False
    """Then there is no flange and no base: only the TCP's pose from the camera means anything."""
    measured_widths: bool = False
    """No commands were recorded, so the widths hold no squeeze."""

    @classmethod
    def of(cls, robot: Robot) -> "Rig":
        mounts = {name: camera.mount for name, camera in robot.cameras.items() if camera.mount}
        return cls(simulated=robot.simulated, gripper=robot.gripper.name, tcp=robot.arm.tcp, camera_mounts=mounts)


class Rollout(Strict):
    """What ran, for an episode that a policy drove."""

    bundle: str
    model_sha256: str
    speed: float
    robot: Robot
    urdf: str


class EpisodeMetadata(Versioned):
    task: str
    outcome: Outcome = "unfinished"
    seed: int | None = None
    rig: Rig
    gripper: Gripper
    base_frame: str
    joints: Annotated[tuple[str, ...], Field(min_length=1)]
    cameras: dict[Name, View]
    """Each camera's lens at the recorded size, and the mask to apply in training."""
    dropped_frames: int = 0
    rollout: Rollout | None = None

    @classmethod
    def of(cls, robot: Robot, task: str, lenses: dict[str, Lens], seed: int | None = None) -> "EpisodeMetadata":
        views = {name: View(lens=lens, mask=robot.cameras[name].load_mask()) for name, lens in lenses.items()}
        return cls(
            task=task,
            seed=seed,
            rig=Rig.of(robot),
            gripper=robot.gripper,
            base_frame=robot.arm.base_frame,
            joints=robot.arm.joints,
            cameras=views,
        )
