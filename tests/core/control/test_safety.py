import os

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.control.guard import Guard
from ami_core.robot.kinematics import Kinematics
from support import Rig, changed_robot, line_chunk

SIDEWAYS = (0, 0.2, 0)
CHUNKS = int(os.environ.get("AMI_PROPERTY_CHUNKS", "600"))


def jog(rig, twist, seconds):
    for _ in range(round(seconds / 0.1)):
        rig.executor.jog(np.array(twist, float), rig.now)
        rig.run(0.1)
    rig.run(0.8)


def arbitrary_chunk(rig, rng):
    """Mostly within what a policy may ask, so that it moves the arm, and then anything at all."""
    steps, stamp = (
        rng.integers(1, 33),
        rig.now - rng.choice([0, 0.05, 0.2, 0.5, 3, -0.05, -1], p=[0.4, 0.3, 0.15, 0.06, 0.03, 0.04, 0.02]),
    )
    gaps = rng.choice([0.02, 0.05, 0.1, 0.3]) * rng.uniform(0.7, 1.3, steps)
    offsets, widths = np.cumsum(gaps) - gaps[0], rng.uniform(-0.02, 0.12, steps)
    scale = rng.choice([0.1, 0.4, 1, 10], p=[0.35, 0.4, 0.2, 0.05])

    def walk(size, speed):
        velocity = speed * scale * (rng.uniform(-1, 1, size) + rng.uniform(-1, 1, (steps, size)))
        return np.cumsum(velocity * gaps[:, None], axis=0)

    if rng.random() < 0.2:
        chunk = Chunk.of_joints(
            stamp, offsets, rig.joints + walk(len(rig.joints), 0.5), widths, rig.executor.kinematics
        )
    else:
        turns = Rotation.from_rotvec(walk(3, 0.8)).as_matrix() @ rig.tcp[:3, :3]
        chunk = Chunk(stamp, offsets, poses.compose(rig.tcp[:3, 3] + walk(3, 0.3), turns), widths)
    if rng.random() < 0.02:
        damaged = (chunk.poses, chunk.offsets, chunk.widths)[rng.integers(3)]
        damaged.flat[rng.integers(damaged.size)] = rng.choice([np.nan, np.inf, -1e9])
    return chunk


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_chunks_and_no_timing_break_a_limit(tmp_path):
    """AMI_PROPERTY_CHUNKS=10000 is the full run."""
    box = {"post": {"lower": [0.6, 0.25, 0.0], "upper": [0.7, 0.35, 0.2]}}
    robot, moved = changed_robot(tmp_path, workspace__keep_out=box), 0
    for seed in range(CHUNKS // 50):
        rng, rig = np.random.default_rng(seed), Rig(robot)
        lost = iter(np.tile([False, True], 2000) & (rng.random(4000) < 0.2))
        rig.delivery = lambda rng=rng, lost=lost: None if next(lost) else rng.uniform(0.001, 0.008)
        for _ in range(50):
            if rig.executor.state is State.FAULTED:
                rig.run(1)
                rig.executor.reset()
                rig.executor.start(rig.now)
            before = len(rig.commanded)
            accepted = rig.submit(arbitrary_chunk(rig, rng))
            rig.run(rng.choice([0.002, 0.05, 0.1, 0.2, 0.7], p=[0.03, 0.12, 0.5, 0.3, 0.05]))
            followed = accepted and not rig.executor.detail.startswith("held back")
            moved += followed and np.ptp(rig.commanded[before:], axis=0).max() > 1e-3
        rig.ticking = False
        rig.run(0.7)
        assert rig.at_rest()
        rig.assert_within_limits()
        names, room = rig.executor.guard.room(np.array(rig.commanded))
        assert {name for name, left in zip(names, room.min(axis=0), strict=True) if left < 0} <= {"a singularity"}
    print(f"{moved} of {CHUNKS} chunks moved the arm")
    assert moved >= CHUNKS / 2


def test_the_slider_silences_the_executor_and_the_arm_never_lunges(robot):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.7)
    rig.controller.scaling, sent, speed = 0.3, len(rig.sent), rig.peak(1)
    assert not any(rig.stream(SIDEWAYS, 2)[1:])
    assert len(rig.sent) == sent and rig.peak(1) <= speed and rig.at_rest()
    assert "speed scaling is 30%" in rig.executor.detail
    rig.executor.reset()
    with pytest.raises(AmiError, match="slider to 100%"):
        rig.executor.start(rig.now)


