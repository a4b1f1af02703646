"""Forward and inverse kinematics of the TCP, from the robot's URDF."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.linalg import lapack

from ami_core.common import poses
from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.settings_files import read_text
from ami_core.robot import Arm

TURN_LEVER = 0.5
"""Metres that one radian of the TCP's rotation counts as, in the Jacobian's singular values."""
_DAMPING = 1e-5 * np.eye(6)


class Unreachable(AmiError):
    pass


def load_skeleton(urdf: Path) -> mujoco.MjSpec:
    """A URDF's links and joints. Geometry is dropped, so its mesh files need not exist."""
    try:
        root = ElementTree.fromstring(read_text(urdf))
        root[:] = [part for part in root if part.tag in ("link", "joint")]  # ros2_control lists joints too.
        for link in root.iter("link"):
            link[:] = []
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
        spec.compiler.fusestatic = False
        spec.compiler.discardvisual = False
        spec.compiler.boundmass = spec.compiler.boundinertia = 1e-6
        spec.compile()
    except (ElementTree.ParseError, ValueError) as error:
        raise AmiError(f"{urdf} is not a usable URDF ({error}). Expand xacro files first.") from None
    return spec


@dataclass(frozen=True)
class Sweep:
    """The arm along a joint path of N points, in the base frame."""

    tcp: np.ndarray
    links: np.ndarray
    """(N, L, 4, 4), by `Kinematics.links`."""
    dexterity: np.ndarray
    """(N,) the least singular value of the TCP's Jacobian. It is zero in a singularity."""


