"""A stand-in for ros2_control's admittance_controller, chained below the trajectory controller.

It follows the law of ros2_controllers 4.42 with the KDL kinematics plugin, for the frames that ami configures: the
sensor at the flange, and control in the base frame. Each cycle, with the Jacobian J at the measured joints:

    X  = the flange's measured pose, less its pose at the reference joints
    X" = (selected filtered wrench - D X' - K X) / M
    q" = (JᵀJ + alpha I)⁻¹ Jᵀ X" - joint_damping q'

q" is integrated twice, and the result is added to the reference. X comes from the measured joints, so the servos' lag
counts as deflection, and the offset grows without bound while the arm does not follow its command.
"""

from typing import Any

import mujoco
import numpy as np
from scipy.linalg import lapack

from ami_core.robot import Arm
from ami_core.robot.kinematics import load_skeleton
from ami_sim.controllers.trajectory import PERIOD


class AdmittanceController:
    def __init__(self, arm: Arm, parameters: dict[str, Any]) -> None:
        """`parameters` are the real controller's, as `Compliance.parameters` gives them."""
        self._mass, self._stiffness, ratio, self._selected = (
            np.array(parameters[f"admittance.{name}"], float)
            for name in ("mass", "stiffness", "damping_ratio", "selected_axes")
        )
        self._damping = 2 * ratio * np.sqrt(self._mass * self._stiffness)
        self._joint_damping = parameters["admittance.joint_damping"]
        self._inverse_damping = parameters["kinematics.alpha"] * np.eye(len(arm.joints))
        self._filter = parameters["ft_sensor.filter_coefficient"]
        self._weight = parameters["gravity_compensation.CoG.force"]
        self._flange = _Flange(arm)
        self.reset()

    def reset(self) -> None:
        """Clear the deflection, as deactivating the controller does."""
        self.offset, self._velocity = np.zeros((2, len(self._inverse_damping)))
        self._wrench, self._twist = np.zeros((2, 6))

    def update(
        self, reference: np.ndarray, measured: np.ndarray, wrench: np.ndarray, period: float = PERIOD
    ) -> np.ndarray:
        """Return one cycle's joint command. `wrench` (6,) is in the flange frame, and is ignored if it has a NaN."""
        displacement, rotation, jacobian = self._flange.compare(measured, reference)
        in_base = np.zeros(6) if np.isnan(wrench).any() else (wrench.reshape(2, 3) @ rotation.T).ravel()
        in_base[2] += self._weight  # The weight's torque is left in, because no rotation is selected.
        self._wrench += self._filter * (in_base - self._wrench)
        net = self._selected * self._wrench - self._damping * self._twist - self._stiffness * displacement
        acceleration = lapack.dposv(jacobian.T @ jacobian + self._inverse_damping, (net / self._mass) @ jacobian)[1]
        self._velocity += (acceleration - self._joint_damping * self._velocity) * period
        self.offset += self._velocity * period
        self._twist = jacobian @ self._velocity
        return reference + self.offset


class _Flange:
    """The flange's kinematics, in the base frame."""

    def __init__(self, arm: Arm) -> None:
        self._model = model = load_skeleton(arm.urdf).compile()
        self._data = data = mujoco.MjData(model)
        self._columns = np.array([model.joint(name).dofadr[0] for name in arm.joints])
        self._body = data.body(arm.flange_frame)
        mujoco.mj_kinematics(model, data)
        self._to_base = np.kron(np.eye(2), data.body(arm.base_frame).xmat.reshape(3, 3).T)

    def compare(self, joints: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The displacement (6,) from the pose at `reference`, the rotation (3, 3) and the Jacobian (6, J)."""
        model, data, body = self._model, self._data, self._body
        displacement, turn, jacobian = np.empty(6), np.empty(4), np.empty((6, model.nv))
        self._place(reference)
        origin, undo = body.xpos.copy(), body.xquat * (1, -1, -1, -1)
        self._place(joints)
        displacement[:3] = body.xpos - origin
        mujoco.mju_mulQuat(turn, body.xquat, undo)
        mujoco.mju_quat2Vel(displacement[3:], turn, 1.0)
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], body.id)
        rotation = self._to_base[:3, :3] @ body.xmat.reshape(3, 3)
        return self._to_base @ displacement, rotation, self._to_base @ jacobian.take(self._columns, axis=1)

    def _place(self, joints: np.ndarray) -> None:
        self._data.qpos[self._columns] = joints
        mujoco.mj_kinematics(self._model, self._data)