@pytest.mark.parametrize(
    ("signal", "value", "cause"),
    [("safety_mode", 3, "protective stop"), ("program_running", False, "External Control")],
)
def test_a_stop_of_the_robots_own_latches_and_nothing_resumes(robot, signal, value, cause):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.5)
    setattr(rig.executor.interlocks, signal, value)
    sent = len(rig.sent)
    rig.run(0.2)
    setattr(rig.executor.interlocks, signal, None)
    assert not any(rig.stream(SIDEWAYS, 1)) and len(rig.sent) == sent and cause in rig.executor.detail


def test_a_sluggish_arm_is_a_latched_stop(robot):
    rig = Rig(robot)
    rig.lag = 1.0
    rig.stream(SIDEWAYS, 1.5)
    assert rig.executor.state is State.FAULTED and "from its plan" in rig.executor.detail and rig.at_rest()


def test_the_estop_keeps_the_grip_and_must_be_released_first(robot):
    rig = Rig(robot)
    rig.submit(line_chunk(rig.tcp, rig.now, SIDEWAYS, width=0.02))
    rig.run(0.25)
    rig.executor.emergency_stop(True)
    rig.run(0.5)
    assert rig.at_rest() and set(rig.widths) == {0.02}
    with pytest.raises(AmiError, match="still set"):
        rig.executor.reset()
    rig.executor.emergency_stop(False)
    assert rig.executor.state is State.FAULTED
    rig.executor.reset()
    rig.assert_within_limits()


def test_the_force_limit_is_tared_ignores_a_spike_and_lets_the_operator_back_out(robot):
    rig = Rig(robot, start=False)
    rig.wrench = np.array([130.0, 0, 0, 0, 0, 0])
    rig.run(0.1)
    rig.executor.start(rig.now)
    for extra, seconds in ((30, 0.2), (45, 0.01), (-60, 0.2)):
        rig.wrench = np.array([130.0, 0, extra, 0, 0, 0])
        rig.run(seconds)
    assert rig.executor.state is State.HOLDING
    rig.wrench = np.array([130.0, 0, 60, 0, 0, 0])
    rig.run(0.2)
    assert "pull at the wrist is 60 N" in rig.executor.detail
    rig.run(1)
    rig.executor.reset()
    start = rig.tcp
    jog(rig, (0, 0, 1, 0, 0, 0), 1)
    assert rig.executor.state is State.IDLE and 0.03 < rig.tcp[2, 3] - start[2, 3] < 0.06


def test_a_jog_leaves_a_violated_guard_and_never_goes_deeper(tmp_path):
    rig = Rig(changed_robot(tmp_path, workspace__table_height=0.35), start=False)
    assert "the table" in rig.executor.guard.violated(rig.joints)
    start = rig.tcp
    jog(rig, (0, 0, -0.05, 0, 0, 0), 1)
    assert rig.tcp[2, 3] > start[2, 3] - 1e-6
    jog(rig, (0, 0, 0.05, 0, 0, 0), 3)
    assert not rig.executor.guard.violated(rig.joints)


def test_freedrive_between_two_runs_causes_no_snap_back(robot):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.5)
    rig.executor.stop()
    rig.run(1)
    sent, rig.joints = len(rig.sent), rig.joints + 0.15
    rig.controller.hold(rig.joints)
    rig.commanded = [rig.joints]
    rig.run(0.5)
    assert len(rig.sent) == sent
    rig.executor.start(rig.now)
    rig.run(1)
    assert rig.peak(1) < 1e-9


@pytest.mark.parametrize("jump", [3.0, -3.0])
def test_a_clock_jump_silences_the_executor(robot, jump):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.7)
    rig.epoch += jump
    rig.run(0.8)
    assert "clock jumped" in rig.executor.detail and rig.at_rest()
    rig.assert_within_limits()


@pytest.mark.parametrize(("age", "words"), [(0.04, "40 ms behind"), (-0.03, "30 ms ahead of")])
def test_another_clock_than_the_drivers_is_refused(robot, age, words):
    rig = Rig(robot, start=False)
    for _ in range(200):
        rig.executor.measured.add(rig.now, robot.arm.joints, rig.joints, age)
    with pytest.raises(AmiError, match=words):
        rig.executor.start(rig.now)


