"""Everything that is visible of a cell as one vector, so that another process can draw it."""

import mujoco
import numpy as np

from ami_sim.cell import Cell

FRAME_RATE = 20


def take_snapshot(cell: Cell) -> np.ndarray:
    return np.concatenate([[cell.seed, cell.succeeded, cell.time], cell.data.qpos])


def show_snapshot(cell: Cell, snapshot: np.ndarray) -> bool:
    """Pose a cell of the same robot, task and perturbation. True if that began a new episode."""
    seed = int(snapshot[0])
    new_scene = seed != cell.seed
    if new_scene:
        cell.reset(seed)
    cell.succeeded, cell.data.qpos[:] = bool(snapshot[1]), snapshot[3:]
    cell.clock_offset = snapshot[2] - cell.age
    mujoco.mj_forward(cell.model, cell.data)
    return new_scene
