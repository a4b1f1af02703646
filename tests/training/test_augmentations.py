import ast

import cv2
import numpy as np
import pytest
import torch
import zarr

from ami_core.sensors.depth.channel import Depth
from ami_core.sensors.images import View
from ami_tools.data.formats import open_datasets
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.augmentations import drip
from ami_tools.training.augmentations.augmenter import Augmenter, CameraAugmenter
from ami_tools.training.augmentations.palette import Palette
from ami_tools.training.augmentations.patterns import Patterns
from ami_tools.training.settings.groups import AugmentationSettings
from ami_tools.training.settings.presets import resolve
from support import ROOT

NOTHING = {"shift": 0, "jitter": 0}
TABLE, OBJECT = (160, 120, 80), (30, 70, 150)


@pytest.fixture(scope="module")
def samples(demos):
    """With measured depth, and two frames a sample."""
    datasets = open_datasets([demos], None)
    spaces = resolve("debug", "dp", ["image_history=2"]).data.spaces(first_episode(datasets), Depth(cameras=()))
    return SampleCache.of(datasets, spaces, failures=False)


def augmented(samples, **settings):
    """Sixteen draws of one sample whose two frames are the same, before and after."""
    batch = {name: torch.from_numpy(array) for name, array in samples.batch(np.full(16, 10)).items()}
    batch["image_wrist"][:, 0] = batch["image_wrist"][:, 1]
    after = Augmenter(samples, AugmentationSettings(**NOTHING | settings))(batch)
    assert torch.equal(after["actions"], batch["actions"])
    return batch["image_wrist"].movedim(4, 2) / 255, after["augmented_wrist"]


def test_with_nothing_asked_nothing_changes(samples):
    torch.testing.assert_close(*augmented(samples))


@pytest.mark.parametrize(
    "change",
    [
        *({name: 1} for name in ("remount", "repaint", "overlay", "relight", "colour_jitter")),
        *({name: 0.2} for name in ("shift", "jitter", "channel_dropout", "patch_dropout", "pixel_dropout")),
    ],
    ids=str,
)
def test_each_change_takes_depth_with_colour_and_a_samples_frames_together(samples, change):
    before, after = augmented(samples, **change)
    differences = (after - before).abs().mean((0, 1, 3, 4))
    assert differences[:3].mean() > 0.01 and differences[3] > 0.01
    assert after.min() >= 0 and after.max() <= 1 and after.std(0).max() > 0.01
    torch.testing.assert_close(after[:, 0], after[:, 1])


def test_a_change_takes_its_share_of_the_samples(samples):
    before, after = augmented(samples, relight=0.25)
    assert ((after - before).flatten(1).abs().amax(1) > 1e-6).sum() == 4


def test_a_sample_that_loses_its_colour_keeps_its_true_depth(samples):
    before, after = augmented(samples, colour_dropout=0.25, relight=1)
    blind = after[:, :, :3].flatten(1).amax(1) == 0
    assert blind.sum() == 4 and not torch.allclose(after[~blind, :, 3], before[~blind, :, 3])
    torch.testing.assert_close(after[blind, :, 3], before[blind, :, 3])


def test_colour_is_never_dropped_where_there_is_no_depth():
    camera = CameraAugmenter(View.uncalibrated(32, 32), None, None, None, AugmentationSettings(colour_dropout=0.9))
    assert camera(torch.full((8, 1, 32, 32, 3), 200, dtype=torch.uint8))[0].min() > 0.5


def test_the_mask_stays_where_it_is_drawn(samples, monkeypatch):
    view = View(lens=samples.spaces.cameras["wrist"].lens, mask=(((-1, 0.25), (1, 0.25), (1, 1), (-1, 1)),))
    monkeypatch.setattr(samples, "spaces", samples.spaces.model_copy(update={"cameras": {"wrist": view}}))
    after = augmented(samples, remount=1, repaint=1, overlay=1)[1]
    assert not after[..., 24:, :].any() and after[..., :3, :23, :].amax(2).min() > 0


