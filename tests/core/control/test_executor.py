import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.control.reference import Reference
from ami_core.robot import Workspace
from ami_core.robot.kinematics import Kinematics
from support import Rig, line_chunk

SIDEWAYS = (0, 0.1, 0)


def test_nothing_is_sent_before_start(robot):
    rig = Rig(robot, start=False)
    assert not any(rig.stream(SIDEWAYS, 0.5))
    assert rig.sent == rig.widths == []


def test_a_stream_of_chunks_is_followed_without_a_pause(robot):
    rig = Rig(robot)
    start = rig.tcp
    rig.stream(SIDEWAYS, 2)
    np.testing.assert_allclose(rig.tcp[:3, 3] - start[:3, 3], (0, 0.2, 0), atol=0.002)
    speeds = np.diff(rig.executor.kinematics.forward(np.array(rig.commanded[-500:]))[:, 1, 3]) * 500
    assert np.abs(speeds - 0.1).max() < 0.005
    rig.assert_within_limits()


def test_thrashing_is_rejected_whole_and_three_times_is_a_fault(robot):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.5)
    for expected in (State.HOLDING, State.HOLDING, State.FAULTED):
        chunk = line_chunk(rig.tcp, rig.now)
        chunk.poses[9::2, 1, 3] += 0.3
        assert not rig.submit(chunk)
        assert rig.executor.state is expected and "3.00 m/s" in rig.executor.detail
        rig.run(0.5)
        assert rig.at_rest()
    assert not any(rig.stream(SIDEWAYS, 0.3))
    with pytest.raises(AmiError, match="reset"):
        rig.executor.start(rig.now)
    rig.assert_within_limits()


def test_a_tilted_gripper_keeps_every_fingertip_above_the_table(robot):
    kinematics = Kinematics(robot.arm)
    tilted = kinematics.forward(np.array(robot.arm.home))
    tilted[:3, :3] = tilted[:3, :3] @ Rotation.from_euler("y", 30, degrees=True).as_matrix()
    tilted[2, 3] = 0.1
    rig = Rig(robot, kinematics.inverse(tilted, np.array(robot.arm.home)))
    for _ in range(25):
        chunk = line_chunk(rig.tcp, rig.now, (0, 0, -0.15))
        chunk.poses[:, 2, 3] = chunk.poses[:, 2, 3].clip(min=0.01)
        assert rig.submit(chunk)
        rig.run(0.1)
    assert 0 < rig.lowest_fingertip() < 0.01 and rig.tcp[2, 3] > 0.035


def test_the_workspace_box_holds(robot):
    rig = Rig(robot)
    rig.stream((0, 0.4, 0), 2)
    assert rig.tcp[1, 3] > robot.workspace.upper[1] - 0.03
    rig.assert_within_limits()


@pytest.mark.parametrize("delay", [0, 0.15, 0.4])
def test_late_chunks_lose_their_past_steps_and_cause_no_snap_back(robot, delay):
    rig = Rig(robot)
    rig.run(delay)
    start = rig.tcp
    assert all(rig.stream(SIDEWAYS, 2, delay))
    assert rig.tcp[1, 3] - start[1, 3] == pytest.approx(0.2, abs=0.003)
    assert np.diff(rig.executor.kinematics.forward(np.array(rig.commanded))[:, 1, 3]).min() > -1e-6
    rig.assert_within_limits()


def test_a_chunk_that_is_wholly_past_is_ignored(robot):
    rig = Rig(robot)
    rig.run(2)
    assert not rig.submit(line_chunk(rig.tcp, rig.now - 2, SIDEWAYS))
    rig.run(0.1)
    assert rig.peak(1) == 0 and rig.executor.counts["late"] == 1


def test_quaternions_that_flip_sign_cause_no_motion(robot):
    rig = Rig(robot)
    chunk = line_chunk(rig.tcp, rig.now)
    rows = chunk.to_rows()
    rows[::2, 3:7] *= -1
    assert rig.submit(replace(chunk, poses=poses.from_quaternion(rows[:, :3], rows[:, 3:7])))
    rig.run(0.4)
    assert rig.peak(1) < 1e-6


def test_rotation_vectors_that_flip_near_half_a_turn_take_the_short_way(robot):
    rig = Rig(robot)
    chunk = line_chunk(rig.tcp, rig.now)
    wobble = Rotation.from_rotvec(np.outer(0.01 * (-1) ** np.arange(16), (1, -1, 0)))
    vectors = (wobble * Rotation.from_matrix(rig.tcp[:3, :3])).as_rotvec()
    assert np.linalg.norm(np.diff(vectors, axis=0), axis=1).min() > 6
    assert rig.submit(replace(chunk, poses=poses.from_rotation_vector(chunk.poses[:, :3, 3], vectors)))
    rig.run(1)
    assert np.ptp(rig.commanded, axis=0).max() < 0.1


