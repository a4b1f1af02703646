from contextlib import closing

import mujoco
import numpy as np
import pytest

from ami_core.common import poses
from ami_core.robot.kinematics import Kinematics
from ami_sim.cell import STEP, Cell
from ami_sim.perturbations import Perturbation
from ami_sim.rendering.stereo import stereo_depth


@pytest.fixture(scope="module")
def cell(robot):
    return Cell(robot, "unplug_charger")


def steps(cell, count):
    for _ in range(count):
        cell.step()


def test_the_arm_has_urs_published_kinematics(robot):
    d, a = (0.1625, 0, 0, 0.1333, 0.0997, 0.0996), (0, -0.425, -0.3922, 0, 0, 0)
    twists = np.pi / 2 * np.array([1, 0, 0, 1, -1, 0])
    kinematics = Kinematics(robot.arm.model_copy(update={"base_frame": "base"}))
    for joints in np.random.default_rng(0).uniform(-3, 3, (20, 6)):
        flange = np.eye(4)
        for i in range(6):
            flange = flange @ poses.from_rotation_vector((0, 0, d[i]), (0, 0, joints[i]))
            flange = flange @ poses.from_rotation_vector((a[i], 0, 0), (twists[i], 0, 0))
        np.testing.assert_allclose(kinematics.forward(joints), flange @ robot.arm.tcp.matrix(), atol=1e-6)


@pytest.mark.parametrize(("newtons", "comes_out"), [(9.5, False), (10.5, True)])
def test_the_charger_takes_ten_newtons_and_flying_out_is_no_success(cell, newtons, comes_out):
    cell.reset(0)
    seated = cell.data.body("charger").xpos.copy()
    cell.data.body("charger").xfrc_applied[2] = newtons
    steps(cell, 100)
    assert (np.linalg.norm(cell.data.body("charger").xpos - seated) > 0.016) == comes_out
    assert not cell.succeeded


def test_the_gripper_closes_at_a_2f85s_speed(cell):
    cell.reset(0)
    cell.command_gripper(0.7929)
    steps(cell, 30)
    assert cell.width == pytest.approx(0.085 - 0.3 * 0.15, abs=0.004)


def test_the_strip_varies_by_8_cm_and_30_degrees(cell):
    placements = []
    for seed in range(150):
        cell.reset(seed)
        placements.append((*cell.data.mocap_pos[0, :2], np.degrees(2 * np.arcsin(cell.data.mocap_quat[0, 3]))))
    np.testing.assert_allclose(np.ptp(placements, axis=0), (0.16, 0.16, 60), rtol=0.05)


@pytest.mark.parametrize("pixel", [(95, 60), (20, 70), (170, 30)])
def test_a_point_appears_where_the_calibration_projects_it(cell, robot, pixel):
    cell.reset(0)
    lens = cell.cameras["wrist"].lens
    camera = cell.start_pose @ poses.invert(robot.arm.tcp.matrix()) @ robot.cameras["wrist"].mount.matrix()
    cell.data.joint("charger").qpos[:3] = (camera @ (*(0.25 * lens.unproject(np.array(pixel, float))), 1))[:3]
    mujoco.mj_forward(cell.model, cell.data)
    image = cell.render("wrist").astype(int)
    rows, columns = np.nonzero(image[..., 2] > 2 * image[..., 0] + 10)
    np.testing.assert_allclose((columns.mean(), rows.mean()), pixel, atol=1.5)


def test_the_fisheye_spans_150_degrees(cell):
    corner, opposite = cell.cameras["wrist"].lens.unproject(np.array([[-0.5, -0.5], [191.5, 191.5]]))
    assert np.degrees(np.arccos(corner @ opposite)) >= 150


@pytest.mark.parametrize("factor", ["lighting", "table_texture"])
def test_a_perturbation_changes_the_image_anew_and_not_the_placement(cell, robot, factor):
    perturbed, images = Cell(robot, "unplug_charger", Perturbation((factor,))), []
    for seed in (1, 2, 1):
        cell.reset(seed)
        perturbed.reset(seed)
        images.append(perturbed.render("wrist").astype(int))
        np.testing.assert_array_equal(perturbed.data.qpos, cell.data.qpos)
        assert np.abs(images[-1] - cell.render("wrist")).mean() > 15
    assert np.array_equal(images[0], images[2]) and np.abs(images[0] - images[1]).mean() > 10
    perturbed.close()


def test_a_stereo_cameras_error_grows_with_the_square_of_the_distance_and_it_loses_edges():
    true = np.hstack([np.full((192, 96), 0.5, np.float32), np.full((192, 96), 1.0, np.float32)])
    errors = stereo_depth(true, 0.02, np.random.default_rng(0)) - true
    assert (np.nanstd(errors[:, :96]), np.nanstd(errors[:, 96:])) == pytest.approx((0.005, 0.02), rel=0.1)
    assert np.isnan(errors[:, 96]).all() and 0.01 < np.isnan(errors).mean() < 0.05


def test_measured_depth_is_true_unless_the_camera_has_noise(cell, robot):
    np.testing.assert_array_equal(cell.measure_depth("wrist"), cell.render_depth("wrist"))
    cameras = {"wrist": robot.cameras["wrist"].model_copy(update={"depth_noise": 0.02})}
    with closing(Cell(robot.model_copy(update={"cameras": cameras}), "unplug_charger")) as noisy:
        steps(noisy, round(0.1 / STEP))
        (frame,) = noisy.frames(["wrist"], ["wrist"])
        assert 0.0005 < np.nanmedian(np.abs(frame.depth - noisy.render_depth("wrist"))) < 0.01
        np.testing.assert_array_equal(frame.depth, noisy.measure_depth("wrist"))
