import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.runner import PolicyRunner
from ami_core.robot.joint_states import StaleData
from ami_core.sensors.depth import depth_images
from ami_core.sensors.depth.channel import BadDepth, from_estimate, from_metres
from ami_core.sensors.depth.pairing import WAITING, DepthPairing
from support import ROOT

RAMP = np.linspace(1, 2, 400).reshape(20, 20)
INSIDE = np.pad(np.ones((16, 16), bool), 2)


@pytest.fixture(scope="module")
def policy(with_depth):
    return OnnxPolicy(Bundle.open(with_depth), "cpu")


@given(st.floats(1e-3, 1e3), st.floats(-20, 20), st.sampled_from([np.nan, np.inf, -1e9]))
def test_an_estimates_scale_shift_and_rim_change_nothing(scale, shift, rim):
    channel = from_estimate(np.where(INSIDE, scale * (RAMP + shift), rim), INSIDE)
    np.testing.assert_allclose(channel, from_estimate(RAMP, INSIDE).astype(int), atol=1)
    assert (channel[INSIDE].min(), channel.max(), channel[~INSIDE].max()) == (1, 255, 0)


def test_one_wild_pixel_hardly_moves_the_others():
    wild = RAMP.copy()
    wild[10, 10] = 1e6
    assert np.percentile(np.abs(from_estimate(wild, INSIDE) - from_estimate(RAMP, INSIDE).astype(int)), 99) <= 1


def test_a_sensor_keeps_its_scale_and_its_holes():
    metres = np.array([[0.04, 0.4, 4.0, 9.0, np.nan, 0.0]])
    assert from_metres(metres, np.ones((1, 6), bool)).tolist() == [[255, 128, 1, 1, 0, 0]]
    np.testing.assert_allclose(
        depth_images.from_png(bytes(depth_images.to_png(metres)), "it")[0], [*metres[0, :5], np.nan], 1e-6
    )


@pytest.mark.parametrize("convert", [from_estimate, from_metres])
@pytest.mark.parametrize(("value", "message"), [(1.0, "flat"), (np.nan, "NaN"), (np.inf, "NaN")])
def test_flat_and_broken_images_are_refused(convert, value, message):
    with pytest.raises(BadDepth, match=message):
        convert(np.full((20, 20), value), INSIDE)


@given(st.lists(st.tuples(st.integers(0, 50), st.booleans()), max_size=200))
def test_a_pair_is_of_one_frame_in_any_order_of_arrival(arrivals):
    pairing = DepthPairing()
    for stamp, is_image in arrivals:
        if pair := pairing.add(stamp, np.full((1, 1, 3) if is_image else (1, 1), stamp)):
            assert (pair[0].shape, pair[1].shape, pair[0].max(), pair[1].max()) == ((1, 1, 3), (1, 1), stamp, stamp)


def test_only_so_many_images_wait_for_their_depth():
    pairing = DepthPairing()
    for stamp in range(WAITING + 1):
        pairing.add(stamp, np.ones((1, 1, 3)))
    assert pairing.add(0, np.ones((1, 1))) is None and pairing.add(1, np.ones((1, 1))) is not None


def drive(runner, policy, robot, depth_of, lag=0, start=50):
    """The last answer in a second of images, whose grey level is their number. Depth comes `lag` frames later."""
    side = policy.bundle.spaces.cameras["wrist"].lens.width
    ramp = np.linspace(0, 1, side * side).reshape(side, side)
    for tick in range(start, start + 10):
        runner.measured.add(tick / 10, (*robot.arm.joints, robot.gripper.joint), (*robot.arm.home, 0))
        runner.add_image("wrist", tick / 10, np.full((side, side, 3), tick, np.uint8))
        runner.add_depth("wrist", (tick - lag) / 10, depth_of(ramp, tick - lag))
    return runner.step(tick / 10)


def test_the_policy_answers_the_newest_frame_that_has_its_depth(policy, robot):
    answer = drive(PolicyRunner(policy, robot), policy, robot, lambda ramp, tick: ramp * (-1) ** tick, lag=1)
    seen = answer.observation.images["wrist"][-1]
    assert (answer.chunk.stamp, seen[..., :3].max()) == (5.8, 58) and seen[20, 20, 3] < seen[-20, 20, 3]


@pytest.mark.parametrize(
    ("depth_of", "lag", "message"),
    [
        (lambda ramp, _: 0 * ramp + 3, 0, "unusable: it is flat"),
        (lambda ramp, _: np.where(np.abs(ramp - 0.4) < 0.01, np.nan, ramp), 0, "unusable: it holds NaN"),
        (lambda ramp, _: ramp[::2], 0, "not the size"),
        (lambda ramp, _: ramp, 6, "late or missing"),
        (lambda ramp, _: ramp, 0.5, "late or missing"),
    ],
)
def test_bad_depth_withholds_chunks_until_it_is_good_again(policy, robot, depth_of, lag, message):
    runner = PolicyRunner(policy, robot)
    with pytest.raises(StaleData, match=message):
        drive(runner, policy, robot, depth_of, lag)
    assert drive(runner, policy, robot, lambda ramp, _: ramp, start=60)


def test_the_first_releases_bundle_with_depth_passes_its_self_checks():
    bundle = Bundle.open(ROOT / "tests" / "cooker_by_first_release")
    policy = OnnxPolicy(bundle, "cpu")
    np.testing.assert_allclose(
        policy.outputs(policy.check_input())["actions"], bundle.check_pair()["actions"], atol=1e-3
    )
    assert DepthModel.of(bundle, "cpu") and policy.spec.judge is None


def test_the_shipped_policy_brings_the_shipped_student(with_depth, student):
    bundle = Bundle.open(with_depth)
    assert bundle.contract.network["denoising_steps"] == 1 and bundle.spaces.depth.sha256
    assert (with_depth / "depth" / "depth.onnx").read_bytes() == (student / "depth.onnx").read_bytes()
    assert sum(file.stat().st_size for file in with_depth.rglob("*")) <= 10e6


@pytest.mark.parametrize(
    ("damage", "message"),
    [(shutil.rmtree, "whole bundle again"), (lambda folder: (folder / "depth.onnx").write_bytes(b"?"), "altered")],
)
def test_a_bundle_without_its_depth_model_is_refused(ami, with_depth, tmp_path, damage, message):
    copy = shutil.copytree(with_depth, tmp_path / "bundle")
    damage(copy / "depth")
    with pytest.raises(AmiError, match=message):
        DepthModel.of(Bundle.open(copy))
    assert message in ami("run", "open_ricecooker", f"bundle:={copy}").refusal()
