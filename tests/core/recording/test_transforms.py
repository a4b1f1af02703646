"""The TF tree of a roll-out, as rosbags' own reader finds it."""

from types import SimpleNamespace

import numpy as np
from rosbags.highlevel import AnyReader

from ami_core.common import poses, topics
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.rollouts import Rollouts
from ami_core.recording.schemas import new_header, serialise
from ami_core.recording.transforms import TCP_FRAME, Transforms
from ami_core.robot import load_robot
from ami_core.robot.kinematics import Kinematics

ROBOT = load_robot()
TRANSFORMS = Transforms(ROBOT, ROBOT.arm.urdf.read_text())


def joint_state(names, positions):
    return SimpleNamespace(header=new_header(5), name=names, position=positions)


def in_root(frame, by_child):
    if frame not in by_child:
        assert frame == ROBOT.arm.base_frame
        return np.eye(4)
    edge = by_child[frame]
    move, turn = edge.transform.translation, edge.transform.rotation
    pose = poses.from_quaternion([move.x, move.y, move.z], [turn.x, turn.y, turn.z, turn.w])
    return in_root(edge.header.frame_id, by_child) @ pose


def test_every_file_holds_a_whole_tree_from_the_base_to_the_tcp_and_the_camera(tmp_path):
    rollouts = Rollouts(tmp_path, 10**7, EpisodeMetadata.of(ROBOT, "task", {}))
    kind, data = serialise(TRANSFORMS.static())
    rollouts.latch(topics.TF_STATIC, kind, 0, data)
    for now, joints in enumerate(np.random.default_rng(0).uniform(-2, 2, (2, 6)), 5):
        rollouts.set_running(True, now)
        rollouts.add(
            topics.TF, kind, now, serialise(TRANSFORMS.moving(joint_state(ROBOT.arm.joints[::-1], joints[::-1])))[1]
        )
        rollouts.close()
        with AnyReader([rollouts.path]) as bag:
            found = [bag.deserialize(data, topic.msgtype) for topic, _, data in bag.messages()]
            assert bag.topics.keys() == {"/tf", "/tf_static"}
        by_child = {edge.child_frame_id: edge for each in found for edge in each.transforms}
        tcp = Kinematics(ROBOT.arm).forward(joints)
        assert np.allclose(in_root(TCP_FRAME, by_child), tcp, atol=1e-6)
        camera = tcp @ poses.relative(ROBOT.arm.tcp.matrix(), ROBOT.cameras["wrist"].mount.matrix())
        assert np.allclose(in_root("wrist", by_child), camera, atol=1e-6)


def test_a_grippers_or_a_broken_joint_state_gives_no_transform():
    assert TRANSFORMS.moving(joint_state([ROBOT.gripper.joint], [0.1])) is None
    assert TRANSFORMS.moving(joint_state(ROBOT.arm.joints, [np.nan] * 6)) is None
