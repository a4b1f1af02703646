import numpy as np
import pytest

import ami
from ami_core.policy.bundle import Bundle
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.runner import PolicyRunner
from ami_core.policy.spaces import Raw
from ami_core.robot.kinematics import Kinematics

FRAME = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
POSE = np.array([[1, 0, 0, 0.4], [0, -1, 0, 0.1], [0, 0, -1, 0.3], [0, 0, 0, 1]])
IMAGES, STATE = {"wrist": FRAME}, {"tcp_pose": POSE, "gripper_width": 0.085}


@pytest.fixture(scope="module")
def policy(shipped):
    return ami.load_policy(str(shipped), provider="cpu")


def with_spec(shipped, robot=None, **changes):
    """The shipped graph, whose 5 state columns and 10 action columns are given another meaning."""
    graph = OnnxPolicy(Bundle.open(shipped), "cpu")
    graph.spec = graph.spec.model_copy(update=changes)
    return ami.Predictor(graph, None, robot, 1)


@pytest.mark.parametrize(("name", "speed"), [("shipped", 1), ("with_depth", 0.5)])
def test_a_prediction_is_the_chunk_that_the_robot_computes(request, robot, name, speed):
    bundle, kinematics = Bundle.open(request.getfixturevalue(name)), Kinematics(robot.arm)
    live, depth_model = PolicyRunner(OnnxPolicy(bundle, "cpu"), robot, speed, seed=7), DepthModel.of(bundle, "cpu")
    policy = ami.load_policy(bundle.folder, provider="cpu", speed=speed)
    policy.reset(7)
    for tick in range(4):
        now, joints, width = 5 + tick / 10, np.array(robot.arm.home) + 0.02 * tick, 0.085 - 0.01 * tick
        frame = np.roll(FRAME, 9 * tick, axis=1)
        image = bundle.spaces.cameras["wrist"].prepare(frame)
        live.measured.add(now, (*robot.arm.joints, robot.gripper.joint), (*joints, robot.gripper.to_joint(width)))
        live.add_image("wrist", now, image)
        if depth_model:
            live.add_depth("wrist", now, depth_model.estimate(image))
        expected = live.step(now, None).chunk
        state = {"gripper_width": width, "tcp_pose": kinematics.forward(joints).tolist()}
        chunk = policy.predict({"wrist": frame}, state, time=now)
        for part in ("times", "poses", "widths"):
            np.testing.assert_allclose(getattr(chunk, part), getattr(expected, part), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("images", "state", "message"),
    [
        ({"front": FRAME}, STATE, "images lacks 'wrist' and has the unknown name 'front'. .* exactly these: wrist"),
        (FRAME, STATE, "images is an array .* not a dict by name"),
        ({"wrist": FRAME / 255}, STATE, "float64 .* Give a uint8 RGB array"),
        ({"wrist": FRAME.transpose(2, 0, 1)}, STATE, r"shape \(3, 120, 160\). Give .* \(height, width, 3\)"),
        ({"wrist": FRAME[:0]}, STATE, r"shape \(0, 160, 3\)"),
        ({"wrist": None}, STATE, "of type NoneType"),
        ({"wrist": np.zeros((8, 8193, 3), np.uint8)}, STATE, "limit of 8192"),
        (IMAGES, {"tcp_pose": POSE}, "state lacks 'gripper_width'. .* exactly these: tcp_pose, gripper_width"),
        (IMAGES, STATE | {"joints": np.zeros(6)}, "unknown name 'joints'"),
        (IMAGES, STATE | {"tcp_pose": np.zeros(7)}, r"shape \(7,\). Give numbers of shape \(4, 4\)"),
        (IMAGES, STATE | {"tcp_pose": [[1, 0], [0]]}, r"Give numbers of shape \(4, 4\)"),
        (IMAGES, STATE | {"tcp_pose": POSE.T}, "not a rigid pose"),
        (IMAGES, STATE | {"tcp_pose": np.diag([1, 1, -1, 1])}, "not a rigid pose"),
        (IMAGES, STATE | {"tcp_pose": np.diag([2, 2, 2, 1])}, "not a rigid pose"),
        (IMAGES, STATE | {"tcp_pose": np.zeros((4, 4))}, "not a rigid pose"),
        (IMAGES, STATE | {"gripper_width": np.nan}, "NaN"),
        (IMAGES, STATE | {"gripper_width": "0.08"}, "of type str. Give one number"),
        (IMAGES, STATE | {"gripper_width": 85}, "Give metres"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_episode_as_it_was(policy, images, state, message):
    policy.reset()
    expected = policy.predict(IMAGES, STATE)
    policy.reset()
    with pytest.raises(ami.AmiError, match=message):
        policy.predict(images, state)
    chunk = policy.predict(IMAGES, STATE)
    assert (chunk.poses == expected.poses).all() and chunk.times[0] == 0


def test_time_advances_by_a_period_and_must_rise(policy):
    policy.reset()
    policy.observe(IMAGES, STATE, time=3)
    np.testing.assert_allclose(policy.predict(IMAGES, STATE).times, 3.1 + np.arange(10) / 10)
    for time in (3, np.nan, "4"):
        with pytest.raises(ami.AmiError, match="Give seconds that rise"):
            policy.observe(IMAGES, STATE, time=time)


@pytest.mark.parametrize("wrong", [{"speed": 0}, {"speed": 2}, {"threads": -1}, {"provider": "gpu"}, {"robot": "nao"}])
def test_a_bad_argument_of_load_policy_is_named(shipped, wrong):
    with pytest.raises(ami.AmiError, match=next(iter(wrong))):
        ami.load_policy(shipped, **wrong)


def test_raw_actions_are_in_the_datasets_own_units(shipped):
    state = {"state": np.array([0, 0, 1, 0.08, 0.07])}
    plain, relative = (
        with_spec(shipped, state_history=1, raw=Raw(state_size=5, action_size=10, relative_to=columns)).predict(
            IMAGES, state
        )
        for columns in ((), (2, 4, None, 4, None) * 2)
    )
    np.testing.assert_allclose(relative.actions - plain.actions, [[1, 0.07, 0, 0.07, 0] * 2] * 10)
    with pytest.raises(ami.AmiError, match="gives no poses, only actions"):
        _ = plain.poses


def test_joint_actions_give_no_poses_without_the_robot(shipped):
    chunk = with_spec(shipped, action_space="joints", joints=tuple("abcdefghi")).predict(IMAGES, STATE)
    np.testing.assert_array_equal(np.column_stack([chunk.joints, chunk.widths]), chunk.actions)
    with pytest.raises(ami.AmiError, match="give load_policy the robot"):
        _ = chunk.poses


def test_measured_widths_get_the_grippers_squeeze(shipped, robot):
    squeezing = robot.model_copy(update={"gripper": robot.gripper.model_copy(update={"squeeze": 0.01})})
    chunk = with_spec(shipped, squeezing, measured_widths=True, start_width=0.2).predict(IMAGES, STATE)
    np.testing.assert_allclose(chunk.actions[:, -1] - chunk.widths, 0.01)
