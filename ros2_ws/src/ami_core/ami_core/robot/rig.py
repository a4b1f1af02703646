"""The part of a robot that recordings and bundles store, so that a policy is only run on hardware like it."""

from ami_core.common.names import Name
from ami_core.common.settings_files import Strict
from ami_core.robot import Robot
from ami_core.robot.fields import Placement


class Rig(Strict):
    """The hardware that data came from. A policy only transfers to a rig like it."""

    simulated: bool
    gripper: str
    tcp: Placement
    camera_mounts: dict[Name, Placement]
    handheld: bool = False
    """A hand-held gripper, as in UMI, has no flange and no base: only the TCP's pose from the camera is meaningful."""
    measured_widths: bool = False
    """No commands were recorded, so the widths hold no squeeze."""

    @classmethod
    def of(cls, robot: Robot) -> "Rig":
        mounts = {name: camera.mount for name, camera in robot.cameras.items() if camera.mount}
        return cls(simulated=robot.simulated, gripper=robot.gripper.name, tcp=robot.arm.tcp, camera_mounts=mounts)
