import cv2
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ami_core.episodes.task import FACTORS
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.perturbations import Perturbation
from ami_tools.benchmarks.scenes import is_visible

MAY_CHANGE = {
    "camera_pose": {"body_pos", "body_quat"},
    "floor_texture": {"tex_data"},
    "lighting": {"light_ambient", "light_diffuse", "light_dir", "light_pos", "light_castshadow"},
    "object_appearance": {"geom_rgba"},
    "table_texture": {"tex_data"},
}
SURFACES = {"floor_texture": ("floor", "walls"), "table_texture": ("table",)}


@pytest.fixture(scope="module")
def cell(robot):
    return Cell(robot, "close_box")


def perturbed(cell, seed, *factors, **options):
    cell.perturbation = Perturbation(factors, **options)
    cell.reset(seed)
    return cell


def arrays(model):
    found = {name: getattr(model, name) for name in dir(model) if name[0] != "_"}
    return {name: value.copy() for name, value in found.items() if isinstance(value, np.ndarray)}


def pixels_of(cell, camera, factor):
    """Where a factor's own surfaces are, found by painting them black and then white."""
    model, images = perturbed(cell, 1).model, []
    for level in (0, 1):
        for texture in map(model.texture, SURFACES.get(factor, ())):
            model.tex_data[texture.adr[0] : texture.adr[0] + 3 * texture.width[0] * texture.height[0]] = 255 * level
        if factor == "object_appearance":
            model.geom_rgba[cell.objects, :3] = level
        cell.cameras[camera].upload_assets()
        images.append(cell.render(camera))
    return (images[0] != images[1]).any(axis=-1)


@pytest.mark.parametrize("level", ["mild", "hard"])
@pytest.mark.parametrize("factor", FACTORS)
def test_a_factor_changes_its_own_part_of_the_model_and_of_the_image(cell, factor, level):
    before = arrays(perturbed(cell, 1).model)
    after = arrays(perturbed(cell, 1, factor, level=level).model)
    changed = {name for name in before if not np.array_equal(before[name], after[name], equal_nan=True)}
    assert changed and changed <= MAY_CHANGE[factor]
    for camera in ("wrist", "front"):
        plain, depth = perturbed(cell, 1).render(camera), cell.render_depth(camera)
        differs = (perturbed(cell, 1, factor, level=level).render(camera) != plain).any(axis=-1)
        assert differs.sum() > 100
        assert np.array_equal(cell.render_depth(camera), depth, equal_nan=True) == (factor != "camera_pose")
        if factor not in ("camera_pose", "lighting"):
            assert not differs[~pixels_of(cell, camera, factor)].any()
        assert np.array_equal(perturbed(cell, 1).render(camera), plain)


def test_no_factor_touches_the_physics(cell):
    ends = []
    for factors in ((), FACTORS):
        cell.perturbation = Perturbation(factors)
        assert any(cell.succeeded for _ in Lockstep(cell, 3).demonstrate(20))
        ends.append(np.concatenate([cell.data.qpos, cell.data.qvel, cell.wrench]))
    np.testing.assert_allclose(*ends, atol=1e-6)  # MuJoCo gives the camera's weightless body a milligram.


@pytest.mark.parametrize("factor", FACTORS)
def test_each_seed_draws_its_own_value_whatever_else_changes(cell, factor):
    def drawn(seed, *factors):
        model = perturbed(cell, seed, *factors).model
        return b"".join(getattr(model, name).tobytes() for name in sorted(MAY_CHANGE[factor]))

    others = [other for other in FACTORS if MAY_CHANGE[other] != MAY_CHANGE[factor]]
    assert drawn(1, factor) == drawn(1, *others, factor) != drawn(2, factor)


@pytest.mark.parametrize(
    ("camera", "level", "metres", "degrees"),
    [("wrist", "mild", 0.005, 3), ("wrist", "hard", 0.015, 10), ("front", "mild", 0.03, 3), ("front", "hard", 0.1, 10)],
)
def test_a_camera_moves_as_far_as_the_benchmark_says(cell, camera, level, metres, degrees):
    body, moves = perturbed(cell, 0).model.body(f"camera/{camera}"), []
    position, back = body.pos.copy(), Rotation.from_quat(np.roll(body.quat, -1)).inv()
    for seed in range(60):
        perturbed(cell, seed, "camera_pose", level=level)
        turn = (back * Rotation.from_quat(np.roll(body.quat, -1))).as_euler("xyz", degrees=True)
        moves.append([*back.apply(body.pos - position) / metres, *turn / degrees])
    assert (np.abs(moves).max(axis=0) > 0.9).all() and np.abs(moves).max() <= 1


def test_the_users_photo_covers_the_table(cell, tmp_path):
    cv2.imwrite(str(tmp_path / "green.PNG"), np.full((30, 50, 3), (0, 200, 0), np.uint8))
    table = cv2.erode(pixels_of(cell, "front", "table_texture").view(np.uint8), None).view(bool)
    red, green, blue = perturbed(cell, 1, "table_texture", photos=tmp_path).render("front")[table].mean(axis=0)
    assert green > 100 and red < 1 and blue < 1


def test_an_object_that_is_out_of_view_or_of_its_grounds_colour_is_not_visible(cell):
    assert is_visible(perturbed(cell, 1), "front")
    perturbed(cell, 1).data.mocap_pos[0, 1] += 3
    mujoco.mj_forward(cell.model, cell.data)
    assert not is_visible(cell, "front")
    perturbed(cell, 1).model.geom_rgba[:, :3] = 0
    assert not is_visible(cell, "front")
