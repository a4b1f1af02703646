"""An episode's metadata, which is stored in the MCAP metadata record named `ami`."""

from typing import Annotated, Literal

from pydantic import Field

from ami_core.common.names import Name
from ami_core.common.settings_files import Strict, Versioned
from ami_core.robot import Gripper, Robot
from ami_core.robot.rig import Rig
from ami_core.sensors.calibration import load_mask
from ami_core.sensors.images import View
from ami_core.sensors.intrinsics import Lens

RECORD_NAME = "ami"

Outcome = Literal["success", "corrected", "failure", "discarded", "unjudged", "unfinished"]


class Rollout(Strict):
    """The bundle, the speed and the robot of an episode that a policy drove."""

    bundle: str
    model_sha256: str
    speed: float
    robot: Robot
    urdf: str
    ending: str | None = None
    """How the simulator judged the episode, such as "timed out"."""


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
        views = {name: View(lens=lens, mask=load_mask(robot.cameras[name])) for name, lens in lenses.items()}
        return cls(
            task=task,
            seed=seed,
            rig=Rig.of(robot),
            gripper=robot.gripper,
            base_frame=robot.arm.base_frame,
            joints=robot.arm.joints,
            cameras=views,
        )