class Kinematics:
    """Poses are of the TCP in the base frame; joint vectors follow the order of `arm.joints`."""

    def __init__(self, arm: Arm) -> None:
        spec = load_skeleton(arm.urdf)
        links = (arm.base_frame, arm.flange_frame, *(part.link for part in arm.shape))
        for kind, wanted, parts in (("link", links, spec.bodies), ("joint", arm.joints, spec.joints)):
            known = [part.name for part in parts]
            for name in wanted:
                if name not in known:
                    raise UnknownName(f"{kind} of {arm.urdf.name}", name, known)
        x, y, z, w = arm.tcp.quaternion
        spec.body(arm.flange_frame).add_site(name="tcp", pos=arm.tcp.position, quat=(w, x, y, z))
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._angles = self._data.qpos
        joints = [self._model.joint(name) for name in arm.joints]
        self._addresses = np.array([joint.qposadr[0] for joint in joints])
        self._columns = np.array([joint.dofadr[0] for joint in joints])
        ranges = [joint.range if joint.limited[0] else (-np.inf, np.inf) for joint in joints]
        self.lower, self.upper = np.transpose(ranges)
        self.joints = arm.joints
        self._joint_ids = np.array([joint.id for joint in joints])
        self._describe_chain(arm)
        self._tcp = self._data.site("tcp")
        for name, low, at, high in zip(arm.joints, self.lower, arm.home, self.upper, strict=True):
            if not low <= at <= high:
                raise AmiError(f"arm.home puts {name} outside its range in {arm.urdf.name}. Give radians, in order.")
        self._place(np.array(arm.home))
        base = self._data.body(arm.base_frame)
        self._base = poses.compose(base.xpos, base.xmat.reshape(3, 3))
        self._world_in_base = poses.invert(self._base)

    @classmethod
    def from_text(cls, arm: Arm, urdf: str) -> "Kinematics":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "the recorded URDF"
            path.write_text(urdf, encoding="utf-8")
            return cls(arm.model_copy(update={"urdf": path}))

    def forward(self, joints: np.ndarray) -> np.ndarray:
        """Poses (..., 4, 4) for joints (..., J)."""
        rows = np.reshape(joints, (-1, len(self._addresses)))
        positions, rotations = np.empty((len(rows), 3)), np.empty((len(rows), 9))
        for i, row in enumerate(rows):
            self._place(row)
            positions[i], rotations[i] = self._tcp.xpos, self._tcp.xmat
        in_world = poses.compose(positions, rotations.reshape(-1, 3, 3))
        return (self._world_in_base @ in_world).reshape(*np.shape(joints)[:-1], 4, 4)

    def jacobian(self, joints: np.ndarray) -> np.ndarray:
        """(6, J): the TCP's linear and then angular velocity in the base frame, for each joint's velocity."""
        jacobian = np.empty((2, 3, self._model.nv))
        self._place(joints)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_jacSite(self._model, self._data, *jacobian, self._tcp.id)
        return (self._world_in_base[:3, :3] @ jacobian.take(self._columns, axis=2)).reshape(6, -1)

    def inverse(self, pose: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The joints (J,) that reach a pose (4, 4), on the branch of the joints `near`. Raises `Unreachable`."""
        return next(self.follow(pose[None], near))

    def follow(self, targets: np.ndarray, near: np.ndarray) -> Iterator[np.ndarray]:
        """Inverse kinematics along poses (N, 4, 4), by short damped Newton steps that keep the branch of `near`."""
        model, data, tcp = self._model, self._data, self._tcp
        joints, error, turn = np.array(near, float), np.empty(6), np.empty(4)
        travel, twist, jacobian = error[:3], error[3:], np.empty((6, model.nv))
        linear, angular, position, rotation = jacobian[:3], jacobian[3:], tcp.xpos, tcp.xmat.reshape(3, 3).T
        self._place(joints)
        for target in self._base @ targets:
            goal, aim = target[:3, 3], target[:3, :3]
            for _ in range(40):
                np.subtract(goal, position, out=travel)
                mujoco.mju_mat2Quat(turn, aim.dot(rotation).ravel())
                mujoco.mju_quat2Vel(twist, turn, 1.0)
                if error.dot(error) < 1e-9:
                    break
                mujoco.mj_comPos(model, data)
                mujoco.mj_jacSite(model, data, linear, angular, tcp.id)
                active = jacobian.take(self._columns, axis=1)
                step = lapack.dposv(active.dot(active.T) + _DAMPING, error)[1].dot(active)
                joints = joints + step / max(1.0, max(map(abs, step.tolist())) / 0.3)
                self._place(joints)
            else:
                raise Unreachable("it is out of reach, or too near a singularity")
            if np.count_nonzero((joints < self.lower) | (joints > self.upper)):
                raise Unreachable("it needs a joint past its position limit")
            yield joints

    def sweep(self, path: np.ndarray) -> Sweep:
        data = self._data
        live = (data.xpos, data.xmat, data.xaxis, data.xanchor, self._tcp.xpos, self._tcp.xmat)
        fields, rows = [field.reshape(-1) for field in live], np.empty((len(path), sum(f.size for f in live)))
        for joints, row in zip(path, rows, strict=True):
            self._place(joints)
            np.concatenate(fields, out=row)
        ends = accumulate(field.size for field in live)
        origins, turns, axes, anchors, tips, tip_turns = (
            rows[:, end - field.size : end].reshape(-1, *field.shape) for field, end in zip(live, ends, strict=True)
        )
        axes, levers = axes[:, self._joint_ids], tips[:, None] - anchors[:, self._joint_ids]
        jacobian = np.concatenate([poses.cross(axes, levers), TURN_LEVER * axes], axis=-1)
        return Sweep(
            self._world_in_base @ poses.compose(tips, tip_turns.reshape(-1, 3, 3)),
            self._world_in_base @ poses.compose(origins, turns.reshape(len(path), -1, 3, 3)),
            np.linalg.svd(jacobian, compute_uv=False)[:, -1],
        )

    def _describe_chain(self, arm: Arm) -> None:
        model, moved = self._model, self._model.jnt_bodyid[self._joint_ids]
        self.links = [model.body(i).name for i in range(model.nbody)]
        self.ranks = np.zeros(model.nbody, int)
        """For each link, how many of the arm's joints move it."""
        for link in range(1, model.nbody):
            self.ranks[link] = self.ranks[model.body_parentid[link]] + (link in moved)
        hinges = (model.jnt_type[self._joint_ids] == mujoco.mjtJoint.mjJNT_HINGE).all()
        base_rank, flange_rank = (self.ranks[self.links.index(link)] for link in (arm.base_frame, arm.flange_frame))
        if not hinges or base_rank != 0 or flange_rank != len(moved):
            raise AmiError(
                f"in {arm.urdf.name}, arm.joints are not the revolute joints from '{arm.base_frame}' to "
                f"'{arm.flange_frame}'. Check arm.base_frame and arm.flange_frame."
            )
        self.bones: list[tuple[str, np.ndarray]] = []
        """From the flange to the base: each link, and where the next one sits in its frame."""
        link = self.links.index(arm.flange_frame)
        while self.ranks[link]:
            self.bones.append((self.links[model.body_parentid[link]], model.body_pos[link]))
            link = model.body_parentid[link]

    def _place(self, joints: np.ndarray) -> None:
        self._angles[self._addresses] = joints
        mujoco.mj_kinematics(self._model, self._data)
