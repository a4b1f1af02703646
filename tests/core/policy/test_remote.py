import pickle
import time

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle
from ami_core.policy.compatibility import require_compatible
from ami_core.policy.interface import PolicyFailure
from ami_core.policy.predictor import load_policy
from ami_core.policy.remote.connection import Connection
from ami_core.policy.sources import open_bundle
from ami_core.policy.units import Units
from ami_core.robot import load_robot
from policy_server import JOINTS, pack, serving, turning_the_wrist

FRAME = np.full((48, 64, 3), 200, np.uint8)
STATE = {"joints": np.arange(6) / 10, "gripper_width": 0.085}
TURNED = poses.from_rotation_vector([0.4, 0, 0.3], [0, 0, np.pi / 2])


def predict(path, state=STATE):
    return load_policy(path, robot="sim").predict({"wrist": FRAME}, state)


def test_the_request_and_the_reply_are_in_the_servers_own_terms(tmp_path):
    requests = []

    def answer(request):
        requests.append(request)
        return {"action": np.tile([10.0] * 6 + [25], (12, 1)), "server_timing": {"infer_ms": 1.0}}

    keys = {
        "prompt": "unplug it",
        "cameras": {"wrist": {"key": "rgb", "size": [32, 24], "pad_to": [32, 32], "channels_first": True}},
        "state": {"q": ["joints"], "grip": ["gripper"]},
        "actions": {"key": "action", "space": "joints", "relative_to": "previous"},
        "units": {"angle": "degrees", "gripper": [100, 0]},
    }
    with serving(answer, tmp_path, **keys) as path:
        chunk = predict(path)
    (request,) = requests
    assert request["prompt"] == "unplug it" and request["grip"].tolist() == [0]
    np.testing.assert_allclose(request["q"], np.degrees(STATE["joints"]), rtol=1e-6)
    assert request["rgb"].shape == (3, 32, 32) and request["rgb"][0, :, 0].tolist() == [0] * 4 + [200] * 24 + [0] * 4
    np.testing.assert_allclose(chunk.joints[[1, 10]], STATE["joints"] + np.radians([[10], [100]]))
    np.testing.assert_allclose(chunk.widths, 0.75 * 0.085)
    assert chunk.times[1] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("actions", "second"),
    [
        ({"relative_to": "nothing"}, [0.01, 0, 0]),
        ({"relative_to": "observation", "frame": "base"}, [0.41, 0, 0.3]),
        ({"relative_to": "observation", "frame": "tcp"}, [0.4, 0.01, 0.3]),
        ({"relative_to": "previous", "frame": "base"}, [0.42, 0, 0.3]),
        ({"relative_to": "previous", "frame": "tcp"}, [0.4, 0.02, 0.3]),
    ],
)
def test_poses_are_absolute_or_relative_as_the_file_says(tmp_path, actions, second):
    keys = {"state": {}, "actions": {"space": "pose", **actions}}
    keys["units"] = {"length": "millimetres", "rotation": "wxyz"}
    with serving(lambda _: {"actions": np.tile([10.0, 0, 0, 1, 0, 0, 0, 40], (10, 1))}, tmp_path, **keys) as path:
        chunk = predict(path, {"tcp_pose": TURNED})
    np.testing.assert_allclose(chunk.poses[2, :3, 3], second, atol=1e-9)
    np.testing.assert_allclose(chunk.poses[2, :3, :3], TURNED[:3, :3] if "frame" in actions else np.eye(3), atol=1e-9)
    assert chunk.widths[2] == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "closed the connection"),
        ("Traceback (most recent call last):\nKeyError: 'image'\n", "KeyError"),
        (pickle.dumps({"actions": np.zeros((10, 7))}), "not msgpack"),
        (pack({"actions": {b"__ndarray__": True, b"data": b"0" * 8, b"dtype": "O", b"shape": [1]}}), "not msgpack"),
        (pack({"actions": {b"__ndarray__": True, b"data": b"0" * 8, b"dtype": "<f8", b"shape": [9]}}), "not msgpack"),
        (b"0" * (5 << 20), "over the limit of 4 MiB"),
        ([], "no 'actions'"),
        ({"actions": np.full((10, 7), "1")}, "other than an array of numbers"),
        ({"actions": np.zeros((10, 8))}, r"shape \(10, 8\)"),
        ({"actions": np.zeros((9, 7))}, "10 or more rows"),
        ({"actions": np.full((10, 7), np.nan)}, "NaN"),
    ],
    ids=range(11),
)
def test_nonsense_is_named_and_the_next_request_is_answered(tmp_path, reply, cause):
    replies = [turning_the_wrist(None), reply]
    with serving(lambda _: replies.pop(), tmp_path) as path:
        policy = load_policy(path, robot="sim")
        with pytest.raises(PolicyFailure, match=cause):
            policy.predict({"wrist": FRAME}, STATE)
        assert policy.predict({"wrist": FRAME}, STATE).joints[1, 5] == pytest.approx(0.52)


