import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common import poses
from ami_tools.data.formats import open_datasets
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.augmentations.mirror import mirrored
from ami_tools.training.augmentations.remount import Remount
from ami_tools.training.batches.grasps import GraspLabels, corrected, why_no_landmarks
from ami_tools.training.batches.samples import Batches, encoder_inputs
from ami_tools.training.models.encoders import Encoder
from ami_tools.training.models.images import to_images
from ami_tools.training.models.landmarks import COUNT, OFFSET_SCALE, Landmarks
from ami_tools.training.models.network import PolicyNetwork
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


@pytest.mark.parametrize("zoom", [1, 1.5])
def test_the_loss_puts_the_landmarks_where_they_are_told_and_skips_the_unknown(minimise, zoom):
    torch.manual_seed(0)
    landmarks, maps = Landmarks(16, zoom), torch.eye(16).view(1, 16, 4, 4)
    truth = (torch.rand(1, COUNT, 2) * 1.8 - 0.9) / zoom
    truth[0, 1] = torch.nan
    minimise(lambda: landmarks.loss(maps, truth), landmarks, 400, rate=0.05)
    points, doubt = landmarks(maps)
    assert (points - truth).nan_to_num().abs().max() < 0.05 and doubt < 0.05


def test_of_two_lookalikes_the_likelier_is_taken_whole_and_the_doubt_says_so():
    landmarks, maps = Landmarks(2, 1).requires_grad_(False), torch.zeros(1, 2, 8, 8)
    for parameter in landmarks.parameters():
        parameter.zero_()
    maps[0, 0, 0, 0] = maps[0, 1, 6, 6] = 1
    landmarks.scores.weight[0, :, 0, 0] = 20 + torch.tensor([0.6, 0.4]).log()
    landmarks.offsets.weight[0, :, 0, 0] = torch.tensor([1, -1]) / OFFSET_SCALE
    points, doubt = landmarks(maps)
    np.testing.assert_allclose(points[0, :2], [(-1, -1), (0, -1)], atol=1e-3)
    assert doubt.item() == pytest.approx(0.4, abs=1e-3)


def test_the_free_keypoints_count_only_once_the_fingers_close_and_the_doubt_only_before(samples):
    encoder, features = Encoder(SETTINGS.model, samples.spaces), torch.rand(2, 2 * COUNT + 17)
    features[1, : 2 * COUNT] = features[0, : 2 * COUNT]
    states = [torch.full((2, 5), width) for width in (1.0, -0.5)]
    opened, closed = (encoder.fused([features], state) for state in states)
    assert torch.allclose(*opened, atol=1e-6) and not torch.allclose(*closed, atol=1e-3)
    opened, closed = (encoder.doubt([features], state)[:, 0] for state in states)
    assert torch.equal(opened, features[:, 2 * COUNT]) and not closed.any()


def test_a_mirrored_label_stays_on_the_charger_and_the_policy_sees_no_change(samples):
    batch = Batches.of(samples, SETTINGS).at(np.arange(len(samples)), np.random.default_rng(0), is_training=True)
    after = mirrored(batch, "image_wrist")
    flipped = (after["image_wrist"] != batch["image_wrist"]).flatten(1).any(1)
    assert 0.3 < flipped[batch["may_mirror"]].float().mean() < 0.7 and not flipped[~batch["may_mirror"]].any()
    x, y = ((after["landmarks"][flipped, 0] + 1) * 31.5).round().long().T
    colours = after["image_wrist"][flipped][range(len(x)), 0, y, x].int()
    assert (colours[:, 2] > colours[:, 0] + 20).float().mean() > 0.9
    seen = [each["landmarks"] + each["landmark_shift"] for each in (batch, after)]
    torch.testing.assert_close(*seen, equal_nan=True)


def test_a_zoomed_backbone_sees_the_same_middle_in_training_as_on_the_robot(samples):
    settings = SETTINGS.replace(zoom=2, **AugmentationSettings(shift=0, jitter=0).model_dump())
    network, batch = PolicyNetwork(settings, samples.spaces, two_encoders=False), samples.batch(np.arange(4))
    batch = {name: torch.from_numpy(array) for name, array in batch.items()}
    cropped = Augmenter(samples, settings.augmentation, 2)(batch)
    assert torch.equal(cropped["augmented_wrist"], to_images(batch["image_wrist"][:, :, 16:48, 16:48]))
    torch.testing.assert_close(*(network.encoder(*encoder_inputs(network, each)) for each in (batch, cropped)))


def test_the_chosen_zoom_keeps_the_approach_in_view_and_far_samples_are_drawn_most(samples):
    labels, grasp = GraspLabels(samples), samples.table("grasp")[rows := np.arange(len(samples))]
    before, zoom, weights = grasp[:, 9] > 0, labels.widest_zoom(), labels.weights(rows)
    assert zoom > 1.2 and np.abs(labels.landmarks(grasp[before])[:, [0, -2, -1]]).max() < 1 / zoom
    assert weights[0] > weights[before][-1] > weights[-1] > 0


def test_landmarks_are_refused_where_the_data_cannot_label_them(ami, samples, demos, tmp_path, monkeypatch):
    assert why_no_landmarks(samples, SETTINGS) is None
    train = ("train", demos, "--preset=debug", "--set=landmarks=true", "--out", tmp_path / "run")
    assert "default states" in ami(*train, "--set=states=[tcp_pose,gripper_width]").refusal()
    monkeypatch.setattr("ami_tools.data.samples.sampling.last_grasp", lambda _: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert "do not end holding" in ami(*train).refusal()
