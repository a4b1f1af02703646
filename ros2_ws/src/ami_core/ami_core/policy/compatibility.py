"""Whether a bundle may run on a robot. All of it is checked before anything can move."""

from collections.abc import Sequence

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle, Provenance
from ami_core.policy.depth_model import DepthBundle
from ami_core.robot import Robot
from ami_core.robot.rig import Rig
from ami_core.sensors.calibration import frame_size, lens_for
from ami_core.sensors.sources import is_recorded

TCP_TRAVEL, TCP_TURN = 0.005, np.radians(2)
HANDHELD_TRAVEL, HANDHELD_TURN = 0.02, np.radians(5)
START_TRAVEL, START_TURN = 0.15, np.radians(35)
"""The allowed differences from the training data, in metres and radians."""


def require_compatible(bundle: Bundle, robot: Robot, allow: Sequence[str] = ()) -> None:
    rig = bundle.contract.provenance.rig
    if rig is None or bundle.spaces.raw or not bundle.spaces.cameras:
        raise AmiError(
            f"{bundle.folder} was trained without a camera, or on vectors of unknown meaning, so no robot can run it. "
            "Train on poses or joints: see --map in docs/datasets.md."
        )
    if rig.measured_widths and robot.gripper.squeeze is None:
        raise AmiError(
            f"{bundle.folder} was trained on measured widths, which hold no squeeze, so it would drop things. Set "
            "gripper.squeeze in the robot file, such as 0.01."
        )
    refusals = {name: why for name, why in _failed_checks(bundle, rig, robot).items() if name not in allow}
    if refusals and not robot.simulated:
        raise AmiError(
            f"{bundle.folder} is refused on a real arm: {'; '.join(refusals.values())}. Train on this robot's own "
            f"demonstrations or, if you accept the risk, add allow:={','.join([*allow, *refusals])}"
        )
    spaces = bundle.spaces
    if spaces.action_space != "joints" and (refusal := robot.arm.why_not_poses(str(bundle.folder))):
        raise AmiError(f"{refusal}. Use a policy whose actions are this arm's joint angles.")
    if spaces.joints and spaces.joints != robot.arm.joints:
        raise AmiError(f"{bundle.folder} works on the joints {', '.join(spaces.joints)}, and arm.joints differs.")
    if robot.limits.chunk_timeout < 1.5 / spaces.rate:
        raise AmiError(f"the policy runs at {spaces.rate:g} Hz. Raise limits.chunk_timeout to {2 / spaces.rate:g}.")
    for name in spaces.sensors:
        if getattr(robot.signals, name) is None:
            raise AmiError(
                f"{bundle.folder} takes {name} readings. Name their topic as signals.{name} in the robot file."
            )
    DepthBundle.inside(bundle.folder, spaces.depth)
    for name, view in spaces.cameras.items():
        camera = robot.camera(name)
        view.require_lens(name, lens_for(camera, *frame_size(camera)))
        if name in spaces.sensed_depth and not camera.measures_depth:
            raise AmiError(
                f"the policy needs measured depth from camera '{name}'. Give it 'realsense' or 'depth_topic'."
            )
        if camera.rate < spaces.rate:
            raise AmiError(
                f"camera '{name}' runs at {camera.rate:g} Hz, and the policy needs {spaces.rate:g}. Raise its rate."
            )


def require_familiar_start(provenance: Provenance, tcp: np.ndarray) -> None:
    """Refuse a TCP pose (4, 4) that is far from the start of every demonstration, if those are known."""
    if not provenance.start_poses:
        return
    starts = provenance.starts()
    travel, turn = poses.distance(starts, tcp), poses.angle(starts, tcp)
    if provenance.rig and provenance.rig.handheld:  # Its world had another origin and heading, and the same gravity.
        travel, turn = 0 * travel, np.arccos(np.clip(starts[:, 2, :3] @ tcp[2, :3], -1, 1))
    excess = np.maximum(travel / START_TRAVEL, turn / START_TURN)
    nearest = excess.argmin()
    if excess[nearest] > 1:
        raise AmiError(
            f"the TCP is {travel[nearest]:.2f} m and {np.degrees(turn[nearest]):.0f}° from the nearest start "
            f"of a demonstration, at {starts[nearest, :3, 3].round(2).tolist()}. Move the arm there, or launch "
            "with allow:=far_start."
        )


def tcp_mismatch(rig: Rig, robot: Robot) -> str | None:
    """How the robot's TCP differs from that of the training data, or None if it is within tolerance."""
    theirs, ours, allowed, seen_from = rig.tcp.matrix(), robot.arm.tcp.matrix(), (TCP_TRAVEL, TCP_TURN), ""
    if rig.handheld:
        name, their_mount = next(iter(rig.camera_mounts.items()))
        if (our_mount := robot.camera(name).mount) is None:
            return f"camera '{name}' has no mount, and the hand-held one sat on the gripper"
        theirs, ours = poses.relative(their_mount.matrix(), theirs), poses.relative(our_mount.matrix(), ours)
        allowed, seen_from = (HANDHELD_TRAVEL, HANDHELD_TURN), f", seen from camera '{name}'"
    travel, turn = poses.distance(theirs, ours), poses.angle(theirs, ours)
    if travel <= allowed[0] and turn <= allowed[1]:
        return None
    return f"arm.tcp is {1000 * travel:.0f} mm and {np.degrees(turn):.0f}° from the TCP of the training data{seen_from}"


def _failed_checks(bundle: Bundle, rig: Rig, robot: Robot) -> dict[str, str]:
    """Why the bundle should not run on a real arm, by the name in `allow:=` that overrides each reason."""
    failed = {}
    if rig.simulated:
        failed["simulated_bundle"] = "it was trained in simulation"
    if rig.gripper != robot.gripper.name:
        failed["other_gripper"] = f"it was trained with the gripper '{rig.gripper}', not '{robot.gripper.name}'"
    if mismatch := tcp_mismatch(rig, robot):
        failed["other_tcp"] = mismatch
    if recorded := [name for name in bundle.spaces.cameras if is_recorded(robot.camera(name))]:
        failed["recorded_camera"] = f"camera '{recorded[0]}' plays a file, so the arm would move blind"
    return failed
