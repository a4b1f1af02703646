import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common import poses
from ami_tools.data.formats import open_datasets
from ami_tools.training.augmentations.remount import Remount
from ami_tools.training.batches.grasps import GraspLabels, corrected, why_no_landmarks
from ami_tools.training.batches.samples import Batches
from ami_tools.training.models.encoders import Encoder
from ami_tools.training.models.landmarks import COUNT, Landmarks
from ami_tools.training.settings.groups import AugmentationSettings
from ami_tools.training.settings.presets import resolve
from ami_tools.training.train import prepare_samples

SETTINGS = resolve("debug", "dp", {"landmarks": True, "image_size": 64})


@pytest.fixture(scope="module")
def samples(demos):
    return prepare_samples(open_datasets([demos]), SETTINGS.data, None)[0]


def test_the_label_lies_on_the_charger_in_every_image_before_the_grasp(samples):
    grasp = samples.table("grasp")[rows := np.arange(len(samples))]
    before = rows[grasp[:, 9] > 0]
    pixels = ((GraspLabels(samples).landmarks(grasp[before])[:, 0] + 1) * 31.5).round().astype(int)
    colours = samples.batch(before)["image_wrist"][np.arange(len(before)), 0, pixels[:, 1], pixels[:, 0]].astype(int)
    assert np.ptp(pixels, axis=0).min() > 10 and (colours[:, 2] > colours[:, 0] + 20).mean() > 0.9  # It is blue.


def test_only_an_open_hand_on_its_way_is_corrected_and_never_in_validation(samples):
    batches, rows = Batches.of(samples, SETTINGS), np.arange(len(samples))
    recorded, batch = samples.batch(rows), batches.at(rows, np.random.default_rng(0), is_training=True)
    changed = (batch["actions"].numpy() != recorded["actions"]).any(axis=(1, 2))
    assert np.array_equal(changed, batch["landmark_shift"].any(dim=2).any(dim=1)) and 0.15 < changed.mean() < 0.6
    assert samples.table("grasp")[rows][changed, 9].min() > 0.3
    assert not batch["landmark_shift"][:, -2:].any()
    assert not any(each["landmark_shift"].any() for each in batches.validation())


@given(st.lists(st.floats(-0.02, 0.02), min_size=3, max_size=3), st.floats(-0.2, 0.2))
def test_a_correction_starts_where_the_arm_is_and_closes_only_at_the_moved_grasp(travel, turn):
    times, grasp = np.arange(20) / 10, poses.from_rotation_vector([0.01, 0, 0.03], [0, 0, 0.3])
    path = poses.from_rotation_vector(
        *(np.outer(np.minimum(times / 0.5, 1), end) for end in (grasp[:3, 3], [0, 0, 0.3]))
    )
    actions = np.column_stack([poses.encode(path), np.where(times > 0.55, 0.0, 0.085)])
    (chunk,) = corrected(actions[None], times, grasp[None], np.array([0.6]), np.array([[*travel, turn]]))
    np.testing.assert_allclose(chunk[0], actions[0], atol=1e-9)
    closing = poses.decode(chunk[chunk[:, 9] < 0.04, :9])
    np.testing.assert_allclose(closing[0], grasp @ poses.from_rotation_vector(travel, [0, 0, turn]), atol=1e-9)


def test_the_labels_move_with_the_augmented_image(samples):
    dot = cv2.GaussianBlur(np.pad([[10.0]], ((40, 23), (20, 43))), (0, 0), 1.5)
    images, points = torch.tensor(dot).float().expand(32, 1, 3, 64, 64).clone(), torch.tensor([20, 40]) / 31.5 - 1
    points = points.expand(32, 1, 2).clone()
    remount = Remount(samples.spaces.cameras["wrist"].lens, None, AugmentationSettings(remount=1, shift=0.06))
    peaks = remount(images, points)[:, 0, 0].flatten(1).argmax(1)
    found = torch.stack([peaks % 64, peaks // 64], dim=1)
    assert (found - (points[:, 0] + 1) * 31.5).abs().max() < 0.7 and found.float().std(0).min() > 2


def test_the_loss_puts_the_landmarks_where_they_are_told_and_skips_the_unknown(minimise):
    landmarks, maps, truth = Landmarks(16), torch.eye(16).view(1, 16, 4, 4), torch.rand(1, COUNT, 2) * 1.8 - 0.9
    truth[0, 0] = torch.nan
    minimise(lambda: landmarks.loss(maps, truth), landmarks, 200, rate=0.1)
    assert (landmarks(maps) - truth)[0, 1:].abs().max() < 0.05


def test_the_free_keypoints_count_only_once_the_fingers_close(samples):
    encoder, features = Encoder(SETTINGS.model, samples.spaces), torch.rand(2, 2 * COUNT + 16)
    features[1, : 2 * COUNT] = features[0, : 2 * COUNT]
    opened, closed = (encoder.fused([features], torch.full((2, 5), width)) for width in (1.0, -0.5))
    assert torch.allclose(*opened, atol=1e-6) and not torch.allclose(*closed, atol=1e-3)


def test_landmarks_are_refused_where_the_data_cannot_label_them(ami, samples, demos, tmp_path, monkeypatch):
    assert why_no_landmarks(samples, SETTINGS) is None
    train = ("train", demos, "--preset=debug", "--set=landmarks=true", "--out", tmp_path / "run")
    assert "default states" in ami(*train, "--set=states=[tcp_pose,gripper_width]").refusal()
    monkeypatch.setattr("ami_tools.data.samples.sampling.last_grasp", lambda _: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert "do not end holding" in ami(*train).refusal()