@pytest.mark.parametrize("trouble", ["NaN chunk", "NaN joints", "no joints", "no chunks", "dead executor"])
def test_trouble_in_mid_motion_ends_at_rest(robot, trouble):
    rig = Rig(robot)
    rig.stream((0, 0.25, 0), 0.6)
    assert not rig.at_rest()
    rig.reporting, rig.ticking = "joints" not in trouble, trouble != "dead executor"
    if trouble == "NaN chunk":
        assert not rig.submit(line_chunk(rig.tcp, rig.now, width=np.nan))
    if trouble == "NaN joints":
        rig.executor.measured.add(rig.now, robot.arm.joints, [np.nan] * 6)
    rig.run(0.9)
    assert rig.at_rest()
    assert (rig.executor.state is State.FAULTED) == ("joints" in trouble)
    rig.assert_within_limits()


def test_every_other_message_may_be_lost(robot):
    rig = Rig(robot)
    rig.delivery = lambda: 0.002 if len(rig.sent) % 2 else None
    rig.stream((0, 0.2, 0), 1)
    rig.run(1)
    rig.assert_within_limits()


def test_joint_states_are_matched_by_name(robot):
    rig = Rig(robot, start=False)
    measured, names = rig.executor.measured, robot.arm.joints
    measured.add(rig.now, ("wheel", *names[::-1]), (9, 6, 5, 4, 3, 2, 1))
    measured.add(rig.now, [robot.gripper.joint], [0.7929])
    measured.add(rig.now, names[:3], (7, 7, 7))
    _, joints, width = measured.newest(rig.now)
    assert joints.tolist() == [1, 2, 3, 4, 5, 6] and width == 0


def test_homing_is_slow_and_refused_while_gripping(robot):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 1.5)
    rig.submit(line_chunk(rig.tcp, rig.now, width=0.01))
    rig.width = 0.035
    rig.run(0.1)
    rig.executor.stop()
    rig.run(1)
    with pytest.raises(AmiError, match="holding something"):
        rig.executor.home(rig.now)
    rig.width = rig.executor.release(rig.now).width
    rig.run(0.1)
    since = len(rig.commanded)
    rig.executor.home(rig.now)
    rig.run(4)
    assert rig.executor.detail == "at home" and rig.peak(1, since) <= robot.limits.homing_velocity * 1.05
    np.testing.assert_allclose(rig.joints, robot.arm.home, atol=0.005)


def test_a_real_policys_chunks_are_executed_within_the_limits(robot, shared):
    lines = [json.loads(line) for line in (shared / "umi/prediction_log.jsonl").read_text().splitlines()]
    workspace = Workspace(lower=(0.1, -0.9, -0.2), upper=(0.8, -0.2, 0.4), table_height=-0.2)
    arm = robot.arm.model_copy(update={"base_frame": "base", "home": (2.0, -1.0, 1.8, -2.4, -1.57, 0.0)})
    cell = robot.model_copy(update={"arm": arm, "workspace": workspace})
    executed = 0
    for line in lines:
        present, rows = np.array(line["current_pose"][0]), np.array(line["full_horizon_prediction"])
        start = Kinematics(arm).inverse(poses.from_rotation_vector(present[:3], present[3:6]), np.array(arm.home))
        rig = Rig(cell, start)
        targets = poses.from_rotation_vector(rows[:, :3], rows[:, 3:6])
        accepted = rig.submit(Chunk(rig.now - 0.15, 0.05 * np.arange(16), targets, rows[:, 6]))
        rig.run(1.2)
        rig.assert_within_limits()
        # It ran if the arm passed one of the late steps. No chunk follows, so it then brakes wherever it is.
        path = rig.executor.kinematics.forward(np.array(rig.commanded[-450:]))
        executed += accepted and rig.peak(1) > 0 and poses.distance(path[:, None], targets[8:]).min() < 0.02
    assert executed >= 30


@given(st.integers(0, 2**32 - 1), st.integers(2, 9))
def test_the_reference_is_scipys_pchip(seed, points):
    rng = np.random.default_rng(seed)
    times, joints = 5 + np.cumsum(rng.uniform(0.01, 0.3, points)), rng.normal(size=(points, 6)).round(seed % 3)
    reference, curve = Reference(times, joints), PchipInterpolator(times, joints)
    at = np.append(rng.uniform(times[0], times[-1], 30), times[:-1])
    assert reference.positions(at) == pytest.approx(curve(at), abs=1e-9)
    assert reference.velocities(at) == pytest.approx(curve(at, 1), abs=1e-7)
    assert reference.positions(np.array([0.0, 99])) == pytest.approx(joints[[0, -1]])
    assert not reference.velocities(np.array([0.0, 99])).any()
