"""`ami bench contact`: the force of closed fingers that are sent too deep into the clamped charger."""

from typing import Any

import numpy as np

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_core.robot import Compliance, Robot, load_robot
from ami_sim.cell import STEP, Cell
from ami_sim.lockstep import Lockstep
from ami_sim.tasks.expert import POINTING_DOWN
from ami_sim.tasks.unplug_charger import CHARGER_SIZE

DEPTH, SPEED = 0.005, 0.03
RUN_UP, APPROACH_SPEED = 0.03, 0.1
"""The press begins this far above the charger, and the arm gets there at this speed."""
REST_SECONDS = 1.0
CHUNK_RATE, CHUNK_STEPS = 10, 8


def bench_contact() -> dict[str, dict[str, Any]]:
    """The same press by the simulator's arm as it is shipped, and with the default compliance."""
    rigid = load_robot()
    compliant = rigid.model_copy(update={"compliance": Compliance(controller="/admittance_controller")})
    return {"rigid": press(rigid, FIRST_REPORTING_SEED), "compliant": press(compliant, FIRST_REPORTING_SEED)}


def press(robot: Robot, seed: int, depth: float = DEPTH, speed: float = SPEED) -> dict[str, Any]:
    """The highest force on the fingers, the force a second after the commanded press ends, and whether it faulted."""
    run = _Run(Cell(robot, "unplug_charger"), seed)
    height = CHARGER_SIZE[2] / 2 + robot.gripper.finger_overhang
    touching = run.cell.data.body("charger").xpos + np.array([0, 0, height])
    above = touching + np.array([0, 0, RUN_UP])
    run.move(run.cell.start_pose[:3, 3], above, APPROACH_SPEED)
    unloaded = run.cell.wrench[:3]
    readings = run.move(above, touching - np.array([0, 0, depth]), speed)
    forces = np.linalg.norm(readings - unloaded, axis=1)
    faulted = run.executor.state is State.FAULTED
    return {"peak_n": round(float(forces.max()), 1), "resting_n": round(float(forces[-1]), 1), "faulted": faulted}


class _Run(Lockstep):
    def move(self, start: np.ndarray, goal: np.ndarray, speed: float) -> np.ndarray:
        """Send chunks along a line and then at its end, as a policy would. Returns the sensor's force at each step."""
        cell, readings = self.cell, []
        began, seconds = cell.time, float(np.linalg.norm(goal - start)) / speed
        offsets = np.arange(CHUNK_STEPS) / CHUNK_RATE
        for _ in range(round((seconds + REST_SECONDS) / STEP)):
            if cell.due(CHUNK_RATE):
                shares = np.clip((cell.time - began + offsets) / seconds, 0, 1)
                targets = poses.compose(start + np.outer(shares, goal - start), POINTING_DOWN)
                self.executor.submit(Chunk(cell.time, offsets, targets, np.zeros(CHUNK_STEPS)), cell.time)
            self.step()
            readings.append(cell.wrench[:3])
        return np.array(readings)
