from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest

from ami_core.episodes.task import CHARGER_SCENES, EVERYDAY_FACTORS, FACTORS, KNOWN_FACTORS
from ami_core.robot import load_robot
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.perturbations import Perturbation
from ami_sim.perturbations.everyday import CLUTTER_NAMES
from ami_sim.rendering.sensor import Sensor
from ami_sim.tasks.unplug_charger import CHARGER_SIZE
from ami_sim.world.meshes import SHOWN
from ami_tools.evaluation.trials.suite import Suite


@cache
def cell_of(task):
    return Cell(load_robot(), task)


def laid_out(seed, *factors, task="unplug_lifelike"):
    cell = cell_of(task)
    cell.perturbation = Perturbation(factors)
    cell.rewind()
    cell.reset(seed)
    return cell


def in_strip(cell, body):
    strip = cell.data.body("strip")
    return (cell.data.body(body).xpos - strip.xpos) @ strip.xmat.reshape(3, 3)


def vertices(cell, name):
    geom, mesh = cell.data.geom(name), cell.model.mesh(name)
    local = cell.model.mesh_vert[mesh.vertadr[0] : mesh.vertadr[0] + mesh.vertnum[0]]
    return geom.xpos + local @ geom.xmat.reshape(3, 3).T


def test_all_and_the_default_conditions_leave_out_the_everyday_factors():
    assert Perturbation.parse("all").factors == FACTORS and len(FACTORS) == 5
    assert Perturbation.parse("everyday").factors == ("socket", "object_shape", "clutter", "sensor")
    assert {factor for each in Suite().perturbations().values() for factor in each.factors} == set(FACTORS)


def test_a_suite_may_keep_its_own_condition_of_an_everyday_name():
    (condition,) = Suite(factors=(), conditions={"clutter": {"factors": ["lighting"]}}).perturbations()
    assert (condition.name, condition.factors) == ("clutter", ("lighting",))


@pytest.mark.parametrize(
    "command",
    [
        "demos stack_cube --perturb=socket --out={out}",
        "trials run {bundle} --task=open_ricecooker --factors=everyday --out={out}",
        "bench scenes --task=close_box --factors=clutter",
        "run open_ricecooker perturb:=object_shape",
    ],
)
def test_a_task_without_a_charger_refuses_the_chargers_factors(ami, shipped, tmp_path, command):
    words = [word.format(out=tmp_path / "out", bundle=shipped) for word in command.split()]
    assert "Only unplug_charger and unplug_lifelike" in ami(*words).refusal()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("factor", KNOWN_FACTORS)
def test_each_factor_shows_in_the_lifelike_image_and_is_undone(factor):
    plain = laid_out(1).render("wrist").astype(int)
    assert (np.abs(laid_out(1, factor).render("wrist") - plain).max(axis=-1) > 20).sum() > 50
    assert np.array_equal(laid_out(1).render("wrist"), plain)


def test_the_everyday_factors_leave_no_trace_in_the_plain_charger_task():
    plain = laid_out(1, task="unplug_charger").render("wrist")
    assert not np.array_equal(laid_out(1, *EVERYDAY_FACTORS, task="unplug_charger").render("wrist"), plain)
    assert np.array_equal(laid_out(1, task="unplug_charger").render("wrist"), plain)


@pytest.mark.parametrize(
    ("task", "seen", "unseen"), [("unplug_charger", {0}, {-75, 75}), ("unplug_lifelike", {-55, 0, 55}, {-110, 110})]
)
def test_the_socket_factor_uses_only_sockets_that_no_demonstration_does(task, seen, unseen):
    for factors, millimetres in (((), seen), (("socket",), unseen)):
        found = set()
        for seed in range(20):
            cell = laid_out(seed, *factors, task=task)
            found.add(round(1000 * in_strip(cell, "charger")[:2].sum()))
            if task == "unplug_lifelike":
                assert abs(in_strip(cell, "charger") - in_strip(cell, "plug"))[0] > 0.05
        assert found == millimetres


