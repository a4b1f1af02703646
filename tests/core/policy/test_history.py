import numpy as np
import pytest

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.history import ObservationHistory
from ami_core.policy.interface import PolicySpec
from ami_core.policy.runner import PolicyAdapter
from ami_core.policy.spaces import Raw
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.depth.channel import Depth
from ami_core.sensors.images import View

VIEW = View.uncalibrated(16, 16)


def spec_with(**changes):
    basics = {"cameras": {"wrist": VIEW}, "rate": 10, "image_history": 3, "state_history": 3, "horizon": 4}
    return PolicySpec(**basics | {"states": ("gripper_width",)} | changes)


@pytest.mark.parametrize("speed", [1, 0.5])
def test_it_stacks_what_the_streaming_side_does_from_a_faster_camera(robot, speed):
    states = ("wrench", "tcp_motion", "joints", "gripper_width")
    spec = spec_with(states=states, joints=robot.arm.joints, depth=Depth(cameras=("wrist",)))
    history, live = ObservationHistory(spec, speed=speed), PolicyAdapter(spec, robot, speed)
    kinematics, rng, compared = Kinematics(robot.arm), np.random.default_rng(0), 0
    for tick in range(30):
        now, joints, width = 5 + tick / 30, np.array(robot.arm.home) + 0.001 * tick**1.5, 0.08 - 0.001 * tick
        frame, metres, wrench = (
            rng.integers(0, 256, (48, 64, 3), np.uint8),
            rng.uniform(0.2, 1, (48, 64)),
            rng.random(6),
        )
        live.measured.add(now, (*robot.arm.joints, robot.gripper.joint), (*joints, robot.gripper.to_joint(width)))
        live.measured.sensors["wrench"].add(now, wrench)
        live.add_image("wrist", now, VIEW.prepare(frame))
        live.add_depth("wrist", now, VIEW.prepare_depth(metres.astype(np.float32)))
        state = {"tcp_pose": kinematics.forward(joints), "gripper_width": width, "joints": joints, "wrench": wrench}
        history.add({"wrist": frame}, state, {"wrist": metres}, now)
        if expected := live.observe(now, None):
            observation, compared = history.observation(), compared + 1
            np.testing.assert_array_equal(observation.images["wrist"], expected.images["wrist"])
            np.testing.assert_allclose(spec.state(observation.state), spec.state(expected.state), atol=1e-6)
    assert compared == 10


def test_raw_vectors_are_copied_and_the_first_fills_the_history():
    history, vector = ObservationHistory(spec_with(cameras={}, raw=Raw(state_size=1, action_size=1))), np.zeros(1)
    seen = []
    for _ in range(6):
        vector += 1
        history.add({}, {"state": vector})
        seen.append(history.observation().state["state"].ravel().tolist())
    assert seen == [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [4, 5, 6]]


def test_a_pose_between_two_measurements_is_rigid_and_half_way():
    history = ObservationHistory(spec_with(cameras={}))
    for time in (0, 0.2):
        history.add(
            {}, {"tcp_pose": poses.from_rotation_vector([time, 0, 0], [0, 0, time]), "gripper_width": 0}, time=time
        )
    expected = poses.from_rotation_vector([0.1, 0, 0], [0, 0, 0.1])
    np.testing.assert_allclose(history.observation().state["tcp_pose"][1], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("depths", "message"),
    [
        (None, "depths lacks 'wrist'"),
        ({"wrist": np.ones((48, 64), np.uint16)}, r"uint16 .* Give a float array \(48, 64\) in metres"),
        ({"wrist": np.ones((24, 32))}, r"shape \(24, 32\)"),
        ({"wrist": np.full((48, 64), np.nan)}, "unusable: nearly all of it is NaN"),
    ],
)
def test_bad_measured_depth_is_refused(depths, message):
    history = ObservationHistory(spec_with(depth=Depth(cameras=("wrist",))))
    with pytest.raises(AmiError, match=message):
        history.add({"wrist": np.ones((48, 64, 3), np.uint8)}, {"tcp_pose": np.eye(4), "gripper_width": 0}, depths)
