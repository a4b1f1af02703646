"""The doctor's checks of a compliant arm: the chained controllers, their gains and the payload."""

from typing import Any

import numpy as np

from ami_core.common.checks import WARNING
from ami_core.common.errors import AmiError
from ami_core.robot import Robot
from ami_core.robot.joint_states import JointStates, Series
from ami_core.robot.kinematics import Kinematics
from ami_core.robot.safety import GRAVITY
from ami_nodes.common.node import AmiNode
from ami_nodes.drivers.signals import owner_of
from ami_nodes.probes.controllers import remote_parameter, remote_parameters

AVERAGED_SECONDS = 0.5
MAX_IDLE_FORCE = 5.0
"""In newtons. A force that the controller sees on a free tool holds the arm off its commands."""
MAX_LATENCY = 0.05
"""In the simulator, the default gains settle on a stiff surface with up to this much latency."""
GUIDE = "See docs/compliance.md."


def check_compliance(node: AmiNode) -> str:
    """Check both controllers' parameters. If the trajectory controller is active, so is the one chained below it."""
    robot, compliance = node.robot, node.robot.compliance
    if compliance is None:
        return _check_unchained(node)
    for controller, wanted in robot.chained_controllers(node.resolve_topic_name).items():
        if (found := remote_parameters(node, controller, list(wanted))) is None:
            raise AmiError(f"{controller} is not there. Load it, or correct its name in the robot file. {GUIDE}")
        if not found:
            raise AmiError(f"{controller} lacks some of the parameters {', '.join(wanted)}. {GUIDE}")
        for name, value in wanted.items():
            if not _agree(found[name], value):
                raise AmiError(
                    f"{controller} has {name} {_shown(found[name])}, and the robot file needs {_shown(value)}. "
                    f"Correct one of them. {GUIDE}"
                )
    if (latency := robot.arm.latency) > MAX_LATENCY:
        return f"{WARNING}with an arm.latency of {latency:g} s, the tool may bounce on a stiff surface. {GUIDE}"
    return f"{compliance.stiffness:g} N/m and {compliance.damping:g} N·s/m. The arm moves when pushed, even when idle"


def check_payload(robot: Robot, measured: JointStates, wrench: Series, now: float) -> str:
    """The force that the admittance controller sees, which must be none while the tool touches nothing."""
    if robot.arm.urdf_topic:
        raise AmiError("this check needs the URDF. Fix that first.")
    stamp, _ = wrench.newest(now, robot.limits.joint_state_timeout)
    force = wrench.since(stamp - AVERAGED_SECONDS)[1][:, :3].mean(axis=0)
    tcp = Kinematics(robot.arm).forward(measured.newest(now)[1])
    rotation, payload = tcp[:3, :3] @ robot.arm.flange_rotation_in_tcp, robot.signals.wrench_payload
    force = rotation @ (force - payload.wrench(rotation)[:3] if payload else force)
    size = float(np.linalg.norm(force))
    found = f"{size:.1f} N is left on the tool"
    if size <= MAX_IDLE_FORCE:
        return found
    setting = "signals.wrench_payload" if payload else "the pendant's payload (or signals.wrench_payload)"
    error = f"{abs(force[2]) / GRAVITY:.2f} kg too {'light' if force[2] < 0 else 'heavy'}"
    weight = f"{setting} is {error}, or " if abs(force[2]) > size / 2 else ""
    raise AmiError(
        f"{found}, and the arm yields to that. If it touches nothing, {weight}the sensor has drifted: zero it in its "
        f"driver. {GUIDE}"
    )


def _check_unchained(node: AmiNode) -> str:
    controller = owner_of(node, node.robot.arm.trajectory_topic)
    commanded = remote_parameter(node, controller, "command_joints") or [""]
    if "admittance" in (below := commanded[0].rpartition("/")[0]):
        raise AmiError(f"{controller} commands {below}, and the robot file has no 'compliance' section. {GUIDE}")
    return "it is off"


def _agree(found: Any, wanted: Any) -> bool:
    if found is None or np.shape(found) != np.shape(wanted):
        return False
    if np.asarray(wanted).dtype == np.asarray(found).dtype == float:
        return bool(np.allclose(found, wanted, rtol=0.01, atol=0))
    return bool(np.array_equal(found, wanted))


def _shown(value: Any) -> str:
    if value is None:
        return "unset"
    array = np.asarray(value)
    return str((array.round(4) if array.dtype == float else array).tolist())