def test_another_charger_collides_where_it_is_drawn_and_sits_on_the_strip():
    scales, kinds = [], set()
    for seed in range(30):
        cell = laid_out(seed, "object_shape")
        body, solid = cell.data.body("charger"), cell.model.geom("charger")
        drawn = np.ptp((vertices(cell, "charger_shell") - body.xpos) @ body.xmat.reshape(3, 3), axis=0)
        kinds.add(is_round := solid.type[0] == mujoco.mjtGeom.mjGEOM_CYLINDER)
        np.testing.assert_allclose(drawn, 2 * solid.size[[0, 0, 1] if is_round else [0, 1, 2]], atol=1e-5)
        assert vertices(cell, "charger_shell")[:, 2].min() == pytest.approx(0.03, abs=1e-5)
        scales.append(drawn[1:] / CHARGER_SIZE[1:])
    assert len(kinds) == 2 and 0.75 <= np.min(scales) < 0.8 and 1.25 < np.max(scales) <= 1.3


@pytest.mark.parametrize("task", CHARGER_SCENES)
def test_clutter_lies_on_the_table_beyond_the_open_fingers_and_some_has_the_chargers_colour(task):
    counts = set()
    for seed in range(30):
        cell = laid_out(seed, *EVERYDAY_FACTORS, task=task)
        shown = [name for name in CLUTTER_NAMES if cell.model.geom(name).group[0] == SHOWN]
        points = np.vstack([vertices(cell, name) for name in shown])
        assert np.linalg.norm((points - cell.data.body("charger").xpos)[:, :2], axis=1).min() > 0.07
        assert points[:, 2].min() == pytest.approx(0, abs=1e-5) and points[:, 2].max() < 0.1
        alike = [np.array_equal(cell.model.geom(name).rgba, cell.model.geom("charger_shell").rgba) for name in shown]
        assert any(alike) and not all(alike)
        counts.add(len(shown))
    assert counts == set(range(3, 9))


@pytest.mark.parametrize(("metres", "counts"), [(0.003, True), (0.008, False)])
def test_a_second_plug_that_was_pulled_and_pushed_back_spoils_the_success(metres, counts):
    cell = laid_out(0)
    run = Lockstep(cell, 0)
    for newtons, beyond in ((10.5, np.greater), (-10.5, np.less)):
        cell.data.body("plug").xfrc_applied[2] = newtons
        while not beyond(cell.data.joint("plug_socket").qpos[0], metres if newtons > 0 else 0.001):
            run.step()
    cell.data.body("plug").xfrc_applied[2] = 0
    assert any(cell.succeeded for _ in run.demonstrate(20)) == counts
    assert cell.scene.fingers_on_target(cell.model, cell.data) == 2


def capture(sensor, image, time=0.0, flow=(0, 0, 0, 0, 0, 0)):
    lens = cell_of("unplug_lifelike").cameras["wrist"].lens
    return sensor.capture(image.astype(np.uint8), lens, np.array(flow), [1], time).astype(float)


def test_shot_noise_grows_with_the_light_and_is_new_in_each_frame():
    dark, bright = (capture(Sensor(noise=10), np.full((192, 192, 3), level)).std(axis=(0, 1)) for level in (30, 156))
    assert (bright / dark).mean() > 1.8
    first, again, second = (capture(Sensor(), np.full((192, 192, 3), 128), time) for time in (0, 0, 0.1))
    assert np.array_equal(first, again) and abs(np.corrcoef(first[..., 1].ravel(), second[..., 1].ravel())[0, 1]) < 0.1


def test_exposure_and_white_balance_drift_by_a_few_percent():
    means = np.array([capture(Sensor(), np.full((32, 32, 3), 150), time).mean(axis=(0, 1)) for time in range(20)])
    assert 0.02 < np.abs(means[:, 1] / 150 - 1).max() < 0.05
    assert 0.01 < np.abs(means[:, 0] / means[:, 1] - 1).max() < 0.05


def test_motion_blur_follows_the_cameras_motion():
    stripes = np.broadcast_to(60 + 120 * (np.arange(192) // 3 % 2)[:, None], (192, 192, 3))
    sensor = replace(Sensor(), noise=0, shutter=0.05)
    still, along, across = (capture(sensor, stripes, flow=(0, 0, 0, *xy, 0)).std() for xy in ((0, 0), (0, 1), (1, 0)))
    assert along == pytest.approx(still, rel=0.02) and across < still / 3
