import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.policy.spaces import from_actions, to_actions

vectors = st.tuples(*[st.floats(-3.2, 3.2)] * 3)
any_pose = st.builds(poses.from_rotation_vector, vectors, vectors)


@given(any_pose, any_pose)
def test_relative_is_undone_by_composing(origin, pose):
    np.testing.assert_allclose(origin @ poses.relative(origin, pose), pose, atol=1e-12)


@given(any_pose, any_pose, any_pose)
def test_actions_do_not_depend_on_where_the_base_is(base, present, future):
    width = np.array([0.04])
    actions = to_actions(present, future[None], width)
    np.testing.assert_allclose(to_actions(base @ present, (base @ future)[None], width), actions, atol=1e-11)
    np.testing.assert_allclose(from_actions(present, actions)[0][0], future, atol=1e-11)


@given(any_pose, any_pose)
def test_angle_agrees_with_scipy(a, b):
    assert abs(poses.angle(a, b) - Rotation.from_matrix(a[:3, :3].T @ b[:3, :3]).magnitude()) < 1e-6


@given(any_pose, st.tuples(*[st.floats(-0.05, 0.05)] * 9))
def test_decoding_noisy_rows_gives_a_rotation(pose, noise):
    rotation = poses.decode(poses.encode(pose) + noise)[:3, :3]
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(rotation) > 0


def test_rows_that_span_no_plane_decode_to_nan():
    assert np.isnan(poses.decode(np.array([0, 0, 0, 1, 0, 0, 2, 0, 0]))).any()


def test_relative_poses_are_those_that_umi_made(shared):
    data = dict(np.load(shared / "umi" / "offline_predictions.npz"))
    tcp = poses.from_rotation_vector(data["base_eef_pos"], data["base_eef_rot_axis_angle"])
    episode, truth, pairs = data["episode_id"], data["gt_action"], 0
    for row in range(len(tcp)):
        future = [j for j in range(row, row + 48, 3) if j < len(tcp) and episode[j] == episode[row]]
        actions = to_actions(tcp[row], tcp[future], truth[future, 0, 9])
        np.testing.assert_allclose(actions, truth[row, : len(future)], atol=1e-6, rtol=0)
        pairs += len(future)
    assert pairs == 8604
