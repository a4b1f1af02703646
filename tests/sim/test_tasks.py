from functools import cache

import mujoco
import numpy as np
import pytest

from ami_core.episodes.task import load_task
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.tasks import SCENES, shipped_robot_for


@cache
def cell_of(task):
    return Cell(shipped_robot_for(load_task(task)), task)


def laid_out(task):
    cell_of(task).reset(0)
    return cell_of(task)


def wait(cell, seconds):
    for _ in range(round(100 * seconds)):
        cell.step()


@pytest.mark.parametrize("task", SCENES)
def test_the_expert_succeeds_by_touch_and_standing_still_does_not(task):
    cell, fingers = laid_out(task), 0
    wait(cell, 2)
    assert not cell.succeeded
    for _ in Lockstep(cell, 0).demonstrate(20):
        fingers = max(fingers, cell.scene.fingers_on_target(cell.model, cell.data))
    assert cell.succeeded and fingers > cell.scene.carried


@pytest.mark.parametrize(("newtons", "opens"), [(7.5, False), (8.5, True)])
def test_the_cookers_latch_takes_eight_newtons(newtons, opens):
    cell = laid_out("open_ricecooker")
    for share in np.linspace(0, 1, 50):
        cell.data.body("button").xfrc_applied[2] = -share * newtons
        cell.step()
    wait(cell, 2)
    assert (np.degrees(cell.data.joint("lid").qpos[0]) > 60) == cell.succeeded == opens


@pytest.mark.parametrize(("metres", "counts"), [(0.018, True), (0.022, False)])
def test_a_cooker_that_was_shoved_is_no_success(metres, counts):
    cell = laid_out("open_ricecooker")
    cell.data.joint("cooker").qpos[0] += metres
    cell.data.body("button").xfrc_applied[2] = -10
    wait(cell, 2)
    assert np.degrees(cell.data.joint("lid").qpos[0]) > 60 and cell.succeeded == counts


@pytest.mark.parametrize(("degrees", "falls"), [(55, False), (45, True)])
def test_the_boxs_lid_falls_only_from_fifty_degrees(degrees, falls):
    cell = laid_out("close_box")
    cell.data.joint("lid").qpos = np.radians(degrees)
    wait(cell, 3)
    assert cell.succeeded == falls


@pytest.mark.parametrize(("offset", "stays"), [(0.015, True), (0.03, False)])
def test_a_cube_counts_only_if_it_stays_on_the_other(offset, stays):
    cell = laid_out("stack_cube")
    plinth = cell.data.body("plinth")
    cell.data.joint("cube").qpos = (*plinth.xpos + plinth.xmat.reshape(3, 3) @ (offset, 0, 0.046), *plinth.xquat)
    wait(cell, 2)
    assert cell.succeeded == stays


@pytest.mark.parametrize("camera", ["wrist", "front"])
def test_true_depth_puts_the_table_at_height_zero(camera):
    cell = laid_out("stack_cube")
    mujoco.mj_forward(cell.model, cell.data)
    lens, body = cell.cameras[camera].lens, cell.data.body(f"camera/{camera}")
    rays = lens.unproject(np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1).astype(float))
    points = body.xpos + (rays / rays[..., 2:] * cell.render_depth(camera)[..., None]) @ body.xmat.reshape(3, 3).T
    assert np.mean(np.abs(points[..., 2]) < 0.004) > 0.4