def test_a_late_reply_is_never_taken_for_the_next(tmp_path):
    with serving(lambda request: time.sleep(request["wait"]) or request, tmp_path) as path:
        connection = Connection(yaml.safe_load(path.read_text())["server"], 0.5)
        with pytest.raises(PolicyFailure, match="has not answered within"):
            connection.ask({"wait": 0.7})
        assert connection.ask({"wait": 0}) == {"wait": 0}
    with pytest.raises(AmiError, match="cannot be reached"):
        load_policy(path, robot="sim")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"server": "localhost:8000"}, "such as ws://"),
        ({"state": {"state": ["pose"]}}, "needs units.rotation"),
        ({"state": {"image": ["joints"]}}, "two inputs have the key"),
        ({"actions": {"space": "joints"}}, "relative_to: it is missing"),
        ({"actions": {"space": "pose", "relative_to": "previous"}}, "frame: base"),
        ({"units": {"gripper": [1, 1]}}, "two different values"),
        ({"trained_in_simulation": True}, "trained in simulation"),
    ],
)
def test_a_policy_file_that_leaves_a_meaning_open_is_refused(tmp_path, keys, cause):
    (path := tmp_path / "policy.yaml").write_text(yaml.safe_dump(JOINTS | {"server": "ws://127.0.0.1:1"} | keys))
    with pytest.raises(AmiError, match=cause):
        require_compatible(open_bundle(path, robot := load_robot("ur5e")), robot)


@pytest.mark.parametrize(
    ("file", "given", "cause"),
    [
        ("run/pretrained_model/config.json", "run", "LeRobot checkpoint"),
        ("data/meta/info.json", "data", "LeRobot dataset"),
        ("pi0/params/manifest", "pi0", "openpi checkpoint"),
        ("latest.ckpt", "latest.ckpt", "pickle"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(tmp_path, file, given, cause):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()
    with pytest.raises(AmiError, match=cause):
        Bundle.open(tmp_path / given)


@given(
    st.sampled_from(["xyzw", "wxyz", "rotation_vector", "roll_pitch_yaw", "matrix_rows"]),
    st.sampled_from(["radians", "degrees"]),
    st.lists(st.floats(-0.8, 0.8), min_size=6, max_size=6),
)
def test_a_written_pose_reads_back(rotation, angle, numbers):
    units = Units(rotation=rotation, angle=angle, length="millimetres")
    pose = poses.from_rotation_vector(numbers[:3], numbers[3:])[None]
    np.testing.assert_allclose(units.read_poses(units.write_poses(pose)), pose, atol=1e-9)


def test_roll_pitch_and_yaw_are_about_the_fixed_axes_as_in_ros():
    (pose,) = Units(rotation="roll_pitch_yaw", angle="degrees").read_poses(np.array([[0, 0, 0, 90.0, 0, 90]]))
    np.testing.assert_allclose(pose[:3, :3], [[0, 0, 1], [1, 0, 0], [0, 1, 0]], atol=1e-12)