def test_a_keep_out_box_stops_the_camera_before_the_tcp_is_near(tmp_path, robot):
    lens = Kinematics(robot.arm).forward(np.array(robot.arm.home)) @ poses.relative(
        robot.arm.tcp.matrix(), robot.cameras["wrist"].mount.matrix()
    )
    x, y, z = lens[:3, 3].tolist()
    box = {"shelf": {"lower": [x - 0.01, y + 0.1, z], "upper": [x + 0.01, y + 0.2, z + 0.02]}}
    rig = Rig(changed_robot(tmp_path, workspace__keep_out=box))
    start = rig.tcp
    for _ in range(15):
        rig.submit(line_chunk(rig.tcp, rig.now, (0, 0.1, 0)))
        rig.run(0.1)
    assert rig.executor.detail == "held back by the keep-out box 'shelf'" and 0.02 < rig.tcp[1, 3] - start[1, 3] < 0.06


@pytest.mark.parametrize(
    ("joints", "boundary"),
    [
        ((0, -1.5, 1.7, -1.7, 0.01, 0), "a singularity"),
        ((0, -0.6, 0.02, -1.0, -1.57, 0), "a singularity"),
        ((0, -1.57, 2.9, -1.3, -1.57, 0), "a self-collision"),
    ],
)
def test_the_guard_names_what_a_pose_violates(robot, joints, boundary):
    assert boundary in Guard(robot, Kinematics(robot.arm)).violated(np.array(joints))


def test_ordinary_work_trips_no_guard(robot):
    kinematics, home, rng = Kinematics(robot.arm), np.array(robot.arm.home), np.random.default_rng(0)
    guard, down = Guard(robot, kinematics), kinematics.forward(home)[:3, :3]
    for _ in range(100):
        turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (30, 30, 90), degrees=True).as_matrix()
        pose = poses.compose(rng.uniform((0.4, -0.1, 0.06), (0.6, 0.3, 0.35)), turn @ down)
        assert guard.violated(kinematics.inverse(pose, home)) == []


def test_a_level_gripper_keeps_its_camera_off_the_table(robot):
    kinematics, home = Kinematics(robot.arm), np.array(robot.arm.home)
    joints, pose = home, kinematics.forward(home)
    for _ in range(10):
        pose = pose @ poses.from_rotation_vector((0, 0, 0), (-0.15, 0, 0))
        joints = kinematics.inverse(pose, joints)
    pose[2, 3] = 0.08
    assert Guard(robot, kinematics).violated(kinematics.inverse(pose, joints)) == ["the table, under camera 'wrist'"]


def test_an_unreachable_pose_is_rejected(tmp_path):
    rig = Rig(changed_robot(tmp_path, workspace__upper=[2, 2, 2]))
    assert not rig.submit(line_chunk(rig.tcp, rig.now, (0.5, 0, 0)))
    assert "cannot be reached" in rig.executor.detail


def test_the_whole_way_home_is_checked(tmp_path, robot):
    away = np.add(robot.arm.home, (-1.0, 0, 0, 0, 0, 0))
    x, y, z = Kinematics(robot.arm).forward((away + robot.arm.home) / 2)[:3, 3].tolist()
    box = {"post": {"lower": [x - 0.01, y - 0.01, 0], "upper": [x + 0.01, y + 0.01, z]}}
    rig = Rig(changed_robot(tmp_path, workspace__keep_out=box, workspace__lower=[-1, -1, 0]), away, start=False)
    with pytest.raises(AmiError, match="way home meets the keep-out box 'post'"):
        rig.executor.home(rig.now)


def test_joint_space_chunks_meet_the_same_guards(robot):
    rig = Rig(robot)
    for _ in range(30):
        path = rig.joints + np.outer(0.1 * np.arange(8), (0, 0.4, 0, 0, 0, 0))
        assert rig.submit(Chunk.of_joints(rig.now, 0.1 * np.arange(8), path, np.zeros(8), rig.executor.kinematics))
        rig.run(0.1)
    assert rig.lowest_fingertip() < 0.06 and "held back" in rig.executor.detail
    rig.assert_within_limits()
