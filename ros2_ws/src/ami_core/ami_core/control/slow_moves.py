"""References and speed limits for homing and jogging."""

import numpy as np

from ami_core.common import poses
from ami_core.control.plan import TCP_SPEED_SHARE, SpeedLimit
from ami_core.control.reference import Reference
from ami_core.robot import Limits
from ami_core.robot.kinematics import Kinematics

JOG_SECONDS = 0.2
"""How long one jog command lasts."""
JOG_TURN_PER_METRE = 5.0
"""The jog's angular speed limit (rad/s) for each m/s of limits.jog_speed."""


def full_speed(limits: Limits) -> SpeedLimit:
    return SpeedLimit(limits.velocity, limits.tcp_speed, limits.tcp_turn_rate)


def homing_speed(limits: Limits) -> SpeedLimit:
    return full_speed(limits)._replace(joint=min(limits.homing_velocity, limits.velocity))


def jog_speed(limits: Limits) -> SpeedLimit:
    turn = min(JOG_TURN_PER_METRE * limits.jog_speed, limits.tcp_turn_rate)
    return homing_speed(limits)._replace(travel=min(limits.jog_speed, limits.tcp_speed), turn=turn)


def way_home(time: float, joints: np.ndarray, home: np.ndarray, kinematics: Kinematics, limits: Limits) -> Reference:
    """A reference from `joints` at `time` to `home`, on a straight line in joint space at homing speed."""
    path, limit = np.linspace(joints, home, 33), homing_speed(limits)
    tcp = kinematics.forward(path)
    travel, turn = (measure(tcp[:-1], tcp[1:]).max() / TCP_SPEED_SHARE for measure in (poses.distance, poses.angle))
    step = max(np.abs(path[1] - path[0]).max() / limit.joint, travel / limit.travel, turn / limit.turn)
    return Reference.eased(time, path, step * np.arange(len(path)), shortest=1.0)


def jog_step(time: float, joints: np.ndarray, twist: np.ndarray, kinematics: Kinematics, limits: Limits) -> Reference:
    """A reference that applies `twist` (base frame: m/s, then rad/s) for `JOG_SECONDS`, scaled down to jog speed."""
    limit = jog_speed(limits)
    speeds = np.linalg.norm(twist.reshape(2, 3), axis=1) / (limit.travel, limit.turn)
    step = twist * JOG_SECONDS / max(1, speeds.max())
    here = kinematics.forward(joints)
    target = poses.from_rotation_vector(here[:3, 3] + step[:3], step[3:])
    target[:3, :3] = target[:3, :3] @ here[:3, :3]
    travel = kinematics.inverse(target, joints) - joints
    travel /= max(1, np.abs(travel).max() / JOG_SECONDS / limit.joint)
    return Reference(time + np.array([0, JOG_SECONDS]), np.array([joints, joints + travel]))
