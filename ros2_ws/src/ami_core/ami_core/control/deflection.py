"""An observer of how far an admittance controller has moved a compliant arm from the trajectory controller's command.

It integrates the admittance law, neglecting its small virtual mass, from the measured wrench and joint states. With the
time constant T (s), the stiffness K (N/m) and the Jacobian J, the deflection in joint space (rad) has two parts:

    T yielded' + yielded = J⁻¹ force / K
    T lead'    + lead    = latency × measured joint velocity

The second arises because the controller's spring acts on the measured pose, and so mistakes the servo lag for a
deflection. It makes a moving arm catch up with its command, and overshoot when the command stops.
"""

import numpy as np
from scipy.special import exprel

from ami_core.common.errors import AmiError
from ami_core.control.escape import ESCAPE_MARGIN, EscapeLimits
from ami_core.robot import Compliance, Robot
from ami_core.robot.compliance import INVERSE_DAMPING
from ami_core.robot.joint_states import JointStates, Series
from ami_core.robot.kinematics import Kinematics

STEP = 0.01
"""The integration step, in seconds."""
MAX_GAP = 1.0
"""Seconds. After a longer gap in the joint states, the observer restarts from the steady state of the present load."""


class Deflection:
    def __init__(
        self, robot: Robot, compliance: Compliance, kinematics: Kinematics, measured: JointStates, wrench: Series
    ) -> None:
        self._robot, self._compliance, self._kinematics = robot, compliance, kinematics
        self._joints, self._wrench = measured.arm, wrench
        self._flange_in_tcp = robot.arm.flange_rotation_in_tcp
        self._yielded, self._lead = np.zeros((2, len(robot.arm.joints)))
        self._history, self._time = Series("deflections"), -np.inf
        self._spring = np.zeros(3)
        """The TCP's travel from the load alone, in metres in the flange's frame."""
        self._escape = EscapeLimits(np.array(compliance.max_deflection))

    def at(self, times: np.ndarray) -> np.ndarray:
        """The deflection (N, J), in radians, that is contained in joints measured at `times`.

        It lags by `arm.latency`.
        """
        self.update()
        return self._history.at(times - self._robot.arm.latency)

    def present(self) -> np.ndarray:
        """The offset (J,), in radians, that the admittance controller now adds to the joint command."""
        self.update()
        return self._yielded + self._lead

    def spring_force(self) -> np.ndarray:
        """The static force (N, flange frame) with which the tool would press if the command stopped here."""
        self.update()
        return self._compliance.stiffness * self._spring

    def begin_motion(self, escaping: bool) -> None:
        """Set the deflection limit for a new motion, and raise AmiError if it is exceeded already."""
        self._escape.begin_motion(np.array(self._distance()), escaping)
        if excess := self.excess():
            raise AmiError(f"{excess} Jog or guide the arm clear. If it touches nothing, correct the payload.")

    def excess(self) -> str | None:
        """The fault's text if the TCP's deflection is over its limit, or None.

        It also ends an escape that is complete.
        """
        distance, bound = self._distance(), self._compliance.max_deflection
        if distance <= (1 - 2 * ESCAPE_MARGIN) * bound:
            self._escape.restore()
        if distance <= self._escape.allowed:
            return None
        return (
            f"the arm has yielded by {1000 * distance:.0f} mm, past compliance.max_deflection of {1000 * bound:g} mm."
        )

    def anticipate(self, times: np.ndarray, path: np.ndarray) -> np.ndarray:
        """Subtract the predicted lead from `path` (N, J), so that an unloaded compliant arm tracks it like a rigid one.

        A policy's chunks start from the measured pose, so an uncompensated lead would accumulate and make the arm
        oscillate.
        """
        self.update()
        latency, time_constant = self._robot.arm.latency, self._compliance.time_constant
        # The arm passes each point of the path one latency after its command.
        spans = (np.diff(times + latency, prepend=self._time) / time_constant).clip(min=-1)
        travels = np.diff(path, axis=0, prepend=[self._joints.at(np.array([self._time]))[0] - self._yielded])
        lead, leads = self._lead, []
        for kept, gain, travel in zip(np.exp(-spans), exprel(-spans) * latency / time_constant, travels, strict=True):
            lead = kept * lead + gain * travel
            leads.append(lead)
        return path - leads

    def update(self) -> None:
        """Integrate up to the newest joint state, with the Jacobian held constant since the last call."""
        if not len(self._joints) or (stamp := self._joints.last_stamp) == self._time:
            return
        fresh = not 0 < stamp - self._time <= MAX_GAP
        began = stamp - STEP if fresh else self._time
        times = np.linspace(began, stamp, max(round((stamp - began) / STEP), 1) + 1)
        joints = self._joints.at(times)
        rotation = self._kinematics.forward(joints[-1])[:3, :3] @ self._flange_in_tcp
        stretches = self._forces(times[1:], rotation) / self._compliance.stiffness
        if fresh:
            self._yielded = _joint_travels(self._kinematics.jacobian(joints[-1]), stretches)[-1]
        jacobian = self._kinematics.jacobian(joints[-1] - self._yielded / 2)  # Halfway, where it is most nearly right.
        settled = _joint_travels(jacobian, stretches)
        if fresh:
            self._yielded, self._lead, self._history = settled[-1], 0 * self._lead, Series("deflections")
        step = times[1] - times[0]
        share = -np.expm1(-step / self._compliance.time_constant)
        lags = self._robot.arm.latency * np.diff(joints, axis=0) / step
        for time, goal, lag in zip(times[1:].tolist(), settled, lags, strict=True):
            self._yielded = self._yielded + share * (goal - self._yielded)
            self._lead = self._lead + share * (lag - self._lead)
            self._history.add(time, self._yielded + self._lead)
        self._time, self._spring = stamp, jacobian[:3] @ self._yielded @ rotation

    def _distance(self) -> float:
        self.update()
        return float(np.linalg.norm(self._spring))

    def _forces(self, times: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """Forces (N, 3) in the base frame, as the controller sees them: payload compensated, but not tared."""
        if not len(self._wrench):
            return np.zeros((len(times), 3))
        forces = self._wrench.at(times)[:, :3]
        if payload := self._robot.signals.wrench_payload:
            forces -= payload.wrench(rotation)[:3]
        return forces @ rotation.T


def _joint_travels(jacobian: np.ndarray, travels: np.ndarray) -> np.ndarray:
    """The joint displacements (N, J) that translate the tool by `travels` (N, 3) without rotating it.

    It is the controller's damped least-squares inverse with one refinement step, because the controller's loop removes
    most of the damping error.
    """
    inverse = np.linalg.solve(jacobian.T @ jacobian + INVERSE_DAMPING * np.eye(jacobian.shape[1]), jacobian.T)
    first = travels @ inverse[:, :3].T
    return 2 * first - first @ (inverse @ jacobian).T
