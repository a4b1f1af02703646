"""A cell's visible state as one vector, so that another process can render it."""

import mujoco
import numpy as np

from ami_sim.cell import Cell

FRAME_RATE = 20


def take_snapshot(cell: Cell) -> np.ndarray:
    return np.concatenate([[cell.seed, cell.succeeded, cell.time], cell.data.qpos])


def show_snapshot(cell: Cell, snapshot: np.ndarray) -> bool:
    """Load a snapshot into a cell of the same robot, task and perturbation. Return whether its episode is new."""
    seed = int(snapshot[0])
    new_scene = seed != cell.seed
    if new_scene:
        cell.reset(seed)
    cell.succeeded, cell.data.qpos[:] = bool(snapshot[1]), snapshot[3:]
    cell.clock_offset = snapshot[2] - cell.age
    mujoco.mj_forward(cell.model, cell.data)
    return new_scene