@pytest.mark.parametrize("change", [{"remount": 1}, {"shift": 0.2}], ids=str)
def test_a_mask_is_not_dragged_into_view(change):
    view = View(lens=View.uncalibrated(32, 32).lens, mask=(((-1, 0.25), (1, 0.25), (1, 1), (-1, 1)),))
    grey = torch.from_numpy(view.prepare(np.full((32, 32, 3), 128, np.uint8))).expand(32, 1, -1, -1, -1)
    after = CameraAugmenter(view, None, None, None, AugmentationSettings(**NOTHING | change))(grey)[0]
    torch.testing.assert_close(after, grey.movedim(4, 2) / 255)


def test_repaint_finds_surfaces_without_labels_and_leaves_no_outline():
    large = np.full((128, 128, 3), TABLE, np.uint8)
    cv2.circle(large, (64, 64), 20, OBJECT, -1)
    image = cv2.resize(large, (32, 32), interpolation=cv2.INTER_AREA)
    palette = Palette(image[None])
    np.testing.assert_allclose(255 * palette.colours, [TABLE, OBJECT], atol=8)
    images = torch.from_numpy(image).movedim(2, 0).expand(64, 1, 3, 32, 32) / 255
    surfaces = palette(images)
    covered = (image[..., 0].astype(float) - TABLE[0]) / (OBJECT[0] - TABLE[0])
    assert np.abs(surfaces[0, 0, 1].numpy() - covered).max() < 0.2
    painted = palette.repaint(images, surfaces, Patterns())[:, 0]
    table_changed, object_changed = ((painted - images[:, 0])[..., i, i].abs().amax(1) > 0.05 for i in (1, 16))
    assert len(set(zip(table_changed.tolist(), object_changed.tolist(), strict=True))) == 4


def test_training_knows_nothing_of_the_simulator():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "tools/ami_tools/training").rglob("*.py")]
    modules = {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert "ami_core.sensors.intrinsics" in modules and not any(module.startswith("ami_sim") for module in modules)


def test_the_page_shows_what_training_makes_of_real_images(ami, shared, tmp_path):
    frames = [
        cv2.resize(cv2.imread(str(path))[..., ::-1], (64, 64)) for path in (shared / "umi/wrist_frames").iterdir()
    ]
    dataset = zarr.open_group(tmp_path / "real.zarr", "w")
    dataset.array("meta/episode_ends", [len(frames)])
    for name, rows in {"img": np.array(frames), "state": np.eye(9)[:, :2], "action": np.eye(9)[:, :2]}.items():
        dataset.array(f"data/{name}", rows)
    ami(
        "data", "view", tmp_path / "real.zarr", "--augment=robust", "--episodes=1", "--out", tmp_path / "page", "--json"
    ).json()
    (sheet,) = (tmp_path / "page").glob("augmented_*.png")
    recorded, *draws = np.split(cv2.imread(str(sheet)).astype(int), 9, axis=1)
    assert sheet.name in (tmp_path / "page" / "index.html").read_text()
    assert recorded.std() > 10 and all(np.abs(draw - recorded).mean() > 5 for draw in draws)


@pytest.mark.parametrize(
    ("drop", "unit"), [(drip.drop_channels, (1, 32, 32)), (drip.drop_patches, (3, 4, 4)), (drip.drop_pixels, (1, 1, 1))]
)
def test_dropout_takes_whole_units_at_its_rate(drop, unit):
    kept = drop(torch.ones(500, 2, 3, 32, 32), 0.2)
    assert kept.mean() == pytest.approx(0.8, abs=0.03) and torch.equal(kept[:, 0], kept[:, 1])
    assert set(torch.nn.functional.avg_pool3d(kept, unit).unique().tolist()) == {0, 1}
